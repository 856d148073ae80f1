#include "core/ops/rules.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"

void fer_set_output_shape(const fer_inference* inference, int index, const fer_shape* shape) {
  if (index < inference->node->output_count) {
    inference->outputs[index].shape = *shape;
  }
}

void fer_set_output_dtype(const fer_inference* inference, int index, fer_dtype dtype) {
  if (index < inference->node->output_count) {
    inference->outputs[index].dtype = dtype;
  }
}

int64_t fer_input_count(const fer_inference* inference, int index) {
  int64_t count = 0;
  return fer_shape_checked_count(fer_input_shape(inference, index), &count) ? count : -1;
}

fer_dim fer_input_element(const fer_inference* inference, int index, int64_t position) {
  const fer_fact* fact = inference->inputs[index];
  if (fact->data != NULL) {
    return fer_dim_of(fer_load_integer(fact->type.dtype, fact->data, position));
  }
  return fact->elements != NULL ? fact->elements[position] : FER_DIM_UNKNOWN;
}

fer_status fer_input_list(const fer_inference* inference, int index, fer_list* out_list) {
  *out_list = (fer_list){.known = true};
  if (fer_input(inference, index) == NULL) {
    return FER_OK;
  }
  const fer_shape* shape = fer_input_shape(inference, index);
  const int64_t count = fer_input_count(inference, index);
  if (shape->rank > 1 || count > (int64_t)FER_COUNT_OF(out_list->items)) {
    return fer_reject(inference, "input %d must be a list of at most %zu integers, not of shape %s",
                      index, FER_COUNT_OF(out_list->items), fer_shape_text(shape).chars);
  }
  out_list->count = (int)count;
  out_list->known = count >= 0;
  for (int position = 0; position < count; position++) {
    out_list->items[position] = fer_input_element(inference, index, position);
    out_list->known = out_list->known && fer_dim_is_known(out_list->items[position]);
  }
  return FER_OK;
}

fer_status fer_require_rank(const fer_inference* inference, int index, const char* what, int rank) {
  const fer_fact* input = fer_input(inference, index);
  if (input != NULL && input->type.shape.rank != rank &&
      input->type.shape.rank != FER_RANK_UNKNOWN) {
    return fer_reject(inference, "%s must have rank %d, but has the shape %s", what, rank,
                      fer_shape_text(&input->type.shape).chars);
  }
  return FER_OK;
}

fer_status fer_require_scalar(const fer_inference* inference, int index, const char* what) {
  const fer_fact* input = fer_input(inference, index);
  for (int axis = 0; input != NULL && axis < input->type.shape.rank; axis++) {
    if (fer_dims_conflict(input->type.shape.dims[axis], 1)) {
      return fer_reject(inference, "%s must have one element, but has the shape %s", what,
                        fer_shape_text(&input->type.shape).chars);
    }
  }
  return FER_OK;
}

fer_status fer_require_shape(const fer_inference* inference, int index, const char* what,
                             const fer_shape* shape) {
  const fer_fact* input = fer_input(inference, index);
  if (input != NULL && fer_shapes_conflict(&input->type.shape, shape)) {
    return fer_reject(inference, "%s must have the shape %s, not %s", what,
                      fer_shape_text(shape).chars, fer_shape_text(&input->type.shape).chars);
  }
  return FER_OK;
}

fer_status fer_resolve_axis(const fer_node* node, int64_t axis, int rank, int* out_axis) {
  if (axis < -rank || axis >= rank) {
    return fer_node_fail(node, FER_INVALID_MODEL, "axis %" PRId64 " is out of range for rank %d",
                         axis, rank);
  }
  *out_axis = (int)(axis < 0 ? axis + rank : axis);
  return FER_OK;
}

fer_status fer_node_dtype(const fer_node* node, const char* name, fer_dtype fallback,
                          fer_dtype* out_dtype) {
  const int64_t code = fer_node_integer(node, name, fallback);
  if (!fer_dtype_is_valid(code)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s is %" PRId64 ", which is no element type",
                         name, code);
  }
  *out_dtype = (fer_dtype)code;
  return FER_OK;
}

fer_dim fer_dims_product(const fer_inference* inference, const fer_shape* shape, int begin,
                         int end) {
  fer_dim product = 1;
  for (int axis = begin; axis < end; axis++) {
    product = fer_dim_multiply(inference->symbols, product, shape->dims[axis]);
  }
  return product;
}

/* The dimension `steps` from the end, where a missing one is 1. */
static fer_dim dim_from_end(const fer_shape* shape, int steps) {
  return steps <= shape->rank ? shape->dims[shape->rank - steps] : 1;
}

fer_status fer_broadcast(const fer_inference* inference, const fer_shape* a, const fer_shape* b,
                         fer_shape* out_shape) {
  fer_shape result = {.rank = (int)fer_max(a->rank, b->rank)};
  for (int steps = 1; steps <= result.rank; steps++) {
    const fer_dim left = dim_from_end(a, steps);
    const fer_dim right = dim_from_end(b, steps);
    if (fer_dims_conflict(left, right) && left != 1 && right != 1) {
      return fer_reject(inference, "cannot broadcast %s with %s", fer_shape_text(a).chars,
                        fer_shape_text(b).chars);
    }
    result.dims[result.rank - steps] = fer_dim_broadcast(inference->symbols, left, right);
  }
  *out_shape = result;
  return FER_OK;
}

fer_status fer_require_broadcast_to(const fer_inference* inference, int index, const char* what,
                                    const fer_shape* shape) {
  if (fer_input(inference, index) == NULL) {
    return FER_OK;
  }
  const fer_shape* given = fer_input_shape(inference, index);
  bool fits = given->rank <= shape->rank;
  for (int steps = 1; fits && steps <= given->rank; steps++) {
    const fer_dim dim = dim_from_end(given, steps);
    fits = dim == 1 || !fer_dims_conflict(dim, dim_from_end(shape, steps));
  }
  if (!fits) {
    return fer_reject(inference, "%s has the shape %s, which does not broadcast to %s", what,
                      fer_shape_text(given).chars, fer_shape_text(shape).chars);
  }
  return FER_OK;
}

fer_status fer_shape_like_input(const fer_inference* inference) {
  fer_set_output_shape(inference, 0, fer_input_shape(inference, 0));
  return FER_OK;
}

fer_status fer_shape_of_broadcast(const fer_inference* inference) {
  fer_shape shape = {0};
  for (int index = 0; index < inference->node->input_count; index++) {
    if (inference->inputs[index] != NULL) {
      FER_TRY(fer_broadcast(inference, &shape, fer_input_shape(inference, index), &shape));
    }
  }
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}
