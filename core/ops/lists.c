#include "core/ops/lists.h"

#include <inttypes.h>

#include "core/base/checked.h"

fer_status fer_resolve_axis_list(const fer_node* node, const int64_t* axes, size_t count, int rank,
                                 fer_axis_list* out_axes) {
  *out_axes = (fer_axis_list){0};
  if (count > (size_t)rank) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%zu axes are given for a tensor of rank %d",
                         count, rank);
  }
  for (size_t index = 0; index < count; index++) {
    int axis = 0;
    FER_TRY(fer_resolve_axis(node, axes != NULL ? axes[index] : (int64_t)index, rank, &axis));
    if (fer_axis_list_has(out_axes, axis)) {
      return fer_node_fail(node, FER_INVALID_MODEL, "axis %d is given twice", axis);
    }
    out_axes->mask |= (uint32_t)1 << axis;
    out_axes->items[out_axes->count++] = axis;
  }
  return FER_OK;
}

fer_status fer_input_axis(const fer_inference* inference, int64_t fallback, int* out_axis) {
  const fer_node* node = inference->node;
  return fer_resolve_axis(node, fer_node_integer(node, "axis", fallback),
                          fer_input_shape(inference, 0)->rank, out_axis);
}

fer_status fer_check_output_rank(const fer_inference* inference, int rank) {
  if (rank > FER_MAX_RANK) {
    return fer_reject(inference, "the output would have rank %d, and the most is %d", rank,
                      FER_MAX_RANK);
  }
  return FER_OK;
}

fer_status fer_size_from(const fer_inference* inference, const char* what, fer_dim element,
                         fer_dim* out_size) {
  if (fer_dim_is_known(element) && (element < 0 || element > FER_MAX_ELEMENTS)) {
    return fer_reject(inference, "%s holds %" PRId64 ", which is not a size from 0 to 2^40", what,
                      element);
  }
  *out_size = fer_dim_is_size(inference->symbols, element) ? element : FER_DIM_UNKNOWN;
  return FER_OK;
}

fer_status fer_input_as_shape(const fer_inference* inference, int index, const char* what,
                              fer_shape* out_shape) {
  fer_list list;
  FER_TRY(fer_input_list(inference, index, &list));
  FER_TRY(fer_check_output_rank(inference, list.count));
  *out_shape = (fer_shape){.rank = list.count < 0 ? FER_RANK_UNKNOWN : list.count};
  for (int axis = 0; axis < list.count; axis++) {
    FER_TRY(fer_size_from(inference, what, list.items[axis], &out_shape->dims[axis]));
  }
  return FER_OK;
}

fer_dim fer_dim_steps(fer_symbols* symbols, fer_dim distance, int64_t step) {
  if (fer_dim_is_known(distance)) {
    return fer_divide_up(fer_max(distance, 0), step);
  }
  if (!fer_dim_is_size(symbols, distance)) {
    distance = fer_dim_max(symbols, distance, 0);
  }
  if (step == 1) {
    return distance;
  }
  return fer_dim_divide(symbols, fer_dim_add(symbols, distance, step - 1), step);
}

void fer_shape_extend(fer_shape* shape, const fer_shape* source, int begin, int end) {
  for (int axis = begin; axis < end; axis++) {
    shape->dims[shape->rank++] = source->dims[axis];
  }
}
