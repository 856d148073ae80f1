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

typedef struct batch {
  fer_gpu* gpu;
  const fer_specialization* const* wanted;
  const char* cache_folder;
  atomic_bool failed;
  fer_error error; /* the first */
} batch;

static fer_status create(fer_gpu* gpu, const fer_specialization* key, const char* cache_folder) {
  fer_gpu_pipeline* pipeline = NULL;
  fer_status status = gpu->driver->create_pipeline(gpu, key, cache_folder, &pipeline);
  if (status != FER_OK) {
    if (pipeline != NULL) {
      gpu->driver->destroy_pipeline(gpu, pipeline);
    }
    return fer_fail_within(status, "cannot compile the shader \"%s\"", key->shader->name);
  }
  fer_mutex_lock(&gpu->lock);
  status = add_locked(gpu, key, pipeline);
  fer_mutex_unlock(&gpu->lock);
  return status;
}

static void create_some(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  batch* work = context;
  for (int64_t index = begin; index < end && !atomic_load(&work->failed); index++) {
    if (create(work->gpu, work->wanted[index], work->cache_folder) != FER_OK &&
        !atomic_exchange(&work->failed, true)) {
      work->error = *fer_error_current();
    }
  }
}

fer_status fer_gpu_get_pipelines(fer_gpu* gpu, const fer_specialization* const* wanted,
                                 size_t count, const char* cache_folder, fer_threads* threads,
                                 fer_arena* temporary, fer_gpu_pipeline** out_pipelines) {
  const fer_specialization** missing = NULL;
  size_t missing_count = 0;
  FER_TRY(fer_arena_new(temporary, count, &missing));
  FER_TRY(list_missing(gpu, wanted, count, temporary, missing, &missing_count));
  batch work = {.gpu = gpu, .wanted = missing, .cache_folder = cache_folder};
  fer_threads_each(threads, (int64_t)missing_count, create_some, &work);
  if (atomic_load(&work.failed)) {
    *fer_error_current() = work.error;
    return work.error.status;
  }
  for (size_t index = 0; index < count; index++) {
    out_pipelines[index] = find(gpu, wanted[index]);
  }
  return FER_OK;
}
