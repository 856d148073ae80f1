/* The ways to load a model. */
#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"
#include "core/runtime/model.h"

/* Stands between the reader and the caller's `release`, which a failed load must not call. */
typedef struct borrowed_bytes {
  fer_object object;
  fer_release_callback release;
  void* context;
} borrowed_bytes;

static void destroy_borrowed_bytes(void* self) {
  borrowed_bytes* borrowed = self;
  if (borrowed->release != NULL) {
    borrowed->release(borrowed->context);
  }
  fer_free(borrowed);
}

static fer_status read_data(void* context, const char* location, uint64_t offset, void* buffer,
                            uint64_t size) {
  const fer_options* options = context;
  fer_error_set(FER_FILE_FAILED, "the reader failed");
  return options->reader(options->reader_context, location, offset, buffer, size);
}

static fer_status retain_pool(const fer_options* options, fer_pool** out_pool) {
  return fer_entry_retain_pool((fer_allocator*)fer_options_config(options).pool, out_pool);
}

static fer_status load_into(fer_pool* pool, fer_source source, fer_options* options,
                            fer_model** out_model) {
  if (options != NULL) {
    source.data_folder = options->data_folder;
    source.reader = (fer_data_reader){options, options->reader != NULL ? read_data : NULL};
  }
  return fer_model_new(pool, &source, out_model);
}

static fer_status load(fer_source source, fer_options* options, fer_model** out_model) {
  fer_pool* pool = NULL;
  FER_TRY(retain_pool(options, &pool));
  const fer_status status = load_into(pool, source, options, out_model);
  fer_release(pool);
  return status;
}

static fer_source bytes_source(const void* data, uint64_t size) {
  return (fer_source){.kind = FER_SOURCE_BYTES, .bytes = data != NULL ? data : "", .size = size};
}

fer_status fer_api_model_load_file(const char* path, fer_options* options, fer_model** out_model) {
  return load((fer_source){.kind = FER_SOURCE_PATH, .path = path}, options, out_model);
}

fer_status fer_api_model_load_bytes(const void* data, uint64_t data_size, fer_options* options,
                                    fer_model** out_model) {
  return load(bytes_source(data, data_size), options, out_model);
}

fer_status fer_api_model_load_ncnn(const void* param, uint64_t param_size, const void* weights,
                                   uint64_t weights_size, fer_options* options,
                                   fer_model** out_model) {
  fer_source source = bytes_source(param, param_size);
  source.weights = (fer_string){weights != NULL ? weights : "", (size_t)weights_size};
  return load(source, options, out_model);
}

fer_status fer_api_model_load_descriptor(int32_t descriptor, uint64_t offset, uint64_t length,
                                         fer_options* options, fer_model** out_model) {
  const fer_source source = {
      .kind = FER_SOURCE_DESCRIPTOR, .descriptor = descriptor, .offset = offset, .size = length};
  return load(source, options, out_model);
}

fer_status fer_api_model_wrap_bytes(const void* data, uint64_t data_size,
                                    fer_release_callback release, void* context,
                                    fer_options* options, fer_model** out_model) {
  fer_pool* pool = NULL;
  FER_TRY(retain_pool(options, &pool));
  borrowed_bytes* borrowed = NULL;
  fer_status status = fer_allocate(pool, sizeof(*borrowed), FER_FOR_GRAPH, (void*)&borrowed);
  if (status == FER_OK) {
    fer_object_init(&borrowed->object, destroy_borrowed_bytes);
    fer_source source = bytes_source(data, data_size);
    source.release = fer_release;
    source.owner = fer_retain(borrowed);
    status = load_into(pool, source, options, out_model);
    borrowed->release = status == FER_OK ? release : NULL;
    borrowed->context = context;
    fer_release(borrowed);
  }
  fer_release(pool);
  return status;
}
