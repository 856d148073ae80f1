/* Two rewrites that end at a QuantizeLinear:
 *
 *   two DequantizeLinear -> Add -> [Relu or Clip] -> QuantizeLinear, on one shape and dtype
 *   DequantizeLinear -> a maximum pool -> QuantizeLinear, with one scale and zero point
 *
 * Only the results of the DequantizeLinear nodes may have other readers. */
#include "core/ops/activation.h"
#include "core/ops/quantised/bytes.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/quantised.h"

/* The producer of the first input of `node`, if that has no other reader. */
static fer_node* step_back(const fer_node* node) {
  fer_node* producer = fer_node_input(node, 0)->producer;
  return producer != NULL && fer_joinable_reader(producer) == node ? producer : NULL;
}

/* The bytes that an input of `node` is dequantised from, or NULL. */
static fer_edge* bytes_of(const fer_node* node, int index, fer_uniform_scaling* out_scaling) {
  const fer_node* source =
      fer_joinable_producer(node, fer_node_input(node, index), "DequantizeLinear");
  return fer_scales_uniformly(source, "DequantizeLinear", out_scaling) ? fer_node_input(source, 0)
                                                                       : NULL;
}

static fer_status add_bytes(fer_node* quantise, const fer_uniform_scaling* sum) {
  fer_node* node = step_back(quantise);
  fer_activation activation = {0};
  if (fer_activation_of_node(node, &activation) && fer_is_clamp(&activation)) {
    node = step_back(node);
  }
  if (!fer_node_is(node, "Add")) {
    return FER_OK;
  }
  fer_uniform_scaling first;
  fer_uniform_scaling second;
  fer_edge* a = bytes_of(node, 0, &first);
  fer_edge* b = bytes_of(node, 1, &second);
  if (a == NULL || b == NULL || first.dtype != sum->dtype || second.dtype != sum->dtype ||
      !fer_shapes_equal(fer_edge_shape(a), fer_edge_shape(b))) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(quantise);
  fer_edge* result = fer_build(&builder, "ferrule.QuantisedAdd", a, b);
  FER_TRY(builder.status);
  fer_node* fused = fer_built(result);
  fused->name = node->name;
  fer_set_floats(&builder, fused, "scales", (float[]){first.scale, second.scale, sum->scale},
                 FER_QUANTISED_ADD_PARAMETERS);
  fer_set_floats(&builder, fused, "zeros", (float[]){first.zero, second.zero, sum->zero},
                 FER_QUANTISED_ADD_PARAMETERS);
  if (activation.kind != FER_ACTIVATION_NONE) {
    fer_set_fused_activation(&builder, fused, &activation);
  }
  return fer_builder_replace_typed(&builder, result);
}

static bool is_maximum_pool(const fer_node* node) {
  return fer_node_is(node, "ferrule.Pooling") &&
         fer_text_equal(fer_node_string(node, "mode", ""), "max");
}

static fer_status pool_bytes(fer_node* quantise, const fer_uniform_scaling* after) {
  const fer_node* pool = step_back(quantise);
  fer_uniform_scaling before;
  fer_edge* bytes = bytes_of(pool, 0, &before);
  if (bytes == NULL || before.dtype != after->dtype || before.scale != after->scale ||
      before.zero != after->zero) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(quantise);
  fer_edge* result = fer_build(&builder, "ferrule.Pooling", bytes);
  FER_TRY(builder.status);
  fer_built(result)->name = pool->name;
  fer_copy_attributes(&builder, fer_built(result), pool);
  return fer_builder_replace_typed(&builder, result);
}

fer_status fer_keep_bytes(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_uniform_scaling scaling;
    if (fer_scales_uniformly(node, "QuantizeLinear", &scaling)) {
      FER_TRY(is_maximum_pool(step_back(node)) ? pool_bytes(node, &scaling)
                                               : add_bytes(node, &scaling));
    }
  }
  return FER_OK;
}
