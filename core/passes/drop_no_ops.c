/* Removes movement that provably gives back its input: the shapes must be equal on every run, and
 * so must the order of the elements. A Slice may reverse, a Pad may shift, and a Transpose may
 * swap equal axes, so each of those is looked at further. */
#include "core/graph/convert.h"
#include "core/ops/movement.h"
#include "core/passes/simplify.h"

static bool is_constant_within(const fer_node* node, int index, int64_t low, int64_t high) {
  const fer_tensor* list = fer_node_constant(node, index);
  for (int64_t position = 0; list != NULL && position < list->count; position++) {
    const int64_t value = fer_load_integer(list->dtype, list->data, position);
    if (value < low || value > high) {
      return false;
    }
  }
  return list != NULL;
}

static bool keeps_every_axis(const fer_node* transpose, int rank) {
  fer_axis_list order;
  bool kept = fer_transpose_order(transpose, rank, &order) == FER_OK;
  for (int axis = 0; kept && axis < rank; axis++) {
    kept = order.items[axis] == axis;
  }
  return kept;
}

/* Inference assumes that a target fits. One that might not must still be checked by the run. */
static bool expands_nothing(const fer_node* expand) {
  const fer_shape* input = fer_edge_shape(fer_node_input(expand, 0));
  const fer_fact* target = &fer_node_input(expand, 1)->fact;
  int64_t count = 0;
  if (target->elements == NULL || !fer_shape_checked_count(&target->type.shape, &count)) {
    return target->data != NULL;
  }
  for (int64_t back = 1; back <= count; back++) {
    const fer_dim size = target->elements[count - back];
    if (size != 1 && !fer_dims_equal(size, input->dims[input->rank - back])) {
      return false;
    }
  }
  return true;
}

/* For a node whose output has the shape of its first input. */
static bool keeps_order(const fer_node* node, int rank) {
  if (fer_node_is(node, "Slice")) {
    return fer_node_input(node, 4) == NULL || is_constant_within(node, 4, 1, INT64_MAX);
  }
  if (fer_node_is(node, "Pad")) {
    return is_constant_within(node, 1, 0, 0);
  }
  if (fer_node_is(node, "Transpose")) {
    return keeps_every_axis(node, rank);
  }
  if (fer_node_is(node, "Expand")) {
    return expands_nothing(node);
  }
  static const char* const orderly[] = {"Reshape",   "Flatten", "Squeeze",
                                        "Unsqueeze", "Tile",    "Split"};
  for (size_t index = 0; index < FER_COUNT_OF(orderly); index++) {
    if (fer_node_is(node, orderly[index])) {
      return true;
    }
  }
  return false;
}

/* The input that is all of the node's only output; else NULL. */
static fer_edge* unchanged_input(const fer_node* node) {
  if (node->output_count != 1 || node->outputs[0] == NULL) {
    return NULL;
  }
  const fer_shape* shape = fer_edge_shape(node->outputs[0]);
  /* If one part of a Concat is as large as the whole, the others are empty. */
  const bool joins = fer_node_is(node, "Concat");
  for (int index = 0; index < (joins ? node->input_count : 1); index++) {
    fer_edge* input = fer_node_input(node, index);
    if (input != NULL && fer_shapes_equal(fer_edge_shape(input), shape) &&
        (joins || keeps_order(node, shape->rank))) {
      return input;
    }
  }
  return NULL;
}

fer_status fer_drop_no_ops(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_edge* input = unchanged_input(node);
    if (input != NULL) {
      fer_builder builder = fer_builder_before(node);
      FER_TRY(fer_builder_replace(&builder, input));
    }
  }
  return FER_OK;
}
