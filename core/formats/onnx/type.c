/* Declared types and shapes. */
#include <inttypes.h>

#include "core/base/checked.h"
#include "core/formats/onnx/loader.h"

fer_status fer_onnx_check_rank(size_t rank) {
  if (rank > FER_MAX_RANK) {
    return fer_fail(FER_INVALID_MODEL, "its rank of %zu passes the limit of %d", rank,
                    FER_MAX_RANK);
  }
  return FER_OK;
}

static bool size_is_within_limit(const fer_shape* shape) {
  int64_t product = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!fer_checked_multiply(product, fer_max(shape->dims[axis], 1), &product)) {
      return false;
    }
  }
  return product <= FER_MAX_ELEMENTS;
}

fer_status fer_onnx_check_size(const fer_shape* shape) {
  if (!size_is_within_limit(shape)) {
    return fer_fail(FER_INVALID_MODEL, "its shape %s passes the limit of %" PRId64 " elements",
                    fer_shape_text(shape).chars, FER_MAX_ELEMENTS);
  }
  return FER_OK;
}

static fer_status read_shape(fer_arena* arena, fer_string message, bool required, fer_port* port) {
  FER_TRY(fer_message_check(message, "a shape"));
  FER_TRY(fer_onnx_check_rank(fer_message_count(message, ONNX_SHAPE_DIM)));
  fer_shape* shape = &port->type.shape;
  shape->rank = 0;
  for (fer_string dim;
       shape->rank < FER_MAX_RANK && fer_message_next(&message, ONNX_SHAPE_DIM, &dim);) {
    FER_TRY(fer_message_check(dim, "a dimension"));
    const int64_t size = fer_message_integer(dim, ONNX_DIM_VALUE, -1);
    const fer_string name = fer_message_bytes(dim, ONNX_DIM_PARAM);
    if (size < 0 && name.size > 0) {
      FER_TRY(fer_onnx_copy_name(arena, name, &port->dim_names[shape->rank]));
    }
    shape->dims[shape->rank++] = size < 0 ? FER_DIM_UNKNOWN : size;
  }
  if (!required && !size_is_within_limit(shape)) {
    *shape = fer_shape_of_rank(shape->rank);
  }
  return fer_onnx_check_size(shape);
}

/* Gives a checked message within `message`; its bytes are NULL if it is absent. */
static fer_status enter(fer_string message, int number, fer_string* out_inner) {
  *out_inner = fer_message_bytes(message, number);
  return fer_message_check(*out_inner, "a type");
}

static fer_dtype read_dtype(fer_string message, int number) {
  const int64_t code = fer_message_integer(message, number, FER_NO_DTYPE);
  return fer_dtype_is_valid(code) ? (fer_dtype)code : FER_NO_DTYPE;
}

/* Steps from an optional, a sequence or a map to the type of what it holds, in that order. */
static fer_status read_containers(fer_string* message, fer_type* type) {
  fer_string inner;
  FER_TRY(enter(*message, ONNX_TYPE_OPTIONAL, &inner));
  if (inner.bytes != NULL) {
    type->optional = true;
    FER_TRY(enter(inner, ONNX_TYPE_ELEMENT, message));
  }
  FER_TRY(enter(*message, ONNX_TYPE_SEQUENCE, &inner));
  if (inner.bytes != NULL) {
    type->kind = FER_KIND_SEQUENCE;
    FER_TRY(enter(inner, ONNX_TYPE_ELEMENT, message));
  }
  FER_TRY(enter(*message, ONNX_TYPE_MAP, &inner));
  if (inner.bytes != NULL) {
    type->kind = type->kind == FER_KIND_SEQUENCE ? FER_KIND_MAP_SEQUENCE : FER_KIND_MAP;
    type->key_dtype = read_dtype(inner, ONNX_MAP_KEY);
    FER_TRY(enter(inner, ONNX_MAP_VALUE, message));
  }
  return FER_OK;
}

fer_status fer_onnx_read_type(fer_arena* arena, fer_string message, bool required, fer_port* port) {
  fer_type* type = &port->type;
  *type = (fer_type){.shape.rank = FER_RANK_UNKNOWN};
  FER_TRY(fer_message_check(message, "a type"));
  if (required && message.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "it has no type");
  }
  FER_TRY(read_containers(&message, type));
  fer_string tensor;
  FER_TRY(enter(message, ONNX_TYPE_TENSOR, &tensor));
  type->dtype = read_dtype(tensor, ONNX_TYPE_ELEMENT);

  const bool has_keys = type->kind == FER_KIND_MAP || type->kind == FER_KIND_MAP_SEQUENCE;
  if (type->dtype == FER_NO_DTYPE || (has_keys && type->key_dtype == FER_NO_DTYPE)) {
    *type = (fer_type){.shape.rank = FER_RANK_UNKNOWN};
    if (required) {
      return fer_fail(FER_UNSUPPORTED,
                      "its type is not a dense tensor of a known element type, nor a sequence, a "
                      "map or an optional of those");
    }
    return FER_OK;
  }
  const fer_string shape = fer_message_bytes(tensor, ONNX_TYPE_SHAPE);
  if (type->kind != FER_KIND_TENSOR || shape.bytes == NULL) {
    return FER_OK;
  }
  return read_shape(arena, shape, required, port);
}
