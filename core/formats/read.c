#include "core/formats/read.h"

#include <string.h>

#include "core/formats/ncnn/reader.h"
#include "core/formats/onnx/reader.h"

/* Leaves `out_mapping` NULL for bytes that are only lent for the call. */
static fer_status map_source(fer_pool* pool, const fer_source* source, fer_mapping** out_mapping) {
  if (source->kind == FER_SOURCE_PATH) {
    return fer_mapping_of_path(pool, source->path, out_mapping);
  }
  if (source->kind == FER_SOURCE_DESCRIPTOR) {
    return fer_mapping_of_descriptor(pool, source->descriptor, source->offset, source->size,
                                     out_mapping);
  }
  if (source->release != NULL) {
    return fer_mapping_of_memory(pool, source->bytes, (size_t)source->size, source->release,
                                 source->owner, out_mapping);
  }
  return FER_OK;
}

static fer_status read_bytes(fer_pool* pool, const fer_source* source, fer_mapping* mapping,
                             fer_document* document) {
  const fer_string bytes = mapping != NULL ? (fer_string){mapping->bytes, mapping->size}
                                           : (fer_string){source->bytes, (size_t)source->size};
  const bool is_ncnn = source->weights.bytes != NULL || fer_ncnn_recognise(bytes) ||
                       (source->kind == FER_SOURCE_PATH && fer_ncnn_is_param_path(source->path));
  FER_TRY(fer_module_new(pool, &document->module));
  document->files.size = bytes.size + source->weights.size;
  char path[FER_PATH_CAPACITY];
  if (source->kind == FER_SOURCE_PATH && fer_resolve_path(source->path, path) == FER_OK) {
    FER_TRY(
        fer_arena_copy_text(&document->module->arena, path, strlen(path), &document->files.path));
  }
  return is_ncnn ? fer_ncnn_read(source, bytes, document)
                 : fer_onnx_read(source, mapping, bytes, document);
}

fer_status fer_read_document(fer_pool* pool, const fer_source* source, fer_document* out_document) {
  *out_document = (fer_document){0};
  fer_mapping* mapping = NULL;
  FER_TRY(map_source(pool, source, &mapping));
  const fer_status status = read_bytes(pool, source, mapping, out_document);
  if (mapping != NULL && mapping->from_file) {
    fer_drop_mapped_pages(mapping->bytes, mapping->size);
  }
  fer_release(mapping);
  if (status == FER_OK) {
    return FER_OK;
  }
  fer_module_free(out_document->module);
  *out_document = (fer_document){0};
  return source->kind == FER_SOURCE_PATH ? fer_fail_within(status, "%s", source->path) : status;
}
