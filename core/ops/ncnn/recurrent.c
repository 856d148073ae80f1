/* LSTM and GRU. A blob has a row for each step, and a state has one for each direction. */
#include <inttypes.h>

#include "core/ops/ncnn/layer.h"

enum { OUTPUTS = 0, WEIGHT_COUNT = 1, DIRECTION = 2, HIDDEN = 3, INT8_SCALES = 8 };
enum { INPUT_WEIGHTS, BIASES, STATE_WEIGHTS, PROJECTION };
enum { BOTH_DIRECTIONS = 2, STORED_BIASES = 4 };

typedef struct cell {
  const char* type;
  int gates;
  int states;
  int64_t gate_order[4]; /* ONNX's gates, by their positions in ncnn */
  int64_t bias_order[8]; /* the same, where STORED_BIASES stands for zeros */
} cell;

static const cell lstm = {"LSTM", 4, 2, {0, 2, 1, 3}, {0, 2, 1, 3, 4, 4, 4, 4}};
static const cell gru = {"GRU", 3, 1, {1, 0, 2}, {1, 0, 2, 4, 4, 3}};

typedef struct recurrence {
  fer_layer* layer;
  const cell* cell;
  int64_t direction;
  int64_t directions;
  int64_t outputs;
  int64_t hidden; /* differs from `outputs` if the layer projects its state */
} recurrence;

static recurrence read_recurrence(fer_layer* layer) {
  recurrence self = {layer, .cell = layer->kind->detail};
  self.direction = fer_layer_within(layer, DIRECTION, 0, 0, BOTH_DIRECTIONS);
  self.directions = self.direction == BOTH_DIRECTIONS ? 2 : 1;
  self.outputs = fer_layer_positive(layer, OUTPUTS, 0);
  self.hidden = self.cell == &lstm ? fer_layer_positive(layer, HIDDEN, self.outputs) : self.outputs;
  return self;
}

static void list_weights(fer_layer* layer) {
  const recurrence self = read_recurrence(layer);
  const int64_t rows = self.directions * self.cell->gates * self.hidden;
  const int64_t inputs =
      fer_layer_weight_share(layer, WEIGHT_COUNT, self.directions, self.cell->gates, self.hidden);
  fer_layer_list_tagged(layer, FER_SHAPE(rows, inputs));
  fer_layer_list_tagged(layer, FER_SHAPE(self.directions, STORED_BIASES, self.hidden));
  fer_layer_list_tagged(layer, FER_SHAPE(rows, self.outputs));
  if (self.hidden != self.outputs) {
    fer_layer_list_tagged(layer, FER_SHAPE(self.directions, self.outputs, self.hidden));
  }
  if (fer_layer_flag(layer, INT8_SCALES)) {
    fer_layer_list_plain(layer, rows);
    fer_layer_list_plain(layer, rows);
  }
}

static fer_edge* reorder(fer_layer* layer, fer_edge* gates, const int64_t* order, int count) {
  fer_builder* builder = &layer->builder;
  fer_edge* indices = fer_build_integers(builder, order, (size_t)count);
  return fer_with_integer(builder, fer_build(builder, "Gather", gates, indices), "axis", 1);
}

static fer_edge* gate_weights(const recurrence* self, int position) {
  fer_layer* layer = self->layer;
  const int scales = layer->weight_count - (position == INPUT_WEIGHTS ? 2 : 1);
  fer_edge* weights =
      fer_layer_flag(layer, INT8_SCALES)
          ? fer_layer_quantised_weight(layer, position, fer_layer_weight(layer, scales))
          : fer_layer_weight(layer, position);
  const int gates = self->cell->gates;
  fer_edge* by_gate = fer_layer_reshape(layer, weights, self->directions, gates, -1);
  return fer_layer_reshape(layer, reorder(layer, by_gate, self->cell->gate_order, gates),
                           self->directions, gates * self->hidden, -1);
}

static fer_edge* gate_biases(const recurrence* self) {
  fer_layer* layer = self->layer;
  fer_builder* builder = &layer->builder;
  fer_edge* with_zeros = fer_build(builder, "Pad", fer_layer_weight(layer, BIASES),
                                   fer_build_list(builder, 0, 0, 0, 0, 1, 0));
  fer_edge* ordered = reorder(layer, with_zeros, self->cell->bias_order, 2 * self->cell->gates);
  return fer_layer_reshape(layer, ordered, self->directions, -1);
}

