#include "backends/gpu/pipelines.h"

typedef struct entry {
  fer_specialization key;
  fer_gpu* gpu;
  fer_gpu_pipeline* pipeline;
} entry;

static void destroy_entry(void* argument) {
  const entry* self = argument;
  self->gpu->driver->destroy_pipeline(self->gpu, self->pipeline);
}

static fer_gpu_pipeline* find(fer_gpu* gpu, const fer_specialization* key) {
  fer_mutex_lock(&gpu->lock);
  const entry* found = fer_table_find(&gpu->pipelines, key, sizeof *key);
  fer_mutex_unlock(&gpu->lock);
  return found != NULL ? found->pipeline : NULL;
}

/* Takes over `pipeline`, even on failure. Another thread may have added the same one meanwhile. */
static fer_status add_locked(fer_gpu* gpu, const fer_specialization* key,
                             fer_gpu_pipeline* pipeline) {
  entry* added = NULL;
  const bool is_known = fer_table_find(&gpu->pipelines, key, sizeof *key) != NULL;
  const fer_status status = is_known ? FER_OK : fer_arena_new(&gpu->arena, 1, &added);
  if (added == NULL) {
    gpu->driver->destroy_pipeline(gpu, pipeline);
    return status;
  }
  *added = (entry){*key, gpu, pipeline};
  FER_TRY(fer_arena_defer(&gpu->arena, destroy_entry, added));
  return fer_table_put(&gpu->pipelines, &gpu->arena, &added->key, sizeof *key, added);
}

static fer_status list_missing(fer_gpu* gpu, const fer_specialization* const* wanted, size_t count,
                               fer_arena* temporary, const fer_specialization** out_missing,
                               size_t* out_count) {
  fer_table seen = {0};
  for (size_t index = 0; index < count; index++) {
    const fer_specialization* key = wanted[index];
    if (find(gpu, key) == NULL && fer_table_find(&seen, key, sizeof *key) == NULL) {
      FER_TRY(fer_table_put(&seen, temporary, key, sizeof *key, gpu));
      out_missing[(*out_count)++] = key;
    }
  }
  return FER_OK;
}

fer_status fer_gpu_get_pipelines(fer_gpu* gpu, const fer_specialization* const* wanted,
                                 size_t count, const char* cache_folder, fer_threads* threads,
                                 fer_arena* temporary, fer_gpu_pipeline** out_pipelines) {
  const fer_specialization** missing = NULL;
  size_t missing_count = 0;
  FER_TRY(fer_arena_new(temporary, count, &missing));
  FER_TRY(list_missing(gpu, wanted, count, temporary, missing, &missing_count));
  if (missing_count > 0) {
    FER_TRY(gpu->driver->create_pipelines(gpu, missing, missing_count, cache_folder, threads,
                                          out_pipelines));
  }
  fer_status status = FER_OK;
  fer_mutex_lock(&gpu->lock);
  for (size_t index = 0; index < missing_count; index++) {
    const fer_status added = add_locked(gpu, missing[index], out_pipelines[index]);
    status = status != FER_OK ? status : added;
  }
  fer_mutex_unlock(&gpu->lock);
  FER_TRY(status);
  for (size_t index = 0; index < count; index++) {
    out_pipelines[index] = find(gpu, wanted[index]);
  }
  return FER_OK;
}
