/* The normalisations of [batch, channels, ...] tensors. */
#include "core/ops/families.h"
#include "core/ops/math/composite.h"
#include "core/ops/math/normalize.h"

fer_status fer_group_norm_of(const fer_node* node, fer_group_norm* out_norm) {
  *out_norm = (fer_group_norm){.epsilon = fer_norm_epsilon(node)};
  if (fer_node_is(node, "InstanceNormalization")) {
    return FER_OK;
  }
  out_norm->groups = fer_node_integer(node, "num_groups", 0);
  if (out_norm->groups < 1 || out_norm->groups > FER_MAX_ELEMENTS) {
    return fer_node_fail(node, FER_INVALID_MODEL, "there cannot be %lld groups",
                         (long long)out_norm->groups);
  }
  if (fer_node_is(node, "GroupNormalization")) {
    return FER_OK;
  }
  out_norm->channels_last = fer_node_integer(node, "channels_last", 0) != 0;
  return fer_node_fused_activation(node, &out_norm->activation);
}

static fer_status require_channels(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  if (input->rank < 2) {
    return fer_reject(inference, "the input needs a batch and a channel axis, but is %s",
                      fer_shape_text(input).chars);
  }
  return fer_shape_like_input(inference);
}

static fer_status group_norm_types(const fer_inference* inference) {
  fer_group_norm norm;
  return fer_group_norm_of(inference->node, &norm);
}

static fer_status group_norm_shape(const fer_inference* inference) {
  fer_group_norm norm;
  FER_TRY(fer_group_norm_of(inference->node, &norm));
  FER_TRY(require_channels(inference));
  const fer_shape* input = fer_input_shape(inference, 0);
  const fer_dim channels = input->dims[norm.channels_last ? input->rank - 1 : 1];
  if (norm.groups != 0 && fer_dim_is_known(channels) && channels % norm.groups != 0) {
    return fer_reject(inference, "%lld channels do not divide into %lld groups",
                      (long long)channels, (long long)norm.groups);
  }
  FER_TRY(fer_require_shape(inference, 1, "the scale", &FER_SHAPE(channels)));
  return fer_require_shape(inference, 2, "the bias", &FER_SHAPE(channels));
}

static fer_edge* build_joined(fer_builder* builder, fer_edge* first, fer_edge* second) {
  fer_edge* joined = fer_build(builder, "Concat", first, second);
  fer_set_integer(builder, fer_built(joined), "axis", 0);
  return joined;
}

/* Before opset 21, the scale and the bias have a value for each group. */
static fer_status upgrade_group_norm(fer_node* node) {
  fer_edge* input = fer_node_input(node, 0);
  const int64_t groups = fer_node_integer(node, "num_groups", 0);
  if (node->opset >= 21 || input == NULL || groups < 1) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* channels = fer_build(&builder, "Shape", input);
  fer_set_integer(&builder, fer_built(channels), "start", 1);
  fer_set_integer(&builder, fer_built(channels), "end", 2);
  fer_edge* repeats = fer_build(&builder, "Div", channels, fer_build_list(&builder, groups));
  for (int i = 1; i <= 2 && fer_node_input(node, i) != NULL; i++) {
    fer_edge* column = fer_build(&builder, "Reshape", fer_node_input(node, i),
                                 fer_build_list(&builder, groups, 1));
    fer_edge* repeated = fer_build(&builder, "Expand", column, repeats);
    fer_set_input(&builder, node, i,
                  fer_build(&builder, "Reshape", repeated, fer_build_list(&builder, -1)));
  }
  return builder.status;
}

/* An input of the anchor with a value for each channel, shaped to broadcast along axis 1. */
static fer_edge* build_per_channel(fer_builder* builder, int index, fer_dtype dtype) {
  fer_edge* x = fer_node_input(builder->anchor, 0);
  fer_edge* values = fer_build_input_as(builder, index, dtype);
  const int rank = fer_edge_shape(x)->rank;
  if (rank != FER_RANK_UNKNOWN && rank <= 2) {
    return values;
  }
  return fer_build(builder, "Unsqueeze", values, fer_build_axes_from(builder, x, 1, 1));
}

static fer_edge* build_channel_affine(fer_builder* builder, fer_edge* x, fer_dtype dtype) {
  fer_edge* scaled = fer_build(builder, "Mul", x, build_per_channel(builder, 1, dtype));
  return fer_build(builder, "Add", scaled, build_per_channel(builder, 2, dtype));
}

