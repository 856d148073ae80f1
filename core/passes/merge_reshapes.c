/* Of a chain of Reshape, Flatten, Squeeze and Unsqueeze in one place, only the last matters. It
 * reads the chain's input if its target does not refer to the shapes in between, and it goes
 * altogether if it restores that input's shape.
 *
 * So do two around a Softmax on the last axis, if they keep that axis and the second undoes the
 * first. ONNX's version converter writes those. */
#include "core/graph/builder.h"
#include "core/graph/convert.h"
#include "core/passes/linear.h"
#include "core/passes/simplify.h"

/* Each node looks this far back, which keeps the pass linear. */
enum { LONGEST_CHAIN = 4 };

static bool only_reshapes(const fer_node* node) {
  return fer_node_is(node, "Reshape") || fer_node_is(node, "Flatten") ||
         fer_node_is(node, "Squeeze") || fer_node_is(node, "Unsqueeze");
}

/* A zero in the target copies a size of the node's own input, unless allowzero is set. */
static bool has_absolute_target(const fer_node* reshape) {
  if (fer_node_integer(reshape, "allowzero", 0) != 0) {
    return true;
  }
  const fer_tensor* target = fer_node_constant(reshape, 1);
  for (int64_t index = 0; target != NULL && index < target->count; index++) {
    if (fer_load_integer(target->dtype, target->data, index) == 0) {
      return false;
    }
  }
  return target != NULL;
}

static fer_status shorten_chain(fer_node* last) {
  fer_builder builder = fer_builder_before(last);
  const fer_node* earlier = fer_node_input(last, 0)->producer;
  for (int step = 0; step < LONGEST_CHAIN; step++) {
    if (!only_reshapes(earlier) || earlier->place != last->place) {
      break;
    }
    fer_edge* source = fer_node_input(earlier, 0);
    if (fer_shapes_equal(fer_edge_shape(source), fer_edge_shape(last->outputs[0]))) {
      return fer_builder_replace(&builder, source);
    }
    if (fer_node_is(last, "Reshape") && has_absolute_target(last)) {
      fer_set_input(&builder, last, 0, source);
    } else if (fer_node_is(last, "Reshape")) {
      FER_TRY(fer_retarget_reshape(last, source));
    }
    earlier = source->producer;
  }
  return builder.status;
}

/* The input of the first of two such nodes, given the second; else NULL. */
static fer_edge* before_wrapped_softmax(const fer_node* last) {
  const fer_node* softmax = fer_joinable_producer(last, fer_node_input(last, 0), "Softmax");
  const fer_node* first = softmax != NULL ? fer_node_input(softmax, 0)->producer : NULL;
  if (!only_reshapes(first) || softmax->outputs[0]->use_count != 1) {
    return NULL;
  }
  const fer_shape* outer = fer_edge_shape(fer_node_input(first, 0));
  const fer_shape* inner = fer_edge_shape(first->outputs[0]);
  const int64_t axis = fer_node_integer(softmax, "axis", -1);
  const bool keeps_rows =
      outer->rank > 0 && inner->rank > 0 && (axis == -1 || axis == inner->rank - 1) &&
      fer_dims_equal(outer->dims[outer->rank - 1], inner->dims[inner->rank - 1]);
  return keeps_rows && fer_shapes_equal(outer, fer_edge_shape(last->outputs[0]))
             ? fer_node_input(first, 0)
             : NULL;
}

static fer_status merge(fer_node* last) {
  fer_edge* scores = before_wrapped_softmax(last);
  if (scores == NULL) {
    return shorten_chain(last);
  }
  fer_builder builder = fer_builder_before(last);
  return fer_builder_replace(&builder, fer_build(&builder, "Softmax", scores));
}

fer_status fer_merge_reshapes(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (only_reshapes(node) && node->outputs[0] != NULL) {
      FER_TRY(merge(node));
    }
  }
  return FER_OK;
}
