/* Tensors, in each of their encodings. */
#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/onnx/loader.h"
#include "core/graph/convert.h"

/* A few bytes can describe any amount of zeros, so the dense forms have a limit of their own. */
#define MAX_SPARSE_BYTES ((uint64_t)1 << 30)

/* The typed field that holds an element type. */
typedef struct encoding {
  int number;
  fer_wire wire;
  int bits; /* that each of its numbers carries */
} encoding;

static encoding encoding_of(fer_dtype dtype) {
  switch (dtype) {
    case FER_FLOAT32:
    case FER_COMPLEX64:
      return (encoding){ONNX_TENSOR_FLOAT_DATA, FER_WIRE_FIXED32, 32};
    case FER_FLOAT64:
    case FER_COMPLEX128:
      return (encoding){ONNX_TENSOR_DOUBLE_DATA, FER_WIRE_FIXED64, 64};
    case FER_INT64:
      return (encoding){ONNX_TENSOR_INT64_DATA, FER_WIRE_VARINT, 64};
    case FER_UINT32:
    case FER_UINT64:
      return (encoding){ONNX_TENSOR_UINT64_DATA, FER_WIRE_VARINT, fer_dtype_bits(dtype)};
    case FER_FLOAT6_E2M3:
    case FER_FLOAT6_E3M2:
      return (encoding){ONNX_TENSOR_INT32_DATA, FER_WIRE_VARINT, 6};
    default:
      return (encoding){ONNX_TENSOR_INT32_DATA, FER_WIRE_VARINT,
                        (int)fer_max(fer_dtype_bits(dtype), 8)};
  }
}

static fer_status read_dims(fer_string message, int number, fer_shape* out_shape) {
  fer_numbers dims;
  FER_TRY(fer_numbers_open(message, number, FER_WIRE_VARINT, &dims));
  FER_TRY(fer_onnx_check_rank(dims.count));
  *out_shape = (fer_shape){.rank = (int)dims.count};
  for (int axis = 0; axis < out_shape->rank; axis++) {
    const int64_t size = (int64_t)fer_numbers_next(&dims);
    if (size < 0) {
      return fer_fail(FER_INVALID_MODEL, "its dimension %d is %" PRId64, axis, size);
    }
    out_shape->dims[axis] = size;
  }
  FER_TRY(fer_onnx_check_size(out_shape));
  int64_t count = 0;
  if (!fer_shape_checked_count(out_shape, &count)) {
    return fer_fail(FER_INVALID_MODEL, "its shape %s is too large for this platform",
                    fer_shape_text(out_shape).chars);
  }
  return FER_OK;
}

static fer_status require_amount(const fer_type* type, uint64_t needed, uint64_t present,
                                 const char* unit) {
  if (needed != present) {
    return fer_fail(FER_INVALID_MODEL, "%s needs %" PRIu64 " %s, and the file has %" PRIu64,
                    fer_type_text(type).chars, needed, unit, present);
  }
  return FER_OK;
}

static fer_status read_strings(fer_loader* loader, fer_string message, const fer_type* type,
                               fer_tensor** out_tensor) {
  const size_t count = fer_message_count(message, ONNX_TENSOR_STRING_DATA);
  FER_TRY(require_amount(type, fer_shape_count(&type->shape), count, "strings"));
  fer_string* strings = NULL;
  FER_TRY(fer_arena_new(&loader->scratch, count, &strings));
  for (size_t i = 0; i < count; i++) {
    fer_message_next(&message, ONNX_TENSOR_STRING_DATA, &strings[i]);
  }
  return fer_tensor_new_from(loader->pool, FER_FOR_WEIGHTS, FER_STRING, &type->shape, strings,
                             out_tensor);
}

