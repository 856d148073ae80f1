/* Joins an Add and the layer or RMS norm of its sum into ferrule.AddLayerNorm, which reads each row
 * once. The norm must be over the last axis in float32, have constant parameters, and give no
 * statistics. Other readers of the sum get it from the fused node. */
#include "core/ops/math/normalize.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"

static bool is_fusable(const fer_node* norm) {
  const fer_edge* bias = fer_node_input(norm, 2);
  const fer_edge* sum = fer_node_input(norm, 0);
  const int64_t axis = fer_layer_norm_of(norm).axis;
  const int rank = fer_edge_shape(sum)->rank;
  return (axis == -1 || (rank > 0 && axis == rank - 1)) && fer_edge_dtype(sum) == FER_FLOAT32 &&
         fer_edge_dtype(norm->outputs[0]) == FER_FLOAT32 && fer_node_constant(norm, 1) != NULL &&
         (bias == NULL || bias->constant != NULL) && fer_node_output(norm, 1) == NULL &&
         fer_node_output(norm, 2) == NULL;
}

static fer_status fuse(fer_node* add, fer_node* norm) {
  const fer_layer_norm about = fer_layer_norm_of(norm);
  fer_edge* inputs[] = {fer_node_input(add, 0), fer_node_input(add, 1), fer_node_input(norm, 1),
                        fer_node_input(norm, 2)};
  const bool gives_sum = add->outputs[0]->use_count > 1;
  fer_builder builder = fer_builder_before(add);
  fer_node* fused = fer_build_node(&builder, "ferrule.AddLayerNorm", inputs, 4, gives_sum ? 2 : 1);
  fer_set_float(&builder, fused, "epsilon", about.epsilon);
  fer_set_integer(&builder, fused, "rms", !about.centred);
  FER_TRY(builder.status);
  fused->name = norm->name;
  fer_builder at_norm = fer_builder_before(norm);
  FER_TRY(fer_builder_replace(&at_norm, fused->outputs[0]));
  return gives_sum ? fer_builder_replace(&builder, fused->outputs[1]) : FER_OK;
}

fer_status fer_fuse_norm_skips(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (!fer_node_is(node, "LayerNormalization") && !fer_node_is(node, "RMSNormalization")) {
      continue;
    }
    fer_node* add = fer_joinable_producer(node, fer_node_input(node, 0), "Add");
    if (add != NULL && is_fusable(node)) {
      FER_TRY(fuse(add, node));
    }
  }
  return FER_OK;
}
