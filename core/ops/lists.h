/* Helpers for rules whose inputs or attributes list axes or sizes. */
#ifndef FERRULE_CORE_OPS_LISTS_H_
#define FERRULE_CORE_OPS_LISTS_H_

#include "core/ops/rules.h"

/* Distinct axes, each in [0, rank). */
typedef struct fer_axis_list {
  int count;
  int items[FER_MAX_RANK];
  uint32_t mask; /* a bit for each */
} fer_axis_list;

/* Resolves `count` axes, and fails on a repeated one. NULL stands for the first `count`. */
fer_status fer_resolve_axis_list(const fer_node* node, const int64_t* axes, size_t count, int rank,
                                 fer_axis_list* out_axes);

static inline bool fer_axis_list_has(const fer_axis_list* axes, int axis) {
  return ((axes->mask >> axis) & 1) != 0;
}

/* Resolves the node's "axis" attribute against the rank of input 0. */
fer_status fer_input_axis(const fer_inference* inference, int64_t fallback, int* out_axis);

/* Fails if an output would need more than FER_MAX_RANK dimensions. */
fer_status fer_check_output_rank(const fer_inference* inference, int rank);

/* Turns an element of an input into a dimension. A negative number is an error that names `what`;
 * an expression that may be negative gives FER_DIM_UNKNOWN. */
fer_status fer_size_from(const fer_inference* inference, const char* what, fer_dim element,
                         fer_dim* out_size);

/* Reads an input that lists sizes as a shape, whose rank is unknown if the list's length is. */
fer_status fer_input_as_shape(const fer_inference* inference, int index, const char* what,
                              fer_shape* out_shape);

/* How many steps of `step` > 0 it takes to cover `distance`; 0 for a negative one. */
fer_dim fer_dim_steps(fer_symbols* symbols, fer_dim distance, int64_t step);

/* A copy of `shape` with `size` at `axis`. */
static inline fer_shape fer_shape_with(const fer_shape* shape, int axis, fer_dim size) {
  fer_shape result = *shape;
  result.dims[axis] = size;
  return result;
}

/* Appends the dimensions of `source` in [begin, end), for which there must be room. */
void fer_shape_extend(fer_shape* shape, const fer_shape* source, int begin, int end);

#endif
