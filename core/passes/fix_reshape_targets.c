/* A Reshape whose target is computed from shapes gets a constant one, and the computation dies.
 *
 * Each size of the output must be a positive number, or the input's size on the same axis (0). One
 * may be neither (-1), if the target had -1 there already, or if the two shapes provably hold
 * equally many elements. So a target that might not fit is still checked when the model runs. */
#include "core/graph/builder.h"
#include "core/passes/simplify.h"

static fer_dim element_count(fer_symbols* symbols, const fer_shape* shape) {
  fer_dim count = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    count = fer_dim_multiply(symbols, count, shape->dims[axis]);
  }
  return count;
}

static bool may_leave_open(const fer_node* reshape, const fer_edge* input, int axis) {
  const fer_dim* entries = fer_node_input(reshape, 1)->fact.elements;
  if (input == fer_node_input(reshape, 0) && entries != NULL && entries[axis] == -1) {
    return true;
  }
  fer_symbols* symbols = &reshape->graph->module->symbols;
  return fer_dims_equal(element_count(symbols, fer_edge_shape(input)),
                        element_count(symbols, fer_edge_shape(reshape->outputs[0])));
}

fer_status fer_retarget_reshape(fer_node* reshape, fer_edge* input) {
  const fer_shape* from = fer_edge_shape(input);
  const fer_shape* to = fer_edge_shape(reshape->outputs[0]);
  if (from->rank == FER_RANK_UNKNOWN || to->rank == FER_RANK_UNKNOWN) {
    return FER_OK;
  }
  int64_t target[FER_MAX_RANK];
  bool has_open_size = false;
  for (int axis = 0; axis < to->rank; axis++) {
    const fer_dim size = to->dims[axis];
    if (size > 0) {
      target[axis] = size;
    } else if (axis < from->rank && fer_dims_equal(size, from->dims[axis])) {
      target[axis] = 0;
    } else if (!has_open_size && size != 0 && may_leave_open(reshape, input, axis)) {
      target[axis] = -1;
      has_open_size = true;
    } else {
      return FER_OK;
    }
  }
  fer_builder builder = fer_builder_before(reshape);
  fer_set_input(&builder, reshape, 0, input);
  fer_set_input(&builder, reshape, 1, fer_build_integers(&builder, target, (size_t)to->rank));
  fer_node_remove_attribute(reshape, "allowzero");
  return builder.status;
}

fer_status fer_fix_reshape_targets(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "Reshape") && fer_node_constant(node, 1) == NULL &&
        node->outputs[0] != NULL) {
      FER_TRY(fer_retarget_reshape(node, fer_node_input(node, 0)));
    }
  }
  return FER_OK;
}
