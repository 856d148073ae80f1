/* The integer kernels read unsigned data in place, and must copy signed data. So a QuantizeLinear
 * to int8 that only DequantizeLinear nodes read becomes one to uint8, with all their zero points
 * moved up by 128. */
#include "core/graph/builder.h"
#include "core/passes/quantised.h"

enum { ZERO_POINT = 2, SHIFT = 128 };

/* Each reader must have a zero point, since adding an input would move its uses. */
static bool is_only_dequantised(const fer_edge* edge) {
  fer_uniform_scaling scaling;
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    if (!fer_scales_uniformly(use->node, "DequantizeLinear", &scaling) ||
        fer_node_input(use->node, ZERO_POINT) == NULL) {
      return false;
    }
  }
  return true;
}

static void shift_zero_point(fer_builder* builder, fer_node* node) {
  fer_uniform_scaling scaling = {0};
  fer_scales_uniformly(node, node->type, &scaling);
  fer_set_input(builder, node, ZERO_POINT,
                fer_build_scalar(builder, FER_UINT8, scaling.zero + SHIFT));
}

fer_status fer_unsign_levels(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_uniform_scaling scaling;
    if (!fer_scales_uniformly(node, "QuantizeLinear", &scaling) || scaling.dtype != FER_INT8 ||
        !is_only_dequantised(node->outputs[0])) {
      continue;
    }
    fer_builder builder = fer_builder_before(node);
    for (const fer_use* use = node->outputs[0]->uses; use != NULL; use = use->next) {
      shift_zero_point(&builder, use->node);
    }
    shift_zero_point(&builder, node);
    fer_node_remove_attribute(node, "output_dtype");
    FER_TRY(builder.status);
  }
  return FER_OK;
}