static fer_edge* build_standardized_groups(fer_builder* builder, const fer_group_norm* norm,
                                           fer_dtype dtype) {
  fer_edge* input = fer_node_input(builder->anchor, 0);
  fer_edge* x = fer_build_input_as(builder, 0, dtype);
  if (norm->groups == 0) {
    fer_edge* axes = fer_build_axes_from(builder, input, 2, 0);
    return fer_build_standardized(builder, x, dtype, axes, true).result;
  }
  fer_edge* shape = fer_build_list(builder, 0, norm->groups, -1);
  fer_edge* axes = fer_build_list(builder, 2);
  if (norm->channels_last) {
    fer_edge* channels = fer_build(builder, "Shape", fer_node_input(builder->anchor, 1));
    fer_edge* width = fer_build(builder, "Div", channels, fer_build_list(builder, norm->groups));
    shape = build_joined(builder, fer_build_list(builder, 0, -1, norm->groups), width);
    axes = fer_build_list(builder, 1, 3);
  }
  fer_edge* grouped = fer_build(builder, "Reshape", x, shape);
  fer_edge* result = fer_build_standardized(builder, grouped, dtype, axes, true).result;
  return fer_build_reshape_like(builder, result, input);
}

static fer_status expand_group_norm(fer_node* node) {
  fer_group_norm norm;
  FER_TRY(fer_group_norm_of(node, &norm));
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* y = build_standardized_groups(&builder, &norm, dtype);
  if (norm.channels_last) {
    y = fer_build(&builder, "Mul", y, fer_build_input_as(&builder, 1, dtype));
    y = fer_build(&builder, "Add", y, fer_build_input_as(&builder, 2, dtype));
  } else {
    y = build_channel_affine(&builder, y, dtype);
  }
  y = fer_build_activation(&builder, &norm.activation, y, dtype);
  return fer_builder_replace_narrowed(&builder, y);
}

static bool gives_statistics(const fer_node* node) {
  for (int i = 1; i < node->output_count; i++) {
    if (node->outputs[i] != NULL) {
      return true;
    }
  }
  return false;
}

/* With `spatial` off, each position of each channel has parameters of its own. */
static fer_status flatten_positions(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* original[5];
  fer_edge* flat[5];
  for (int i = 0; i < 5; i++) {
    original[i] = fer_node_input(node, i);
    if (original[i] == NULL) {
      return FER_OK;
    }
    flat[i] = i == 0 ? fer_build_flatten(&builder, original[i], 1)
                     : fer_build(&builder, "Reshape", original[i], fer_build_list(&builder, -1));
  }
  const int count = gives_statistics(node) ? 5 : 1;
  fer_node* norm = fer_build_node(&builder, "BatchNormalization", flat, 5, count);
  fer_copy_attributes(&builder, norm, node);
  FER_TRY(builder.status);
  fer_edge* results[5];
  for (int i = 0; i < count; i++) {
    results[i] = fer_build_reshape_like(&builder, norm->outputs[i], original[i]);
  }
  return fer_builder_replace_all(&builder, results, count);
}

/* Before opset 14, a node is training if it gives statistics. */
static fer_status upgrade_batch_norm(fer_node* node) {
  if (node->opset >= 14) {
    return FER_OK;
  }
  const bool spatial = node->opset >= 9 || fer_node_integer(node, "spatial", 1) != 0;
  fer_node_remove_attribute(node, "spatial");
  fer_node_remove_attribute(node, "is_test");
  fer_builder builder = fer_builder_before(node);
  if (gives_statistics(node)) {
    fer_set_integer(&builder, node, "training_mode", 1);
  }
  FER_TRY(builder.status);
  return spatial ? FER_OK : flatten_positions(node);
}

static fer_status batch_norm_types(const fer_inference* inference) {
  for (int i = 1; i < 5; i++) {
    if (!fer_dtype_in(fer_input_dtype(inference, i), FER_FLOATS)) {
      return fer_reject(inference, "input %d must be a float, not %s", i,
                        fer_dtype_name(fer_input_dtype(inference, i)));
    }
  }
  const fer_node* node = inference->node;
  if (gives_statistics(node) && fer_node_integer(node, "training_mode", 0) == 0) {
    return fer_reject(inference, "it has statistics to give only with training_mode set");
  }
  return FER_OK;
}

