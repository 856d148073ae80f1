/* A Conv, MatMul or Gemm whose data and constant weights both come from a DequantizeLinear becomes
 * an integer product that gives floats.
 *
 * Preconditions: the data has one scale, and the weights one or one for each output channel. No sum
 * can overflow. A convolution's groups are depthwise, or wide enough to fill vectors. */
#include "core/ops/compose.h"
#include "core/ops/quantised/integer.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/quantised.h"

enum {
  WEIGHTS = 1,
  BIAS = 2,
  DEEPEST = INT32_MAX / (UINT8_MAX * UINT8_MAX),
  FEWEST_GROUP_OUTPUTS = 16,
};

static bool is_product(const fer_node* node) {
  return fer_node_is(node, "Conv") || fer_node_is(node, "MatMul") || fer_node_is(node, "Gemm");
}

static const fer_node* source_of(const fer_node* product, int index) {
  return fer_joinable_producer(product, fer_node_input(product, index), "DequantizeLinear");
}

bool fer_gives_quantised_weights(const fer_node* node) {
  bool gives = fer_node_is(node, "DequantizeLinear") &&
               fer_dtype_in(fer_edge_dtype(fer_node_input(node, 0)), FER_BYTE_INTEGERS);
  for (const fer_use* use = node->outputs[0]->uses; gives && use != NULL; use = use->next) {
    gives = is_product(use->node) && use == &use->node->inputs[WEIGHTS] &&
            source_of(use->node, 0) != NULL;
  }
  return gives;
}

static bool has_weights_by_channel(const fer_node* source, int channel_axis) {
  const fer_tensor* weights = fer_node_constant(source, 0);
  const fer_tensor* scale = fer_node_constant(source, 1);
  if (weights == NULL || weights->count == 0 || weights->shape.rank < 2 ||
      !fer_dtype_in(weights->dtype, FER_BYTE_INTEGERS) || scale == NULL ||
      scale->dtype != FER_FLOAT32 || fer_node_integer(source, "block_size", 0) != 0) {
    return false;
  }
  const int64_t axis = fer_node_integer(source, "axis", 1);
  return weights->count / weights->shape.dims[channel_axis] <= DEEPEST &&
         (scale->count == 1 || axis == channel_axis || axis + weights->shape.rank == channel_axis);
}

static bool convolution_suits(const fer_node* node, const fer_shape* weights) {
  const int64_t groups = fer_node_integer(node, "group", 1);
  const bool is_depthwise = weights->dims[0] == groups && weights->dims[1] == 1;
  return groups == 1 || is_depthwise ||
         (groups > 0 && weights->dims[0] / groups >= FEWEST_GROUP_OUTPUTS);
}

static bool matrix_product_suits(const fer_node* node, const fer_shape* weights, int channel_axis) {
  const fer_edge* bias = fer_node_input(node, BIAS);
  const fer_shape by_column = FER_SHAPE(weights->dims[channel_axis]);
  return weights->rank == 2 && fer_node_integer(node, "transA", 0) == 0 &&
         fer_node_float(node, "alpha", 1) == 1 &&
         (bias == NULL || (fer_node_float(node, "beta", 1) == 1 &&
                           fer_shapes_equal(fer_edge_shape(bias), &by_column)));
}

static fer_status fuse(fer_node* node) {
  const bool is_conv = fer_node_is(node, "Conv");
  const bool is_transposed = fer_node_integer(node, "transB", 0) != 0;
  const int channel_axis = is_conv || is_transposed ? 0 : 1;
  const fer_node* data = source_of(node, 0);
  const fer_node* source = source_of(node, WEIGHTS);
  fer_uniform_scaling scaling;
  if (!fer_scales_uniformly(data, "DequantizeLinear", &scaling) || source == NULL ||
      !has_weights_by_channel(source, channel_axis)) {
    return FER_OK;
  }
  fer_edge* weights = fer_node_input(source, 0);
  if (is_conv ? !convolution_suits(node, fer_edge_shape(weights))
              : !matrix_product_suits(node, fer_edge_shape(weights), channel_axis)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  weights = is_transposed ? fer_compose_permute(&builder, weights, 1, 0) : weights;
  fer_edge* result = fer_build(&builder, is_conv ? "ferrule.IntegerConv" : "ferrule.IntegerMatMul",
                               fer_node_input(data, 0), weights, fer_node_input(data, 2),
                               fer_node_input(source, 2), fer_node_input(data, 1),
                               fer_node_input(source, 1), fer_node_input(node, BIAS));
  return fer_builder_replace_typed(
      &builder, fer_with_attributes(&builder, result, fer_conv_window_attributes));
}

fer_status fer_fuse_dequantised_operands(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (is_product(node)) {
      FER_TRY(fuse(node));
    }
  }
  return FER_OK;
}
