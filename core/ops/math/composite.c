#include "core/ops/math/composite.h"

fer_edge* fer_build_input_as(fer_builder* builder, int index, fer_dtype dtype) {
  fer_edge* input = fer_node_input(builder->anchor, index);
  if (input == NULL || fer_edge_dtype(input) == dtype) {
    return input;
  }
  return fer_build_cast(builder, input, dtype);
}

fer_status fer_builder_replace_narrowed(fer_builder* builder, fer_edge* result) {
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(builder->anchor, 0));
  const bool same = dtype == fer_working_dtype(dtype);
  return fer_builder_replace(builder, same ? result : fer_build_cast(builder, result, dtype));
}

fer_edge* fer_build_reduction(fer_builder* builder, const char* type, fer_edge* input,
                              fer_edge* axes) {
  fer_edge* result = fer_build(builder, type, input, axes);
  fer_set_integer(builder, fer_built(result), "noop_with_empty_axes", 1);
  return result;
}

fer_edge* fer_build_axes_from(fer_builder* builder, fer_edge* tensor, int64_t first, int left_out) {
  const int rank = fer_edge_shape(tensor)->rank;
  if (rank == FER_RANK_UNKNOWN) {
    fer_edge* count = fer_build(builder, "Size", fer_build(builder, "Shape", tensor));
    fer_edge* end =
        fer_build(builder, "Sub", count, fer_build_scalar(builder, FER_INT64, left_out));
    fer_edge* begin = fer_build_scalar(builder, FER_INT64, (double)first);
    return fer_build(builder, "Range", begin, end, fer_build_scalar(builder, FER_INT64, 1));
  }
  int64_t axes[FER_MAX_RANK];
  size_t count = 0;
  for (int64_t axis = first; axis < rank - left_out && count < FER_MAX_RANK; axis++) {
    axes[count++] = axis;
  }
  return fer_build_integers(builder, axes, count);
}

fer_edge* fer_build_reshape_like(fer_builder* builder, fer_edge* input, fer_edge* model) {
  fer_edge* result = fer_build(builder, "Reshape", input, fer_build(builder, "Shape", model));
  fer_set_integer(builder, fer_built(result), "allowzero", 1);
  return result;
}

fer_edge* fer_build_flatten(fer_builder* builder, fer_edge* input, int64_t axis) {
  fer_edge* result = fer_build(builder, "Flatten", input);
  fer_set_integer(builder, fer_built(result), "axis", axis);
  return result;
}
