/* Elementwise nodes that lead from one 8-bit tensor to a QuantizeLinear, with nothing else but
 * scalar constants, become a ferrule.MapBytes. Its table is the same nodes on all 256 levels, which
 * analysis then folds. */
#include "core/ops/quantised/bytes.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/quantised.h"

enum { MOST_NODES = 16, MOST_INPUTS = 3 };

typedef struct function {
  const fer_node* last;
  fer_edge* source;
  int nodes;
  bool computes; /* more than a change of scale, which is as fast without a table */
} function;

static bool is_map(const fer_node* node) { return fer_node_is(node, "ferrule.MapBytes"); }

/* Integer arithmetic could fail on a level that never occurs. */
static bool is_elementwise(const fer_node* node) {
  return node != NULL && node->op != NULL && (node->op->flags & FER_OP_ELEMENTWISE) != 0 &&
         node->output_count == 1 && node->input_count <= MOST_INPUTS &&
         fer_edge_dtype(node->outputs[0]) == FER_FLOAT32;
}

static bool take_source(function* self, fer_edge* bytes) {
  fer_edge* source = is_map(bytes->producer) ? fer_node_input(bytes->producer, 0) : bytes;
  self->source = self->source != NULL ? self->source : source;
  return self->source == source;
}

static bool depends_on_one_source(function* self, const fer_edge* edge) {
  if (edge == NULL || edge->constant != NULL) {
    return edge == NULL || edge->constant->count == 1;
  }
  const fer_node* node = edge->producer;
  fer_uniform_scaling scaling;
  if (node == NULL || node->place != self->last->place || ++self->nodes > MOST_NODES) {
    return false;
  }
  if (fer_scales_uniformly(node, "DequantizeLinear", &scaling)) {
    return take_source(self, fer_node_input(node, 0));
  }
  bool depends = is_elementwise(node);
  for (int index = 0; depends && index < node->input_count; index++) {
    depends = depends_on_one_source(self, fer_node_input(node, index));
  }
  self->computes = true;
  return depends;
}

/* Repeats what gives `edge`, with `levels` in place of the source. */
static fer_edge* repeat(fer_builder* builder, const function* self, fer_edge* edge,
                        fer_edge* levels) {
  if (edge == NULL || edge->constant != NULL || edge == self->source) {
    return edge == self->source ? levels : edge;
  }
  const fer_node* node = edge->producer;
  if (is_map(node)) {
    return fer_node_input(node, 1);
  }
  fer_edge* inputs[MOST_INPUTS] = {NULL};
  for (int index = 0; index < node->input_count; index++) {
    inputs[index] = repeat(builder, self, fer_node_input(node, index), levels);
  }
  fer_edge* result = fer_build_single(builder, node->type, inputs, node->input_count);
  fer_copy_attributes(builder, fer_built(result), node);
  return result;
}

static fer_status tabulate(fer_node* quantise) {
  function self = {quantise, NULL, 0, false};
  fer_edge* output = quantise->outputs[0];
  if (!depends_on_one_source(&self, fer_node_input(quantise, 0)) || !self.computes ||
      self.source == NULL ||
      !fer_shapes_equal(fer_edge_shape(self.source), fer_edge_shape(output))) {
    return FER_OK;
  }
  uint8_t bytes[FER_BYTE_LEVELS];
  for (int index = 0; index < FER_BYTE_LEVELS; index++) {
    bytes[index] = (uint8_t)index;
  }
  fer_builder builder = fer_builder_before(quantise);
  fer_edge* levels =
      fer_build_constant(&builder, fer_edge_dtype(self.source), &FER_SHAPE(FER_BYTE_LEVELS), bytes);
  fer_edge* table = fer_build(&builder, "Reshape", repeat(&builder, &self, output, levels),
                              fer_build_list(&builder, FER_BYTE_LEVELS));
  return fer_builder_replace_typed(&builder,
                                   fer_build(&builder, "ferrule.MapBytes", self.source, table));
}

fer_status fer_tabulate_bytes(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_uniform_scaling scaling;
    if (fer_scales_uniformly(node, "QuantizeLinear", &scaling)) {
      FER_TRY(tabulate(node));
    }
  }
  return FER_OK;
}
