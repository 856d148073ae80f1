/* Normalisation, and layers with a weight for each channel. The channels are a blob's first axis.
 */
#include <inttypes.h>

#include "core/ops/ncnn/layer.h"

static fer_edge* input_with_channels(fer_layer* layer, int64_t channels) {
  if (fer_dims_conflict(fer_layer_shape(layer, 0)->dims[0], channels)) {
    return fer_layer_misfit(layer, 0, "its weights are for %" PRId64 " channels", channels);
  }
  return fer_layer_input(layer, 0);
}

static fer_edge* along_channels(fer_layer* layer, fer_edge* vector) {
  return fer_layer_add_axes(layer, vector, 1, fer_layer_shape(layer, 0)->rank - 1);
}

static void list_vectors(fer_layer* layer, int size_id, int count) {
  for (int index = 0; index < count; index++) {
    fer_layer_list_plain(layer, fer_layer_positive(layer, size_id, 0));
  }
}

static void list_one_vector(fer_layer* layer) { list_vectors(layer, 0, 1); }

static int64_t vector_size(const fer_layer* layer) { return layer->weights[0].shape.dims[0]; }

static void list_batch_norm_weights(fer_layer* layer) { list_vectors(layer, 0, 4); }

static fer_edge* lower_batch_norm(fer_layer* layer) {
  enum { SLOPE, MEAN, VARIANCE, BIAS };
  fer_builder* builder = &layer->builder;
  fer_edge* variance = fer_build(builder, "Add", fer_layer_weight(layer, VARIANCE),
                                 fer_layer_scalar(layer, fer_layer_real(layer, 1, 0)));
  fer_edge* is_zero = fer_build(builder, "Equal", variance, fer_layer_scalar(layer, 0));
  variance = fer_build(builder, "Where", is_zero, fer_layer_scalar(layer, FER_NCNN_LEAST_VARIANCE),
                       variance);
  fer_edge* result =
      fer_build(builder, "BatchNormalization", input_with_channels(layer, vector_size(layer)),
                fer_layer_weight(layer, SLOPE), fer_layer_weight(layer, BIAS),
                fer_layer_weight(layer, MEAN), variance);
  return fer_with_float(builder, result, "epsilon", 0);
}

static fer_edge* by_channel(fer_layer* layer, const char* type, fer_edge* x, int position) {
  return fer_build(&layer->builder, type, x,
                   along_channels(layer, fer_layer_weight(layer, position)));
}

static void list_scale_weights(fer_layer* layer) {
  if (fer_layer_integer(layer, 0, 0) != FER_NCNN_AUTOMATIC) {
    list_vectors(layer, 0, 1 + fer_layer_flag(layer, 1));
  }
}

static fer_edge* lower_scale(fer_layer* layer) {
  if ((layer->weight_count == 0) != (layer->input_count == 2)) {
    return fer_layer_reject(layer, "takes one blob, or two blobs and `0=-233`");
  }
  if (layer->weight_count == 0) {
    const fer_dim channels = fer_layer_count(layer, 1, 0);
    fer_edge* scales = fer_layer_reshape(layer, fer_node_input(layer->node, 1), -1);
    return fer_build(&layer->builder, "Mul", input_with_channels(layer, channels),
                     along_channels(layer, scales));
  }
  fer_edge* scaled = by_channel(layer, "Mul", input_with_channels(layer, vector_size(layer)), 0);
  return layer->weight_count > 1 ? by_channel(layer, "Add", scaled, 1) : scaled;
}

static fer_edge* lower_bias(fer_layer* layer) {
  return by_channel(layer, "Add", input_with_channels(layer, vector_size(layer)), 0);
}

static fer_edge* lower_prelu(fer_layer* layer) {
  const int64_t slopes = vector_size(layer);
  fer_edge* x = slopes > 1 ? input_with_channels(layer, slopes) : fer_layer_input(layer, 0);
  return by_channel(layer, "PRelu", x, 0);
}

/* ---- Norms with the parameters size, epsilon and "has weights", from the id in `detail` on ----
 */

typedef struct norm {
  int size_id;
  int weight_count;
} norm;

static const norm* norm_of(const fer_layer* layer) { return layer->kind->detail; }

static void list_norm_weights(fer_layer* layer) {
  if (fer_layer_integer(layer, norm_of(layer)->size_id + 2, 1) != 0) {
    list_vectors(layer, norm_of(layer)->size_id, norm_of(layer)->weight_count);
  }
}

static float epsilon_of(fer_layer* layer) {
  return fer_layer_real(layer, norm_of(layer)->size_id + 1, 0.001f);
}

