/* Joins a depthwise convolution and the pointwise one that alone reads it. The product computes the
 * depthwise results anew for each tile of its columns, so it must have few. With many
 * channels, two dispatches fill the device better. */
#include "backends/gpu/fusions.h"
#include "core/ops/chain.h"
#include "core/passes/layout.h"
#include "core/runtime/kernel_choice.h"

enum { WEIGHTS = 1, RESIDUAL = 3, MOST_CHANNELS = 64 };

static bool is_stage(const fer_node* node, fer_stage_kind kind) {
  const fer_tensor* weights =
      fer_node_is(node, "ferrule.Convolution") ? fer_node_constant(node, WEIGHTS) : NULL;
  fer_stage stage;
  return weights != NULL &&
         fer_stage_of(node, &node->graph->module->symbols, fer_edge_shape(fer_node_input(node, 0)),
                      &weights->shape, &stage) == FER_OK &&
         stage.kind == kind && weights->shape.dims[0] <= MOST_CHANNELS;
}

/* Changes nothing unless the GPU and the host both have a kernel for the chain. */
static fer_status fuse(const fer_compiler* compiler, fer_node* depthwise, fer_node* pointwise) {
  fer_builder builder = fer_builder_before(pointwise);
  fer_edge* result = fer_build(&builder, "ferrule.ConvolutionChain", fer_node_input(depthwise, 0),
                               NULL, NULL, fer_node_input(pointwise, RESIDUAL));
  fer_append_stage(&builder, fer_built(result), depthwise);
  fer_append_stage(&builder, fer_built(result), pointwise);
  FER_TRY(builder.status);
  result->fact.type = pointwise->outputs[0]->fact.type;
  if (fer_kernel_for(result->producer) == NULL ||
      !compiler->has_kernel(compiler->context, result->producer)) {
    fer_node_remove(result->producer);
    return FER_OK;
  }
  FER_TRY(fer_builder_replace(&builder, result));
  fer_node_remove(depthwise);
  return FER_OK;
}

fer_status fer_gpu_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (!fer_is_on_gpu(node) || !fer_node_is(node, "ferrule.Convolution")) {
      continue;
    }
    FER_TRY(fer_read_planes(node));
    fer_node* before = fer_node_input(node, 0)->producer;
    if (is_stage(node, FER_STAGE_POINTWISE) && is_stage(before, FER_STAGE_DEPTHWISE) &&
        fer_joinable_reader(before) == node && fer_node_input(before, RESIDUAL) == NULL) {
      FER_TRY(fuse(compiler, before, node));
    }
  }
  return FER_OK;
}
