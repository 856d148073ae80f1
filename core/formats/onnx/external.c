/* Tensors whose bytes lie in another file. */
#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/onnx/loader.h"

typedef struct data_range {
  fer_string location;
  uint64_t offset;
  uint64_t size;
} data_range;

static fer_status parse_size(fer_string key, fer_string text, uint64_t* out_size) {
  uint64_t size = 0;
  bool valid = text.size > 0;
  for (size_t i = 0; valid && i < text.size; i++) {
    const int digit = text.bytes[i] - '0';
    valid = digit >= 0 && digit <= 9 && fer_checked_multiply(size, 10, &size) &&
            fer_checked_add(size, digit, &size);
  }
  if (!valid || size > INT64_MAX) {
    return fer_fail(FER_INVALID_MODEL, "its external data has the %.*s \"%.*s\", which is no size",
                    FER_NAME(key), FER_NAME(text));
  }
  *out_size = size;
  return FER_OK;
}

static bool is_separator(char character) { return character == '/' || character == '\\'; }

/* Windows' separator and drive letters count too, so a file means the same everywhere. */
static bool leaves_folder(fer_string location) {
  if (is_separator(location.bytes[0]) || (location.size > 1 && location.bytes[1] == ':')) {
    return true;
  }
  size_t start = 0;
  for (size_t end = 0; end <= location.size; end++) {
    if (end == location.size || is_separator(location.bytes[end])) {
      if (fer_string_is((fer_string){location.bytes + start, end - start}, "..")) {
        return true;
      }
      start = end + 1;
    }
  }
  return false;
}

static fer_status read_range(fer_string message, data_range* out_range) {
  *out_range = (data_range){0};
  for (fer_string entry; fer_message_next(&message, ONNX_TENSOR_EXTERNAL_DATA, &entry);) {
    FER_TRY(fer_message_check(entry, "an entry of external data"));
    const fer_string key = fer_message_bytes(entry, ONNX_ENTRY_KEY);
    const fer_string value = fer_message_bytes(entry, ONNX_ENTRY_VALUE);
    if (fer_string_is(key, "location")) {
      out_range->location = value;
    } else if (fer_string_is(key, "offset")) {
      FER_TRY(parse_size(key, value, &out_range->offset));
    } else if (fer_string_is(key, "length")) {
      FER_TRY(parse_size(key, value, &out_range->size));
    }
  }
  const fer_string location = out_range->location;
  if (location.size == 0 || location.size >= FER_PATH_CAPACITY ||
      memchr(location.bytes, '\0', location.size) != NULL) {
    return fer_fail(FER_INVALID_MODEL, "its external data has no valid location");
  }
  if (leaves_folder(location)) {
    return fer_fail(FER_INVALID_MODEL,
                    "the external data location \"%.*s\" is refused: it must be relative to the "
                    "model's folder, without \"..\"",
                    FER_NAME(location));
  }
  return FER_OK;
}

/* Each file is mapped once, however many tensors lie in it. */
static fer_status find_mapping(fer_loader* loader, fer_string location, fer_mapping** out_mapping) {
  *out_mapping = fer_table_find(&loader->data_files, location.bytes, location.size);
  if (*out_mapping != NULL) {
    return FER_OK;
  }
  fer_mapping* mapping = NULL;
  FER_TRY(fer_map_data_file(loader->source, location, loader->document, &mapping));
  FER_TRY(fer_arena_defer(&loader->scratch, fer_release, mapping));
  FER_TRY(fer_refuse_lfs_pointer((fer_string){mapping->bytes, mapping->size}));
  *out_mapping = mapping;
  return fer_table_put(&loader->data_files, &loader->scratch, location.bytes, location.size,
                       mapping);
}

static fer_status read_from_folder(fer_loader* loader, const data_range* range,
                                   const fer_type* type, bool in_place, fer_tensor** out_tensor) {
  fer_mapping* mapping = NULL;
  FER_TRY(find_mapping(loader, range->location, &mapping));
  if (range->offset > mapping->size || range->size > mapping->size - range->offset) {
    return fer_fail(FER_INVALID_MODEL,
                    "%" PRIu64 " bytes from offset %" PRIu64
                    " do not lie within the file's %zu; it is cut short, or another model's",
                    range->size, range->offset, mapping->size);
  }
  return fer_tensor_of_bytes(loader->pool, in_place ? mapping : NULL,
                             mapping->bytes + range->offset, type, out_tensor);
}

static fer_status read_from_reader(fer_loader* loader, const data_range* range,
                                   const fer_type* type, fer_tensor** out_tensor) {
  const char* location = NULL;
  FER_TRY(fer_onnx_copy_name(&loader->scratch, range->location, &location));
  fer_tensor* tensor = NULL;
  FER_TRY(fer_tensor_new(loader->pool, FER_FOR_WEIGHTS, type->dtype, &type->shape, &tensor));
  const fer_data_reader* reader = &loader->source->reader;
  fer_status status =
      reader->read(reader->context, location, range->offset, tensor->data, range->size);
  if (status == FER_OK && range->offset == 0) {
    status = fer_refuse_lfs_pointer((fer_string){tensor->data, (size_t)range->size});
  }
  if (status != FER_OK) {
    fer_release(tensor);
    return status;
  }
  loader->document->files.size += range->size;
  *out_tensor = tensor;
  return FER_OK;
}

fer_status fer_onnx_read_external(fer_loader* loader, fer_string message, const fer_type* type,
                                  bool in_place, fer_tensor** out_tensor) {
  data_range range;
  FER_TRY(read_range(message, &range));
  const size_t size = fer_dtype_bytes(type->dtype, fer_shape_count(&type->shape));
  if (range.size != 0 && range.size != size) {
    return fer_fail(FER_INVALID_MODEL,
                    "%s needs %zu bytes, and its external data in \"%.*s\" has the length %" PRIu64,
                    fer_type_text(type).chars, size, FER_NAME(range.location), range.size);
  }
  range.size = size;
  const fer_status status = loader->source->reader.read != NULL
                                ? read_from_reader(loader, &range, type, out_tensor)
                                : read_from_folder(loader, &range, type, in_place, out_tensor);
  if (status != FER_OK) {
    return fer_fail_within(status, "external data \"%.*s\"", FER_NAME(range.location));
  }
  return FER_OK;
}