/* The scales or the biases, in the given shape; ones or zeros for a layer that has none. */
static fer_edge* norm_weight(fer_layer* layer, int position, fer_edge* shape) {
  fer_builder* builder = &layer->builder;
  return position < layer->weight_count
             ? fer_build(builder, "Reshape", fer_layer_weight(layer, position), shape)
             : fer_build(builder, "Expand", fer_layer_scalar(layer, position == 0 ? 1 : 0), shape);
}

/* The first of the last axes that have as many values as the layer's size. One that is not known is
 * taken to complete them. The channels are never among them. */
static int first_normalised_axis(fer_layer* layer) {
  const int rank = fer_layer_shape(layer, 0)->rank;
  const int64_t size = fer_layer_integer(layer, 0, 0);
  const int outermost = rank > 1 ? 1 : 0;
  for (int axis = rank - 1; axis >= outermost; axis--) {
    if (!fer_dims_conflict(fer_layer_count(layer, 0, axis), size)) {
      return axis;
    }
  }
  if (layer->weight_count > 0) {
    fer_layer_misfit(layer, 0, "normalises %" PRId64 " values at a time", size);
  }
  return outermost;
}

/* As [1, groups, values], if only a run can tell how many axes the layer's size takes up. */
static fer_edge* normalise_rows(fer_layer* layer,
                                fer_edge* (*normalise)(fer_layer*, fer_edge*, fer_edge*)) {
  fer_builder* builder = &layer->builder;
  const int rank = fer_layer_shape(layer, 0)->rank;
  const int axis = first_normalised_axis(layer);
  const int64_t size = fer_layer_integer(layer, 0, 0);
  fer_edge* x = fer_layer_input(layer, 0);
  if (axis == rank - 1 && (rank <= 2 || fer_layer_count(layer, 0, axis) == size)) {
    return normalise(
        layer, x,
        layer->weight_count > 0 ? fer_build_list(builder, size) : fer_layer_size(layer, 0, axis));
  }
  const fer_dim count = fer_layer_count(layer, 0, axis);
  const int64_t width = fer_dim_is_known(count) ? count : fer_layer_positive(layer, 0, 0);
  fer_edge* rows =
      normalise(layer, fer_layer_reshape(layer, x, 1, -1, width), fer_build_list(builder, width));
  return fer_build(builder, "Reshape", rows, fer_build(builder, "Shape", x));
}

static fer_edge* layer_norm(fer_layer* layer, fer_edge* rows, fer_edge* width) {
  fer_edge* result = fer_build(&layer->builder, "LayerNormalization", rows,
                               norm_weight(layer, 0, width), norm_weight(layer, 1, width));
  return fer_with_float(&layer->builder, result, "epsilon", epsilon_of(layer));
}

static fer_edge* root_mean_square_norm(fer_layer* layer, fer_edge* rows, fer_edge* width) {
  fer_builder* builder = &layer->builder;
  fer_edge* squares = fer_build(builder, "Pow", rows, fer_layer_scalar(layer, 2));
  fer_edge* mean = fer_build(builder, "ReduceMean", squares, fer_build_list(builder, -1));
  fer_edge* root = fer_build(
      builder, "Sqrt", fer_build(builder, "Add", mean, fer_layer_scalar(layer, epsilon_of(layer))));
  return fer_build(builder, "Mul", fer_build(builder, "Div", rows, root),
                   norm_weight(layer, 0, width));
}

static fer_edge* lower_layer_norm(fer_layer* layer) { return normalise_rows(layer, layer_norm); }

static fer_edge* lower_rms_norm(fer_layer* layer) {
  return normalise_rows(layer, root_mean_square_norm);
}

static fer_edge* normalise_channels(fer_layer* layer, const char* type) {
  fer_builder* builder = &layer->builder;
  const bool has_weights = layer->weight_count > 0;
  fer_edge* x =
      has_weights ? input_with_channels(layer, vector_size(layer)) : fer_layer_input(layer, 0);
  fer_edge* channels =
      has_weights ? fer_build_list(builder, vector_size(layer)) : fer_layer_size(layer, 0, 0);
  fer_edge* result =
      fer_build(builder, type, x, norm_weight(layer, 0, channels), norm_weight(layer, 1, channels));
  return fer_with_float(builder, result, "epsilon", epsilon_of(layer));
}

static fer_edge* lower_instance_norm(fer_layer* layer) {
  if (fer_layer_shape(layer, 0)->rank < 3) {
    return fer_layer_misfit(layer, 0, "takes 3 or 4 axes");
  }
  return normalise_channels(layer, "InstanceNormalization");
}

static fer_edge* lower_group_norm(fer_layer* layer) {
  return fer_with_integer(&layer->builder, normalise_channels(layer, "GroupNormalization"),
                          "num_groups", fer_layer_positive(layer, 0, 1));
}

