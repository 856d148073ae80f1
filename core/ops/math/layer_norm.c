/* The normalisations whose statistics are over axes that the model chooses. */
#include "core/ops/families.h"
#include "core/ops/math/composite.h"
#include "core/ops/math/normalize.h"

fer_layer_norm fer_layer_norm_of(const fer_node* node) {
  const bool has_skip = fer_node_is(node, "ferrule.AddLayerNorm");
  return (fer_layer_norm){
      .axis = has_skip ? -1 : fer_node_integer(node, "axis", -1),
      .epsilon = fer_norm_epsilon(node),
      .centred = has_skip ? fer_node_integer(node, "rms", 0) == 0
                          : fer_node_is(node, "LayerNormalization"),
      .has_skip = has_skip,
      .scale_input = has_skip ? 2 : 1,
  };
}

fer_standardized fer_build_standardized(fer_builder* builder, fer_edge* x, fer_dtype dtype,
                                        fer_edge* axes, bool centred) {
  fer_standardized steps = {0};
  if (centred) {
    steps.mean = fer_build_reduction(builder, "ReduceMean", x, axes);
    x = fer_build(builder, "Sub", x, steps.mean);
  }
  steps.variance =
      fer_build_reduction(builder, "ReduceMean", fer_build(builder, "Mul", x, x), axes);
  fer_edge* epsilon = fer_build_scalar(builder, dtype, fer_norm_epsilon(builder->anchor));
  steps.deviation = fer_build(builder, "Sqrt", fer_build(builder, "Add", steps.variance, epsilon));
  steps.result = fer_build(builder, "Div", x, steps.deviation);
  return steps;
}

static fer_status layer_norm_types(const fer_inference* inference) {
  fer_dtype stash = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "stash_type", FER_FLOAT32, &stash));
  const fer_dtype scale = fer_input_dtype(inference, 1);
  if (!fer_dtype_in(stash, FER_FLOATS) || !fer_dtype_in(scale, FER_FLOATS)) {
    return fer_reject(inference, "the scale and stash_type must be floats, not %s and %s",
                      fer_dtype_name(scale), fer_dtype_name(stash));
  }
  fer_set_output_dtype(inference, 1, stash);
  fer_set_output_dtype(inference, 2, stash);
  return FER_OK;
}

static fer_status layer_norm_shape(const fer_inference* inference) {
  const fer_layer_norm norm = fer_layer_norm_of(inference->node);
  fer_shape shape = *fer_input_shape(inference, 0);
  if (norm.has_skip) {
    FER_TRY(fer_broadcast(inference, &shape, fer_input_shape(inference, 1), &shape));
  }
  int axis = 0;
  FER_TRY(fer_resolve_axis(inference->node, norm.axis, shape.rank, &axis));
  FER_TRY(fer_require_broadcast_to(inference, norm.scale_input, "the scale", &shape));
  FER_TRY(fer_require_broadcast_to(inference, norm.scale_input + 1, "the bias", &shape));
  fer_set_output_shape(inference, 0, &shape);
  for (; axis < shape.rank && !norm.has_skip; axis++) {
    shape.dims[axis] = 1;
  }
  fer_set_output_shape(inference, 1, &shape);
  fer_set_output_shape(inference, 2, &shape);
  return FER_OK;
}

static fer_edge* build_trailing_axes(fer_builder* builder, int64_t first) {
  if (first >= 0 || first < -FER_MAX_RANK) {
    return fer_build_axes_from(builder, fer_node_input(builder->anchor, 0), first, 0);
  }
  int64_t axes[FER_MAX_RANK];
  for (int64_t i = 0; i < -first; i++) {
    axes[i] = first + i;
  }
  return fer_build_integers(builder, axes, (size_t)-first);
}

static fer_status expand_layer_norm(fer_node* node) {
  const fer_layer_norm norm = fer_layer_norm_of(node);
  if (norm.axis < -FER_MAX_RANK || norm.axis >= FER_MAX_RANK) {
    return fer_node_fail(node, FER_INVALID_MODEL, "there is no axis %lld", (long long)norm.axis);
  }
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  if (norm.has_skip) {
    x = fer_build(&builder, "Add", x, fer_build_input_as(&builder, 1, dtype));
  }
  fer_edge* axes = build_trailing_axes(&builder, norm.axis);
  const fer_standardized steps = fer_build_standardized(&builder, x, dtype, axes, norm.centred);
  fer_edge* y = fer_build(&builder, "Mul", steps.result,
                          fer_build_input_as(&builder, norm.scale_input, dtype));
  if (fer_node_input(node, norm.scale_input + 1) != NULL) {
    y = fer_build(&builder, "Add", y, fer_build_input_as(&builder, norm.scale_input + 1, dtype));
  }
  const fer_dtype output = fer_edge_dtype(fer_node_input(node, norm.scale_input));
  const fer_dtype stash = (fer_dtype)fer_node_integer(node, "stash_type", FER_FLOAT32);
  fer_edge* results[3] = {fer_build_cast(&builder, y, output)};
  if (norm.has_skip) {
    results[1] = fer_build_cast(&builder, x, output);
  } else if (norm.centred) {
    results[1] = fer_build_cast(&builder, steps.mean, stash);
    results[2] =
        fer_build_cast(&builder, fer_build(&builder, "Reciprocal", steps.deviation), stash);
  }
  return fer_builder_replace_all(&builder, results, node->output_count);
}

/* Here epsilon is added after the square root. */
static fer_status expand_mean_variance(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  const fer_integers given = fer_node_integers(node, "axes");
  fer_edge* axes = fer_node_attribute(node, "axes") == NULL
                       ? fer_build_list(&builder, 0, 2, 3)
                       : fer_build_integers(&builder, given.items, given.count);
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  fer_edge* centred = fer_build(&builder, "Sub", x, fer_build(&builder, "ReduceMean", x, axes));
  fer_edge* variance =
      fer_build(&builder, "ReduceMean", fer_build(&builder, "Mul", centred, centred), axes);
  fer_edge* epsilon = fer_build_scalar(&builder, dtype, fer_node_float(node, "epsilon", 1e-9f));
  fer_edge* divisor = fer_build(&builder, "Add", fer_build(&builder, "Sqrt", variance), epsilon);
  return fer_builder_replace_narrowed(&builder, fer_build(&builder, "Div", centred, divisor));
}

#define LAYER_NORM(name) \
  .type = (name), .dtypes = FER_FLOATS, .shape = layer_norm_shape, .expand = expand_layer_norm

const fer_op fer_layer_norm_ops[] = {
    {LAYER_NORM("LayerNormalization"), .inputs = "T T T?", .outputs = "T tensor? tensor?",
     .attributes = "axis:int epsilon:float stash_type:int", .types = layer_norm_types},
    {LAYER_NORM("RMSNormalization"), .inputs = "T V", .outputs = "V",
     .attributes = "axis:int epsilon:float stash_type:int", .types = layer_norm_types},
    {LAYER_NORM("ferrule.AddLayerNorm"), .inputs = "T T T T?", .outputs = "T T?",
     .attributes = "epsilon:float rms:int"},
    {.type = "MeanVarianceNormalization",
     .inputs = "T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "axes:ints epsilon:float",
     .shape = fer_shape_like_input,
     .expand = expand_mean_variance},
    {0},
};