/* Writes the low `bits` of each number, one after another. */
static void pack_numbers(fer_numbers* numbers, int bits, uint8_t* bytes) {
  if (bits % 8 == 0) {
    for (size_t i = 0; i < numbers->count; i++) {
      const uint64_t value = fer_numbers_next(numbers);
      memcpy(bytes + (i * (bits / 8)), &value, bits / 8);
    }
    return;
  }
  uint32_t pending = 0;
  int pending_bits = 0;
  for (size_t i = 0; i < numbers->count; i++) {
    pending |= (uint32_t)(fer_numbers_next(numbers) & ((1U << bits) - 1)) << pending_bits;
    pending_bits += bits;
    if (pending_bits >= 8) {
      *bytes++ = (uint8_t)pending;
      pending >>= 8;
      pending_bits -= 8;
    }
  }
  if (pending_bits > 0) {
    *bytes = (uint8_t)pending;
  }
}

static fer_status read_numbers(fer_loader* loader, fer_mapping* mapping, fer_string message,
                               const fer_type* type, fer_tensor** out_tensor) {
  const encoding field = encoding_of(type->dtype);
  const int64_t bits = fer_shape_count(&type->shape) * fer_dtype_bits(type->dtype);
  fer_numbers numbers;
  FER_TRY(fer_numbers_open(message, field.number, field.wire, &numbers));
  FER_TRY(require_amount(type, fer_divide_up(bits, field.bits), numbers.count, "values"));

  /* One packed run of floating-point numbers is laid out as raw data is. */
  const fer_string run = fer_message_bytes(message, field.number);
  if (field.wire != FER_WIRE_VARINT && run.size > 0 && run.size == (uint64_t)bits / 8) {
    return fer_tensor_of_bytes(loader->pool, mapping, run.bytes, type, out_tensor);
  }
  FER_TRY(fer_tensor_new(loader->pool, FER_FOR_WEIGHTS, type->dtype, &type->shape, out_tensor));
  pack_numbers(&numbers, field.bits, (*out_tensor)->data);
  return FER_OK;
}

static fer_status read_contents(fer_loader* loader, fer_string message, const fer_type* type,
                                bool in_place, fer_tensor** out_tensor) {
  if (type->dtype == FER_STRING) {
    return read_strings(loader, message, type, out_tensor);
  }
  if (fer_message_integer(message, ONNX_TENSOR_DATA_LOCATION, 0) == ONNX_LOCATION_EXTERNAL) {
    return fer_onnx_read_external(loader, message, type, in_place, out_tensor);
  }
  fer_mapping* mapping = in_place ? loader->mapping : NULL;
  const fer_string raw = fer_message_bytes(message, ONNX_TENSOR_RAW_DATA);
  if (raw.size == 0) {
    return read_numbers(loader, mapping, message, type, out_tensor);
  }
  const size_t size = fer_dtype_bytes(type->dtype, fer_shape_count(&type->shape));
  FER_TRY(require_amount(type, size, raw.size, "bytes"));
  return fer_tensor_of_bytes(loader->pool, mapping, raw.bytes, type, out_tensor);
}

fer_status fer_onnx_read_tensor(fer_loader* loader, fer_string message, bool in_place,
                                fer_tensor** out_tensor) {
  FER_TRY(fer_message_check(message, "a tensor"));
  const int64_t code = fer_message_integer(message, ONNX_TENSOR_DATA_TYPE, FER_NO_DTYPE);
  if (!fer_dtype_is_valid(code)) {
    return fer_fail(FER_INVALID_MODEL, "its element type %" PRId64 " is unknown", code);
  }
  if (fer_message_bytes(message, ONNX_TENSOR_SEGMENT).bytes != NULL) {
    return fer_fail(FER_UNSUPPORTED, "it is stored in segments; save it whole or as external data");
  }
  fer_type type = {.dtype = (fer_dtype)code};
  FER_TRY(read_dims(message, ONNX_TENSOR_DIMS, &type.shape));
  FER_TRY(read_contents(loader, message, &type, in_place, out_tensor));
  loader->weight_bytes += fer_tensor_bytes(*out_tensor);
  return FER_OK;
}