static fer_status batch_norm_shape(const fer_inference* inference) {
  static const char* const names[] = {"the scale", "the bias", "the mean", "the variance"};
  const fer_shape* input = fer_input_shape(inference, 0);
  if (input->rank == 0) {
    return fer_reject(inference, "the input needs a batch axis, but is a scalar");
  }
  const fer_shape channels = FER_SHAPE(input->rank == 1 ? 1 : input->dims[1]);
  for (int i = 1; i < 5; i++) {
    FER_TRY(fer_require_shape(inference, i, names[i - 1], &channels));
    fer_set_output_shape(inference, i, &channels);
  }
  return fer_shape_like_input(inference);
}

/* Sets the running statistic of input `index`, and two outputs later the batch's own. */
static void build_statistics(fer_builder* builder, int index, fer_edge* batch, fer_dtype dtype,
                             fer_edge** results) {
  const fer_dtype stored = fer_edge_dtype(fer_node_input(builder->anchor, index));
  const double momentum = fer_node_float(builder->anchor, "momentum", 0.9f);
  fer_edge* flat = fer_build(builder, "Reshape", batch, fer_build_list(builder, -1));
  fer_edge* old = fer_build(builder, "Mul", fer_build_input_as(builder, index, dtype),
                            fer_build_scalar(builder, dtype, momentum));
  fer_edge* change =
      fer_build(builder, "Mul", flat, fer_build_scalar(builder, dtype, 1 - momentum));
  results[index - 2] = fer_build_cast(builder, fer_build(builder, "Add", old, change), stored);
  results[index] = fer_build_cast(builder, flat, stored);
}

static fer_status expand_batch_norm(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* input = fer_node_input(node, 0);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(input));
  fer_edge* x = fer_build_input_as(&builder, 0, dtype);
  fer_edge* results[5] = {0};
  if (fer_node_integer(node, "training_mode", 0) != 0) {
    fer_edge* spatial = fer_build_axes_from(&builder, input, 2, 0);
    fer_edge* axes = build_joined(&builder, fer_build_list(&builder, 0), spatial);
    const fer_standardized steps = fer_build_standardized(&builder, x, dtype, axes, true);
    build_statistics(&builder, 3, steps.mean, dtype, results);
    build_statistics(&builder, 4, steps.variance, dtype, results);
    x = steps.result;
  } else {
    fer_edge* epsilon = fer_build_scalar(&builder, dtype, fer_norm_epsilon(node));
    fer_edge* variance = fer_build(&builder, "Add", build_per_channel(&builder, 4, dtype), epsilon);
    x = fer_build(&builder, "Sub", x, build_per_channel(&builder, 3, dtype));
    x = fer_build(&builder, "Div", x, fer_build(&builder, "Sqrt", variance));
  }
  fer_edge* y = build_channel_affine(&builder, x, dtype);
  results[0] = fer_build_cast(&builder, y, fer_edge_dtype(input));
  return fer_builder_replace_all(&builder, results, node->output_count);
}

static fer_status check_window(const fer_inference* inference) {
  const int64_t size = fer_node_integer(inference->node, "size", 0);
  if (size < 1) {
    return fer_reject(inference, "size must be positive, not %lld", (long long)size);
  }
  return FER_OK;
}

#define GROUP_NORM(name)                                                   \
  .type = (name), .inputs = "T T T", .outputs = "T", .dtypes = FER_FLOATS, \
  .types = group_norm_types, .shape = group_norm_shape, .expand = expand_group_norm

const fer_op fer_channel_norm_ops[] = {
    {GROUP_NORM("InstanceNormalization"), .attributes = "epsilon:float"},
    {GROUP_NORM("GroupNormalization"), .attributes = "num_groups:int! epsilon:float stash_type:int",
     .upgrade = upgrade_group_norm},
    {GROUP_NORM("ferrule.GroupNorm"),
     .attributes = "num_groups:int! epsilon:float channels_last:int " FER_ACTIVATION_ATTRIBUTES},
    {.type = "BatchNormalization",
     .inputs = "T U U V V",
     .outputs = "T V? V? V? V?",
     .dtypes = FER_FLOATS,
     .attributes = "epsilon:float momentum:float training_mode:int",
     .upgrade = upgrade_batch_norm,
     .types = batch_norm_types,
     .shape = batch_norm_shape,
     .expand = expand_batch_norm},
    {.type = "LRN",
     .inputs = "T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "alpha:float beta:float bias:float size:int!",
     .types = check_window,
     .shape = require_channels},
    {0},
};
