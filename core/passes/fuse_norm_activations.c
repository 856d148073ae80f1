/* Turns each float32 GroupNormalization into ferrule.GroupNorm, which has a channels-last form too.
 * It takes in an activation that is the norm's only reader; so does an InstanceNormalization with a
 * known number of channels. */
#include "core/ops/math/normalize.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"

static fer_status fuse(fer_node* norm) {
  fer_edge* x = fer_node_input(norm, 0);
  fer_node* reader = fer_joinable_reader(norm);
  fer_activation activation = {0};
  const bool activates = fer_activation_of_node(reader, &activation);
  const bool has_groups = fer_node_is(norm, "GroupNormalization");
  const fer_shape* scale = fer_edge_shape(fer_node_input(norm, 1));
  const fer_dim channels = scale->rank == 1 ? scale->dims[0] : FER_DIM_UNKNOWN;
  if (fer_edge_dtype(x) != FER_FLOAT32 || !(has_groups || (activates && channels > 0))) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(activates ? reader : norm);
  fer_edge* result =
      fer_build(&builder, "ferrule.GroupNorm", x, fer_node_input(norm, 1), fer_node_input(norm, 2));
  fer_node* fused = fer_built(result);
  fer_set_integer(&builder, fused, "num_groups",
                  has_groups ? fer_node_integer(norm, "num_groups", 0) : channels);
  fer_set_float(&builder, fused, "epsilon", fer_norm_epsilon(norm));
  fer_set_fused_activation(&builder, fused, &activation);
  return fer_builder_replace_typed(&builder, result);
}

fer_status fer_fuse_norm_activations(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "GroupNormalization") || fer_node_is(node, "InstanceNormalization")) {
      FER_TRY(fuse(node));
    }
  }
  return FER_OK;
}
