/* Operators that keep their input's shape, and work along one of its axes. */
#include <float.h>

#include "core/ops/families.h"
#include "core/ops/math/composite.h"

/* The row's detail is the default axis. */
static fer_status axis_shape(const fer_inference* inference) {
  const fer_node* node = inference->node;
  const int64_t given = fer_node_integer(node, "axis", *(const int*)node->op->detail);
  int axis = 0;
  FER_TRY(fer_resolve_axis(node, given, fer_input_shape(inference, 0)->rank, &axis));
  return fer_shape_like_input(inference);
}

static bool ends_at(const fer_shape* shape, int axis) {
  for (int later = axis + 1; later < shape->rank; later++) {
    if (shape->dims[later] != 1) {
      return false;
    }
  }
  return true;
}

/* Before opset 13, all the axes from `axis` on count as one. */
static fer_status upgrade_softmax(fer_node* node) {
  fer_edge* input = fer_node_input(node, 0);
  if (node->opset >= 13 || input == NULL || node->input_count != 1) {
    return FER_OK;
  }
  const fer_shape* shape = fer_edge_shape(input);
  const int64_t given = fer_node_integer(node, "axis", 1);
  int axis = 0;
  if (shape->rank != FER_RANK_UNKNOWN) {
    FER_TRY(fer_resolve_axis(node, given, shape->rank, &axis));
  }
  fer_builder builder = fer_builder_before(node);
  if (given == -1 || (shape->rank != FER_RANK_UNKNOWN && ends_at(shape, axis))) {
    fer_set_integer(&builder, node, "axis", given);
    return builder.status;
  }
  fer_edge* rows = fer_build(&builder, node->type, fer_build_flatten(&builder, input, given));
  return fer_builder_replace(&builder, fer_build_reshape_like(&builder, rows, input));
}

/* The largest power is 1. Adding it apart from the small ones keeps a logarithm near 0 accurate. */
static fer_edge* build_log_sum(fer_builder* builder, fer_edge* powers, fer_edge* axes,
                               fer_dtype dtype) {
  fer_edge* ones = fer_build(builder, "Floor", powers);
  fer_edge* rest =
      fer_build_reduction(builder, "ReduceSum", fer_build(builder, "Sub", powers, ones), axes);
  fer_edge* count = fer_build_reduction(builder, "ReduceSum", ones, axes);
  fer_edge* ties = fer_build(builder, "Sub", count, fer_build_scalar(builder, dtype, 1));
  return fer_build(builder, "Log1p", fer_build(builder, "Add", rest, ties));
}

static fer_status expand_softmax(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  fer_edge* axes = fer_build_list(&builder, fer_node_integer(node, "axis", -1));
  fer_edge* shifted =
      fer_build(&builder, "Sub", x, fer_build_reduction(&builder, "ReduceMax", x, axes));
  fer_edge* powers = fer_build(&builder, "Exp", shifted);
  fer_edge* result = NULL;
  if (fer_node_is(node, "Softmax")) {
    fer_edge* sum = fer_build_reduction(&builder, "ReduceSum", powers, axes);
    result = fer_build(&builder, "Div", powers, sum);
  } else {
    result = fer_build(&builder, "Sub", shifted, build_log_sum(&builder, powers, axes, dtype));
  }
  return fer_builder_replace_narrowed(&builder, result);
}

static fer_status check_order(const fer_inference* inference) {
  const int64_t order = fer_node_integer(inference->node, "p", 2);
  if (order != 1 && order != 2) {
    return fer_reject(inference, "p must be 1 or 2, not %lld", (long long)order);
  }
  return FER_OK;
}

/* Dividing by the largest magnitude first keeps the norm from overflowing or vanishing. */
static fer_status expand_lp_normalization(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  fer_edge* axes = fer_build_list(&builder, fer_node_integer(node, "axis", -1));
  fer_edge* low = fer_build_scalar(&builder, dtype, dtype == FER_FLOAT32 ? FLT_MIN : DBL_MIN);
  fer_edge* high = fer_build_scalar(&builder, dtype, dtype == FER_FLOAT32 ? FLT_MAX : DBL_MAX);
  fer_edge* largest =
      fer_build_reduction(&builder, "ReduceMax", fer_build(&builder, "Abs", x), axes);
  fer_edge* scaled = fer_build(&builder, "Div", x, fer_build(&builder, "Clip", largest, low, high));
  const char* type = fer_node_integer(node, "p", 2) == 1 ? "ReduceL1" : "ReduceL2";
  fer_edge* norm =
      fer_build(&builder, "Clip", fer_build_reduction(&builder, type, scaled, axes), low);
  return fer_builder_replace_narrowed(&builder, fer_build(&builder, "Div", scaled, norm));
}

static fer_status cumulative_shape(const fer_inference* inference) {
  FER_TRY(fer_require_scalar(inference, 1, "axis"));
  if (fer_input_count(inference, 1) == 1) {
    const fer_dim given = fer_input_element(inference, 1, 0);
    int axis = 0;
    if (fer_dim_is_known(given)) {
      FER_TRY(fer_resolve_axis(inference->node, given, fer_input_shape(inference, 0)->rank, &axis));
    }
  }
  return fer_shape_like_input(inference);
}

#define ALONG(name, default_axis)                                                           \
  .type = (name), .inputs = "T", .outputs = "T", .dtypes = FER_FLOATS, .shape = axis_shape, \
  .detail = &(const int) {                                                                  \
    default_axis                                                                            \
  }
#define SOFTMAX(name) ALONG(name, -1), .attributes = "axis:int", .upgrade = upgrade_softmax
#define CUMULATIVE(name)                                                      \
  .type = (name), .inputs = "T index", .outputs = "T", .dtypes = FER_NUMBERS, \
  .attributes = "exclusive:int reverse:int", .shape_inputs = FER_INPUT(1),    \
  .shape = cumulative_shape

const fer_op fer_axis_ops[] = {
    {SOFTMAX("Softmax"), .expand = expand_softmax},
    {SOFTMAX("LogSoftmax"), .expand = expand_softmax},
    {SOFTMAX("Hardmax")},
    {ALONG("LpNormalization", -1), .attributes = "axis:int p:int", .types = check_order,
     .expand = expand_lp_normalization},
    {ALONG("LogCumSumExp", 0), .attributes = "axis:int"},
    {CUMULATIVE("CumSum")},
    {CUMULATIVE("CumProd")},
    {0},
};
