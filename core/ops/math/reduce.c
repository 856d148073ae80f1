#include "core/ops/math/reduce.h"

#include <float.h>

#include "core/ops/families.h"
#include "core/ops/math/composite.h"

fer_status fer_reduced_axes(const fer_node* node, const int64_t* axes, int64_t count, int rank,
                            uint32_t* out_axes) {
  const bool all = count == 0 && fer_node_integer(node, "noop_with_empty_axes", 0) == 0;
  *out_axes = all ? (1U << rank) - 1 : 0;
  for (int64_t i = 0; i < count; i++) {
    int axis = 0;
    FER_TRY(fer_resolve_axis(node, axes[i], rank, &axis));
    *out_axes |= 1U << axis;
  }
  return FER_OK;
}

static fer_status upgrade_reduce(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_move_attribute_to_input(&builder, "axes", 1);
  return builder.status;
}

static void set_reduced_shape(const fer_inference* inference, uint32_t axes) {
  const fer_shape* input = fer_input_shape(inference, 0);
  const bool keep = fer_node_integer(inference->node, "keepdims", 1) != 0;
  fer_shape output = {0};
  for (int axis = 0; axis < input->rank; axis++) {
    if ((axes >> axis & 1) == 0) {
      output.dims[output.rank++] = input->dims[axis];
    } else if (keep) {
      output.dims[output.rank++] = 1;
    }
  }
  fer_set_output_shape(inference, 0, &output);
}

static fer_status reduce_shape(const fer_inference* inference) {
  const int rank = fer_input_shape(inference, 0)->rank;
  fer_list list;
  FER_TRY(fer_input_list(inference, 1, &list));
  if (list.known || list.count == 0) {
    uint32_t axes = 0;
    FER_TRY(fer_reduced_axes(inference->node, list.items, list.count, rank, &axes));
    set_reduced_shape(inference, axes);
    return FER_OK;
  }
  const bool keep = fer_node_integer(inference->node, "keepdims", 1) != 0;
  if (keep || (list.count == 1 && rank > 0)) {
    const fer_shape output = fer_shape_of_rank(keep ? rank : rank - 1);
    fer_set_output_shape(inference, 0, &output);
  }
  return FER_OK;
}

static void reduce_elements(const fer_inference* inference, fer_dim* out_elements) {
  const int64_t count = fer_input_count(inference, 0);
  if (fer_input_dtype(inference, 0) != FER_INT64 || count < 1 || count > FER_MAX_TRACKED ||
      fer_shape_count(&inference->outputs[0].shape) != 1) {
    return;
  }
  static fer_dim (*const combine[])(fer_symbols*, fer_dim, fer_dim) = {
      [FER_REDUCE_SUM] = fer_dim_add,
      [FER_REDUCE_MAX] = fer_dim_max,
      [FER_REDUCE_MIN] = fer_dim_min,
      [FER_REDUCE_PROD] = fer_dim_multiply,
  };
  const fer_reduce_kind kind = fer_reduce_kind_of(inference->node);
  fer_dim result = fer_input_element(inference, 0, 0);
  for (int64_t i = 1; i < count; i++) {
    result = combine[kind](inference->symbols, result, fer_input_element(inference, 0, i));
  }
  out_elements[0] = result;
}

static fer_edge* build_like_anchor(fer_builder* builder, const char* type, fer_edge* input) {
  fer_edge* result = fer_build(builder, type, input, fer_node_input(builder->anchor, 1));
  fer_copy_attributes(builder, fer_built(result), builder->anchor);
  return result;
}

/* The shift is kept finite, so that infinite elements give infinities and not NaNs. */
static fer_status expand_log_sum_exp(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  const double limit = dtype == FER_FLOAT32 ? FLT_MAX : DBL_MAX;
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  fer_edge* largest = build_like_anchor(&builder, "ReduceMax", x);
  fer_set_integer(&builder, fer_built(largest), "keepdims", 1);
  fer_edge* low = fer_build_scalar(&builder, dtype, -limit);
  fer_edge* high = fer_build_scalar(&builder, dtype, limit);
  fer_edge* shift = fer_build(&builder, "Clip", largest, low, high);
  fer_edge* powers = fer_build(&builder, "Exp", fer_build(&builder, "Sub", x, shift));
  fer_edge* logarithm = build_like_anchor(&builder, "ReduceLogSum", powers);
  fer_edge* reshaped_shift = build_like_anchor(&builder, "ReduceMax", shift);
  return fer_builder_replace_narrowed(&builder,
                                      fer_build(&builder, "Add", logarithm, reshaped_shift));
}

static fer_status position_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  int axis = 0;
  FER_TRY(fer_resolve_axis(inference->node, fer_node_integer(inference->node, "axis", 0),
                           input->rank, &axis));
  set_reduced_shape(inference, 1U << axis);
  const fer_shape* output = &inference->outputs[0].shape;
  int64_t count = 0;
  if (input->dims[axis] == 0 && fer_shape_checked_count(output, &count) && count > 0) {
    return fer_reject(inference, "axis %d of %s is empty, so it has no extreme", axis,
                      fer_shape_text(input).chars);
  }
  return FER_OK;
}

#define REDUCTION(name, allowed)                                                       \
  .type = (name), .inputs = "T int64?", .outputs = "T", .dtypes = (allowed),           \
  .attributes = "keepdims:int noop_with_empty_axes:int", .shape_inputs = FER_INPUT(1), \
  .upgrade = upgrade_reduce, .shape = reduce_shape
#define KIND(kind) \
  .detail = &(const fer_reduce_kind) { FER_REDUCE_##kind }
#define POSITION(name)                                                      \
  .type = (name), .inputs = "T", .outputs = "int64", .dtypes = FER_NUMBERS, \
  .attributes = "axis:int keepdims:int select_last_index:int", .shape = position_shape
#define ORDERED (FER_NUMBERS | FER_ONLY(FER_BOOL))

const fer_op fer_reduce_ops[] = {
    {REDUCTION("ReduceSum", FER_NUMBERS), KIND(SUM), .elements = reduce_elements},
    {REDUCTION("ReduceProd", FER_NUMBERS), KIND(PROD), .elements = reduce_elements},
    {REDUCTION("ReduceMax", ORDERED), KIND(MAX), .elements = reduce_elements},
    {REDUCTION("ReduceMin", ORDERED), KIND(MIN), .elements = reduce_elements},
    {REDUCTION("ReduceMean", FER_NUMBERS), KIND(MEAN)},
    {REDUCTION("ReduceL1", FER_NUMBERS), KIND(L1)},
    {REDUCTION("ReduceL2", FER_NUMBERS), KIND(L2)},
    {REDUCTION("ReduceSumSquare", FER_NUMBERS), KIND(SUM_SQUARE)},
    {REDUCTION("ReduceLogSum", FER_NUMBERS), KIND(LOG_SUM)},
    {REDUCTION("ReduceLogSumExp", FER_NUMBERS), .expand = expand_log_sum_exp},
    {POSITION("ArgMax")},
    {POSITION("ArgMin")},
    {0},
};
