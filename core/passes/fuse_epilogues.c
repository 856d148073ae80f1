/* Moves an Add or an activation into the fused convolution or MatMul whose result it alone reads.
 *
 * Nothing joins a node that already has an activation. An Add becomes the bias if its other operand
 * is a vector along the last axis, and the residual if that has the result's shape on every run;
 * either only if the node has none yet. */
#include "core/ops/activation.h"
#include "core/passes/linear.h"

enum { BIAS_INPUT = 2, RESIDUAL_INPUT };

static fer_node* open_producer(const fer_node* reader, int index) {
  fer_node* node = fer_node_input(reader, index)->producer;
  const bool fused = fer_node_is(node, "ferrule.Convolution") ||
                     fer_node_is(node, "ferrule.Deconvolution") ||
                     fer_node_is(node, "ferrule.MatMul");
  return fused && fer_joinable_reader(node) == reader &&
                 fer_node_attribute(node, "activation") == NULL
             ? node
             : NULL;
}

/* The node takes the reader's position, where the reader's other operands are ready. */
static void absorb(fer_node* node, fer_node* reader) {
  fer_node_unlink(node);
  fer_graph_insert(reader->graph, reader, node);
  fer_edge_replace(reader->outputs[0], node->outputs[0]);
  fer_node_remove(reader);
}

static bool is_bias_for(const fer_node* node, const fer_edge* term) {
  const fer_shape* shape = fer_edge_shape(term);
  const fer_shape* result = fer_edge_shape(node->outputs[0]);
  if (fer_node_input(node, BIAS_INPUT) != NULL || shape->rank < 1 || shape->rank > result->rank ||
      fer_edge_shape(fer_node_input(node, 1))->rank < 2) {
    return false;
  }
  for (int axis = 0; axis < shape->rank - 1; axis++) {
    if (shape->dims[axis] != 1) {
      return false;
    }
  }
  return fer_dims_equal(shape->dims[shape->rank - 1], result->dims[result->rank - 1]);
}

static bool is_residual_for(const fer_node* node, const fer_edge* term) {
  return fer_node_input(node, RESIDUAL_INPUT) == NULL &&
         fer_shapes_equal(fer_edge_shape(term), fer_edge_shape(node->outputs[0]));
}

static fer_status fuse_addition(fer_node* addition) {
  for (int side = 0; side < 2; side++) {
    fer_node* node = open_producer(addition, side);
    fer_edge* term = fer_node_input(addition, 1 - side);
    const bool is_bias = node != NULL && is_bias_for(node, term);
    if (!is_bias && (node == NULL || !is_residual_for(node, term))) {
      continue;
    }
    fer_builder builder = fer_builder_before(addition);
    if (is_bias && fer_edge_shape(term)->rank > 1) {
      term = fer_build(&builder, "Reshape", term, fer_build_list(&builder, -1));
    }
    fer_set_input(&builder, node, is_bias ? BIAS_INPUT : RESIDUAL_INPUT, term);
    FER_TRY(builder.status);
    absorb(node, addition);
    break;
  }
  return FER_OK;
}

static fer_status fuse_activation(fer_node* reader, const fer_activation* activation) {
  fer_node* node = open_producer(reader, 0);
  if (node == NULL) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(reader);
  fer_set_fused_activation(&builder, node, activation);
  FER_TRY(builder.status);
  absorb(node, reader);
  return FER_OK;
}

fer_status fer_fuse_epilogues(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_activation activation;
    if (fer_node_is(node, "Add") || (fer_node_is(node, "Sum") && node->input_count == 2)) {
      FER_TRY(fuse_addition(node));
    } else if (fer_activation_of_node(node, &activation)) {
      FER_TRY(fuse_activation(node, &activation));
    }
  }
  return FER_OK;
}
