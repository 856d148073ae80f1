#include "core/optimize/output.h"

#include "core/formats/ncnn/reader.h"
#include "core/formats/ncnn/writer.h"
#include "core/formats/onnx/writer.h"

/* Protobuf's limit of 2 GiB, less some room for the graph. */
enum { MOST_INLINE_BYTES = 2000 << 20 };

static bool is_at(const char* path, const char* real_path) {
  char resolved[FER_PATH_CAPACITY];
  return real_path != NULL && fer_resolve_path(path, resolved) == FER_OK &&
         fer_text_equal(resolved, real_path);
}

static bool is_data_of(const fer_files* files, const char* path) {
  for (size_t index = 0; index < files->data_count; index++) {
    if (is_at(path, files->data_paths[index])) {
      return true;
    }
  }
  return false;
}

static bool is_part_of(const fer_files* files, const char* path) {
  return is_at(path, files->path) || is_data_of(files, path);
}

static fer_status fail_for_harm(const char* path) {
  return fer_fail(
      FER_INVALID_ARGUMENT,
      "\"%s\" is a part of the source model, and would be lost; choose another name for "
      "the output",
      path);
}

static fer_status note_written_bytes(void* context) {
  const fer_output* output = context;
  return fer_job_advance(output->job, output->model.size + output->data.size - output->job->done);
}

static fer_status open_draft(fer_output* output, fer_draft* draft, const char* path) {
  FER_TRY(fer_draft_open(draft, path));
  draft->watch = note_written_bytes;
  draft->watch_context = output;
  return FER_OK;
}

fer_status fer_output_open(fer_job* job, const char* path, fer_output* output) {
  const fer_files* source = &job->source->files;
  const bool is_in_place = is_at(path, source->path);
  output->job = job;
  output->replaces_other_model = !is_in_place && fer_path_exists(path);
  if (is_data_of(source, path)) {
    return fail_for_harm(path);
  }
  FER_TRY(open_draft(output, &output->model, path));
  if (!job->writes_ncnn) {
    return FER_OK;
  }
  char bin[FER_PATH_CAPACITY];
  fer_ncnn_weights_path(path, bin);
  return !is_in_place && is_part_of(source, bin) ? fail_for_harm(bin)
                                                 : open_draft(output, &output->data, bin);
}

static void name_data_file(const fer_output* output, int number, char* out_path) {
  out_path[0] = '\0';
  fer_text_append(out_path, FER_PATH_CAPACITY, "%s", output->model.path);
  if (number > 0) {
    fer_text_append(out_path, FER_PATH_CAPACITY, ".%d", number);
  }
  fer_text_append(out_path, FER_PATH_CAPACITY, ".data");
}

/* The model that is being replaced must work until the new one is in place, so the data goes into
 * a file that it cannot be using. */
static fer_status open_external_data(fer_output* output) {
  const bool replaces = fer_path_exists(output->model.path);
  char path[FER_PATH_CAPACITY];
  name_data_file(output, 0, path);
  while (fer_path_exists(path) && (replaces || is_part_of(&output->job->source->files, path))) {
    name_data_file(output, ++output->data_number, path);
  }
  return open_draft(output, &output->data, path);
}

fer_status fer_output_write(fer_output* output, fer_document* document) {
  fer_job* job = output->job;
  const uint64_t size = fer_constant_sizes_of(document).total;
  FER_TRY(fer_job_begin(job, "writing", size));
  if (job->writes_ncnn) {
    return fer_ncnn_write(document, &output->model, &output->data);
  }
  if (!job->settings->external_data && size <= MOST_INLINE_BYTES) {
    return fer_onnx_write(document, &output->model, NULL);
  }
  FER_TRY(open_external_data(output));
  FER_TRY(fer_onnx_write(document, &output->model, &output->data));
  if (output->data.size == 0) {
    fer_draft_close(&output->data);
  }
  return FER_OK;
}

fer_status fer_output_read(fer_output* output, fer_model** out_model) {
  fer_job* job = output->job;
  fer_source source = {.kind = FER_SOURCE_DESCRIPTOR, .descriptor = output->model.descriptor};
  if (output->data.is_open) {
    FER_TRY(fer_draft_map(&output->data, job->pool, 0, &source.data_file));
    FER_TRY(fer_arena_defer(&job->arena, fer_release, source.data_file));
  }
  FER_TRY(fer_model_new(job->pool, &source, out_model));
  return fer_arena_defer(&job->arena, fer_release, *out_model);
}

static void remove_replaced_data(const fer_output* output) {
  for (int number = 0; number <= output->data_number + 1; number++) {
    char path[FER_PATH_CAPACITY];
    name_data_file(output, number, path);
    if (number != output->data_number && !is_part_of(&output->job->source->files, path)) {
      fer_file_remove(path);
    }
  }
}

fer_status fer_output_publish(fer_output* output) {
  if (!output->data.is_open) {
    return fer_drafts_publish((fer_draft*[]){&output->model}, 1);
  }
  FER_TRY(fer_drafts_publish((fer_draft*[]){&output->data, &output->model}, 2));
  if (output->replaces_other_model && !output->job->writes_ncnn) {
    remove_replaced_data(output);
  }
  return FER_OK;
}

void fer_output_close(fer_output* output) {
  fer_draft_close(&output->model);
  fer_draft_close(&output->data);
}