static fer_edge* initial_state(const recurrence* self, int index) {
  fer_layer* layer = self->layer;
  if (fer_dims_conflict(fer_layer_count(layer, index, 0), self->directions * self->hidden)) {
    return fer_layer_misfit(layer, index, "takes a state of %" PRId64 "x%" PRId64, self->directions,
                            self->hidden);
  }
  return fer_layer_reshape(layer, fer_node_input(layer->node, index), self->directions, 1,
                           self->hidden);
}

static void check_blobs(const recurrence* self) {
  fer_layer* layer = self->layer;
  const fer_shape* shape = fer_layer_shape(layer, 0);
  const int64_t inputs = layer->weights[INPUT_WEIGHTS].shape.dims[1];
  if (shape->rank > 2 || fer_dims_conflict(shape->dims[shape->rank - 1], inputs)) {
    fer_layer_misfit(layer, 0, "takes a row of %" PRId64 " for each step", inputs);
  }
  if (layer->input_count > 1 && layer->input_count != 1 + self->cell->states) {
    fer_layer_reject(layer, "takes both of its states, or neither");
  }
  if (layer->input_count > 1 && self->hidden != self->outputs) {
    fer_layer_refuse(layer, "an initial state together with a projection (parameter 3)");
  }
}

/* ONNX has no projection. It becomes part of the state's weights, and is applied to the results. */
static fer_edge* projected(const recurrence* self, fer_edge* states) {
  fer_builder* builder = &self->layer->builder;
  if (self->hidden == self->outputs) {
    return states;
  }
  fer_edge* projection = fer_layer_weight(self->layer, PROJECTION);
  return fer_build(builder, "MatMul", states, fer_compose_permute(builder, projection, 0, 2, 1));
}

static fer_edge* lower_recurrence(fer_layer* layer) {
  enum { FIRST_STATE_INPUT = 5 };
  static const char* const directions[] = {"forward", "reverse", "bidirectional"};
  fer_builder* builder = &layer->builder;
  const recurrence self = read_recurrence(layer);
  check_blobs(&self);
  fer_edge* inputs[FIRST_STATE_INPUT + 2] = {
      fer_compose_permute(builder, fer_layer_image(layer, 1), 1, 0, 2)};
  inputs[1] = gate_weights(&self, INPUT_WEIGHTS);
  inputs[2] = gate_weights(&self, STATE_WEIGHTS);
  inputs[3] = gate_biases(&self);
  if (self.hidden != self.outputs) {
    inputs[2] = fer_build(builder, "MatMul", inputs[2], fer_layer_weight(layer, PROJECTION));
  }
  for (int index = 1; index < layer->input_count; index++) {
    inputs[FIRST_STATE_INPUT + index - 1] = initial_state(&self, index);
  }
  fer_node* node = fer_build_node(builder, self.cell->type, inputs,
                                  FIRST_STATE_INPUT + self.cell->states, layer->node->output_count);
  fer_set_integer(builder, node, "hidden_size", self.hidden);
  fer_set_string(builder, node, "direction", directions[self.direction]);
  if (self.cell == &gru) {
    fer_set_integer(builder, node, "linear_before_reset", 1);
  }
  if (node == NULL) {
    return NULL;
  }
  for (int index = 1; index < node->output_count; index++) {
    fer_edge* state = index == 1 ? projected(&self, node->outputs[1]) : node->outputs[index];
    layer->results[index] = fer_layer_reshape(layer, state, 1, self.directions, -1);
  }
  return fer_layer_reshape(layer, projected(&self, node->outputs[0]), 1, -1,
                           self.directions * self.outputs);
}

const fer_op fer_ncnn_recurrent_ops[] = {
    FER_LAYER("LSTM", 1, 3, 3, .lower = lower_recurrence, .list_weights = list_weights,
              .usual_rank = 2, .detail = &lstm),
    FER_LAYER("GRU", 1, 2, 2, .lower = lower_recurrence, .list_weights = list_weights,
              .usual_rank = 2, .detail = &gru),
    {0},
};