/* Where value `index` goes, from indices that are either flat or one row of coordinates each. */
static fer_status sparse_position(const fer_tensor* indices, int64_t index, const fer_shape* shape,
                                  int64_t* out_position) {
  const fer_shape flat = FER_SHAPE(fer_shape_count(shape));
  const fer_shape* bounds = indices->shape.rank == 1 ? &flat : shape;
  *out_position = 0;
  for (int axis = 0; axis < bounds->rank; axis++) {
    const int64_t coordinate =
        fer_load_integer(indices->dtype, indices->data, (index * bounds->rank) + axis);
    if (coordinate < 0 || coordinate >= bounds->dims[axis]) {
      return fer_fail(FER_INVALID_MODEL, "its sparse index %" PRId64 " lies outside %s", coordinate,
                      fer_shape_text(shape).chars);
    }
    *out_position = (*out_position * bounds->dims[axis]) + coordinate;
  }
  return FER_OK;
}

static fer_status scatter(const fer_tensor* values, const fer_tensor* indices, fer_tensor* dense) {
  const fer_shape flat = FER_SHAPE(values->count);
  const fer_shape rows = FER_SHAPE(values->count, dense->shape.rank);
  if (!fer_dtype_in(indices->dtype, FER_SIGNED_INTEGERS) ||
      !(fer_shapes_equal(&indices->shape, &flat) || fer_shapes_equal(&indices->shape, &rows))) {
    return fer_fail(FER_INVALID_MODEL, "its sparse indices are %s%s, not int64%s or int64%s",
                    fer_dtype_name(indices->dtype), fer_shape_text(&indices->shape).chars,
                    fer_shape_text(&flat).chars, fer_shape_text(&rows).chars);
  }
  const size_t size = fer_dtype_size(dense->dtype);
  for (int64_t i = 0; i < values->count; i++) {
    int64_t position = 0;
    FER_TRY(sparse_position(indices, i, &dense->shape, &position));
    if (size == 0) {
      fer_store_double(dense->dtype, dense->data, position,
                       fer_load_double(values->dtype, values->data, i));
    } else {
      memcpy((char*)dense->data + (position * size), (const char*)values->data + (i * size), size);
    }
  }
  return FER_OK;
}

/* Reads a part of a sparse tensor, which is held until the file has been read. */
static fer_status read_sparse_part(fer_loader* loader, fer_string message, int number,
                                   fer_tensor** out_tensor) {
  FER_TRY(fer_onnx_read_tensor(loader, fer_message_bytes(message, number), true, out_tensor));
  return fer_arena_defer(&loader->scratch, fer_release, *out_tensor);
}

fer_status fer_onnx_read_sparse(fer_loader* loader, fer_string message, fer_tensor** out_tensor) {
  FER_TRY(fer_message_check(message, "a sparse tensor"));
  fer_shape shape;
  FER_TRY(read_dims(message, ONNX_SPARSE_DIMS, &shape));
  fer_tensor* values = NULL;
  FER_TRY(read_sparse_part(loader, message, ONNX_SPARSE_VALUES, &values));
  fer_tensor* indices = NULL;
  if (values->count > 0) {
    FER_TRY(read_sparse_part(loader, message, ONNX_SPARSE_INDICES, &indices));
  }
  loader->sparse_bytes += fer_dtype_bytes(values->dtype, fer_shape_count(&shape));
  if (loader->sparse_bytes > MAX_SPARSE_BYTES) {
    return fer_fail(FER_INVALID_MODEL, "made dense, the sparse tensors pass the limit of %s",
                    fer_bytes_text(MAX_SPARSE_BYTES).chars);
  }
  fer_tensor* dense = NULL;
  FER_TRY(fer_tensor_new(loader->pool, FER_FOR_WEIGHTS, values->dtype, &shape, &dense));
  FER_TRY(fer_arena_defer(&loader->scratch, fer_release, dense));
  memset(dense->data, 0, fer_tensor_bytes(dense));
  if (indices != NULL) {
    FER_TRY(scatter(values, indices, dense));
  }
  if (dense->dtype == FER_STRING) {
    return fer_tensor_new_copy(loader->pool, FER_FOR_WEIGHTS, dense, out_tensor);
  }
  *out_tensor = fer_retain(dense);
  return FER_OK;
}
