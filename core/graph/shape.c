#include "core/graph/shape.h"

#include <inttypes.h>

#include "core/base/checked.h"

fer_shape fer_shape_of_rank(int rank) {
  fer_shape shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    shape.dims[axis] = FER_DIM_UNKNOWN;
  }
  return shape;
}

bool fer_shape_is_known(const fer_shape* shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!fer_dim_is_known(shape->dims[axis])) {
      return false;
    }
  }
  return shape->rank != FER_RANK_UNKNOWN;
}

bool fer_shapes_equal(const fer_shape* a, const fer_shape* b) {
  if (a->rank != b->rank || a->rank == FER_RANK_UNKNOWN) {
    return false;
  }
  for (int axis = 0; axis < a->rank; axis++) {
    if (!fer_dims_equal(a->dims[axis], b->dims[axis])) {
      return false;
    }
  }
  return true;
}

bool fer_shapes_conflict(const fer_shape* a, const fer_shape* b) {
  if (a->rank != b->rank) {
    return a->rank != FER_RANK_UNKNOWN && b->rank != FER_RANK_UNKNOWN;
  }
  for (int axis = 0; axis < a->rank; axis++) {
    if (fer_dims_conflict(a->dims[axis], b->dims[axis])) {
      return true;
    }
  }
  return false;
}

int64_t fer_shape_product(const fer_shape* shape, int begin, int end) {
  int64_t product = 1;
  for (int axis = begin; axis < end; axis++) {
    product *= shape->dims[axis];
  }
  return product;
}

bool fer_shape_within_limits(const fer_shape* shape) {
  if (shape->rank < FER_RANK_UNKNOWN || shape->rank > FER_MAX_RANK) {
    return false;
  }
  int64_t product = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    const fer_dim dim = shape->dims[axis];
    if (!fer_dim_is_known(dim) || dim == 0) {
      continue;
    }
    if (dim < 0 || !fer_checked_multiply(product, dim, &product) || product > FER_MAX_ELEMENTS) {
      return false;
    }
  }
  return true;
}

bool fer_shape_checked_count(const fer_shape* shape, int64_t* out_count) {
  if (!fer_shape_within_limits(shape) || !fer_shape_is_known(shape)) {
    return false;
  }
  *out_count = fer_shape_count(shape);
  return true;
}

void fer_shape_strides(const fer_shape* shape, int64_t* out_strides) {
  int64_t stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    out_strides[axis] = stride;
    stride *= shape->dims[axis];
  }
}

fer_text fer_shape_text(const fer_shape* shape) {
  if (shape->rank == FER_RANK_UNKNOWN) {
    return (fer_text){"[...]"};
  }
  fer_text text = {"["};
  for (int axis = 0; axis < shape->rank && axis < FER_MAX_RANK; axis++) {
    const char* comma = axis > 0 ? "," : "";
    if (fer_dim_is_known(shape->dims[axis])) {
      fer_text_append(text.chars, sizeof text.chars, "%s%" PRId64, comma, shape->dims[axis]);
    } else {
      fer_text_append(text.chars, sizeof text.chars, "%s?", comma);
    }
  }
  fer_text_append(text.chars, sizeof text.chars, "]");
  return text;
}

bool fer_types_match(const fer_type* a, const fer_type* b) {
  return a->kind == b->kind && a->optional == b->optional && a->dtype == b->dtype &&
         a->key_dtype == b->key_dtype;
}

fer_text fer_type_text(const fer_type* type) {
  fer_text text = {""};
  const size_t capacity = sizeof text.chars;
  const char* dtype = fer_dtype_name(type->dtype);
  fer_text_append(text.chars, capacity, "%s", type->optional ? "optional " : "");
  switch (type->kind) {
    case FER_KIND_TENSOR:
      fer_text_append(text.chars, capacity, "%s%s", dtype, fer_shape_text(&type->shape).chars);
      break;
    case FER_KIND_SEQUENCE:
      fer_text_append(text.chars, capacity, "sequence of %s", dtype);
      break;
    case FER_KIND_MAP:
    case FER_KIND_MAP_SEQUENCE:
      fer_text_append(text.chars, capacity, "%s from %s to %s",
                      type->kind == FER_KIND_MAP ? "map" : "sequence of maps",
                      fer_dtype_name(type->key_dtype), dtype);
      break;
    case FER_KIND_NOTHING:
      return (fer_text){"an empty optional"};
  }
  return text;
}