/* ---- Others ---- */

/* An even window reaches further back than ahead, unlike that of ONNX's LRN. */
static fer_edge* local_mean(fer_layer* layer, fer_edge* image, int64_t height, int64_t width) {
  fer_builder* builder = &layer->builder;
  fer_edge* mean = fer_build(builder, "AveragePool", image);
  const int64_t pads[] = {height / 2, width / 2, (height - 1) / 2, (width - 1) / 2};
  fer_set_integers(builder, fer_built(mean), "kernel_shape", (int64_t[]){height, width}, 2);
  fer_set_integers(builder, fer_built(mean), "pads", pads, FER_COUNT_OF(pads));
  return fer_with_integer(builder, mean, "count_include_pad", 1);
}

/* With the rows. */
static fer_edge* swap_channels(fer_layer* layer, fer_edge* image) {
  return fer_compose_permute(&layer->builder, image, 0, 2, 1, 3);
}

static fer_edge* lower_local_norm(fer_layer* layer) {
  enum { WITHIN_CHANNEL = 0, SIZE = 1, ALPHA = 2, BETA = 3, BIAS = 4 };
  fer_builder* builder = &layer->builder;
  fer_edge* x = fer_layer_image(layer, 2);
  const int64_t size = fer_layer_positive(layer, SIZE, 5);
  const float alpha = fer_layer_real(layer, ALPHA, 1);
  const float beta = fer_layer_real(layer, BETA, 0.75f);
  const float bias = fer_layer_real(layer, BIAS, 1);
  const bool within = fer_layer_flag(layer, WITHIN_CHANNEL);
  if (!within && size % 2 == 1) {
    fer_edge* result = fer_with_integer(builder, fer_build(builder, "LRN", x), "size", size);
    fer_with_float(builder, result, "alpha", alpha);
    return fer_with_float(builder, fer_with_float(builder, result, "beta", beta), "bias", bias);
  }
  fer_edge* squares = fer_build(builder, "Mul", x, x);
  fer_edge* mean =
      within ? local_mean(layer, squares, size, size)
             : swap_channels(layer, local_mean(layer, swap_channels(layer, squares), size, 1));
  fer_edge* scaled = fer_build(builder, "Mul", mean, fer_layer_scalar(layer, alpha));
  fer_edge* base = fer_build(builder, "Add", scaled, fer_layer_scalar(layer, bias));
  return fer_build(builder, "Mul", x,
                   fer_build(builder, "Pow", base, fer_layer_scalar(layer, -beta)));
}

static fer_edge* lower_softmax(fer_layer* layer) {
  enum { AXIS = 0, IS_CURRENT = 1 };
  const int64_t given = fer_layer_integer(layer, AXIS, 0);
  if (given != 0 && !fer_layer_flag(layer, IS_CURRENT)) {
    return fer_layer_reject(layer,
                            "it has an axis but no `1=1`, so it is from a converter that "
                            "counted axes differently; convert the model again");
  }
  const int axis = fer_layer_axis(layer, given, fer_layer_shape(layer, 0)->rank);
  fer_edge* result = fer_build(&layer->builder, "Softmax", fer_layer_input(layer, 0));
  return fer_with_integer(&layer->builder, result, "axis", axis + 1);
}

#define NORM(name, function, size_id, weight_count)                             \
  FER_UNARY_LAYER(name, .lower = (function), .list_weights = list_norm_weights, \
                  .keeps_shape = true, .detail = &(const norm){(size_id), (weight_count)})

const fer_op fer_ncnn_norm_ops[] = {
    FER_UNARY_LAYER("BatchNorm", .lower = lower_batch_norm, .list_weights = list_batch_norm_weights,
                    .keeps_shape = true),
    FER_LAYER("Scale", 1, 2, 1, .lower = lower_scale, .list_weights = list_scale_weights,
              .keeps_rank = true),
    FER_UNARY_LAYER("Bias", .lower = lower_bias, .list_weights = list_one_vector,
                    .keeps_shape = true),
    FER_UNARY_LAYER("PReLU", .lower = lower_prelu, .list_weights = list_one_vector,
                    .keeps_shape = true),
    NORM("LayerNorm", lower_layer_norm, 0, 2),
    NORM("RMSNorm", lower_rms_norm, 0, 1),
    NORM("InstanceNorm", lower_instance_norm, 0, 2),
    NORM("GroupNorm", lower_group_norm, 1, 2),
    FER_UNARY_LAYER("LRN", .lower = lower_local_norm, .usual_rank = 3),
    FER_UNARY_LAYER("Softmax", .lower = lower_softmax, .keeps_shape = true),
    {0},
};
