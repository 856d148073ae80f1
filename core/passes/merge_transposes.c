/* A Transpose of a Transpose becomes one, or none if the two cancel. Both must be in one place, and
 * the rank must be known. Other readers of the first keep it. */
#include "core/ops/movement.h"
#include "core/passes/simplify.h"

static fer_status merge(fer_node* first, fer_node* second) {
  fer_edge* input = fer_node_input(first, 0);
  const int rank = fer_edge_shape(input)->rank;
  fer_axis_list inner;
  fer_axis_list outer;
  /* In a branch that is never taken, an order may be invalid. */
  if (rank == FER_RANK_UNKNOWN || fer_transpose_order(first, rank, &inner) != FER_OK ||
      fer_transpose_order(second, rank, &outer) != FER_OK) {
    return FER_OK;
  }
  int64_t order[FER_MAX_RANK];
  bool cancels = true;
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = inner.items[outer.items[axis]];
    cancels = cancels && order[axis] == axis;
  }
  fer_builder builder = fer_builder_before(second);
  if (cancels) {
    return fer_builder_replace(&builder, input);
  }
  fer_set_input(&builder, second, 0, input);
  fer_set_integers(&builder, second, "perm", order, (size_t)rank);
  return builder.status;
}

fer_status fer_merge_transposes(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_node* first = fer_edge_producer_of_type(fer_node_input(node, 0), "Transpose");
    if (fer_node_is(node, "Transpose") && first != NULL && first->place == node->place) {
      FER_TRY(merge(first, node));
    }
  }
  return FER_OK;
}
