/* RNN, GRU and LSTM in float64, written as ONNX's equations are. */
#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/recurrent/layer.h"

/* One item of the batch in one direction. The arrays that are not constant are `hidden` long. */
typedef struct walker {
  const fer_call* call;
  const fer_layer* layer;
  int direction;
  const double* input;
  double* state;
  double* memory; /* of an LSTM; for a GRU, the state times the reset gate */
  double* next;
} walker;

enum { ARRAY_COUNT = 3 };

static fer_status reshape(fer_call* call) {
  fer_layer* layer = call->prepared;
  FER_TRY(fer_layer_read(call, layer));
  size_t offset = 0;
  return fer_call_reserve_scratch(call, ARRAY_COUNT * layer->sizes.hidden, sizeof(double), &offset);
}

/* One unit's row of W or R times `values`, plus its bias. */
static double project(const walker* self, int matrix, int gate, int64_t unit,
                      const double* values) {
  const fer_operand* weights = &self->call->inputs[matrix];
  const int64_t rows = weights->shape.dims[1];
  const int64_t depth = weights->shape.dims[2];
  const int64_t row = (gate * self->layer->sizes.hidden) + unit;
  const double* factors = (const double*)weights->data + (((self->direction * rows) + row) * depth);
  const fer_operand* bias = fer_call_input(self->call, FER_RECURRENT_BIAS);
  const int64_t half = (2 * self->direction) + (matrix == FER_RECURRENT_RECURRENCE);
  double sum = bias != NULL ? ((const double*)bias->data)[(half * rows) + row] : 0;
  for (int64_t index = 0; index < depth; index++) {
    sum += factors[index] * values[index];
  }
  return sum;
}

static double activate(const walker* self, int function, double sum) {
  const fer_recurrent* settings = &self->layer->settings;
  const double clipped = isnan(sum) ? sum : fmin(fmax(sum, -settings->clip), settings->clip);
  return fer_gate_apply(&settings->functions[self->direction][function], clipped);
}

static double gate_sum(const walker* self, int gate, int64_t unit) {
  return project(self, FER_RECURRENT_WEIGHTS, gate, unit, self->input) +
         project(self, FER_RECURRENT_RECURRENCE, gate, unit, self->state);
}

static double peeping_gate(const walker* self, int gate, int64_t unit) {
  const fer_operand* peepholes = fer_call_input(self->call, FER_RECURRENT_PEEPHOLES);
  const int64_t index = (((3 * self->direction) + gate) * self->layer->sizes.hidden) + unit;
  const double peek =
      peepholes != NULL ? ((const double*)peepholes->data)[index] * self->memory[unit] : 0;
  return activate(self, 0, gate_sum(self, gate, unit) + peek);
}

static double lstm_unit(const walker* self, int64_t unit) {
  const fer_recurrent* settings = &self->layer->settings;
  const double input = peeping_gate(self, 0, unit);
  const double forget = settings->couples_gates ? 1 - input : peeping_gate(self, 2, unit);
  const double candidate = activate(self, 1, gate_sum(self, 3, unit));
  self->memory[unit] = (forget * self->memory[unit]) + (input * candidate);
  return peeping_gate(self, 1, unit) *
         fer_gate_apply(&settings->functions[self->direction][2], self->memory[unit]);
}

static double gru_unit(const walker* self, int64_t unit) {
  const bool resets_after = self->layer->settings.linear_before_reset;
  const double reset = resets_after ? activate(self, 0, gate_sum(self, 1, unit)) : 1;
  const double recurrence =
      project(self, FER_RECURRENT_RECURRENCE, 2, unit, resets_after ? self->state : self->memory);
  const double sum = project(self, FER_RECURRENT_WEIGHTS, 2, unit, self->input);
  const double keep = activate(self, 0, gate_sum(self, 0, unit));
  return ((1 - keep) * activate(self, 1, sum + (reset * recurrence))) + (keep * self->state[unit]);
}

static void advance(const walker* self) {
  const fer_cell_kind cell = self->layer->settings.cell;
  const int64_t hidden = self->layer->sizes.hidden;
  for (int64_t unit = 0; cell == FER_CELL_GRU && unit < hidden; unit++) {
    self->memory[unit] = activate(self, 0, gate_sum(self, 1, unit)) * self->state[unit];
  }
  for (int64_t unit = 0; unit < hidden; unit++) {
    if (cell == FER_CELL_RNN) {
      self->next[unit] = activate(self, 0, gate_sum(self, 0, unit));
    } else {
      self->next[unit] = cell == FER_CELL_GRU ? gru_unit(self, unit) : lstm_unit(self, unit);
    }
  }
  memcpy(self->state, self->next, hidden * sizeof(double));
}

static void walk(walker* self, int64_t item) {
  const fer_call* call = self->call;
  const fer_layer* layer = self->layer;
  const int64_t length = fer_layer_length(call, layer, item);
  const int64_t row = fer_layer_state_row(layer, self->direction, item);
  fer_layer_load_state(call, layer, FER_RECURRENT_HIDDEN, row, self->state);
  fer_layer_load_state(call, layer, FER_RECURRENT_CELL, row, self->memory);
  for (int64_t turn = 0; turn < length; turn++) {
    const int64_t step =
        fer_layer_runs_backwards(layer, self->direction) ? length - 1 - turn : turn;
    self->input = (const double*)call->inputs[FER_RECURRENT_INPUT].data +
                  (fer_layer_input_row(layer, step, item) * layer->sizes.input);
    advance(self);
    fer_layer_store(call, layer, 0, fer_layer_output_row(layer, step, self->direction, item),
                    self->state);
  }
  if (length > 0) {
    fer_layer_store(call, layer, 1, row, self->state);
    fer_layer_store(call, layer, 2, row, self->memory);
  }
}

static fer_status run(fer_call* call) {
  const fer_layer* layer = call->prepared;
  FER_TRY(fer_layer_begin(call, layer));
  walker self = {.call = call, .layer = layer, .state = call->scratch};
  self.memory = self.state + layer->sizes.hidden;
  self.next = self.memory + layer->sizes.hidden;
  for (; self.direction < layer->settings.directions; self.direction++) {
    for (int64_t item = 0; item < layer->sizes.batch; item++) {
      FER_TRY(fer_call_check_cancelled(call));
      walk(&self, item);
    }
  }
  return FER_OK;
}

#define PLAIN_KERNEL                                                                       \
  .dtypes = FER_ONLY(FER_FLOAT64), .prepared_size = sizeof(fer_layer), .reshape = reshape, \
  .run = run

const fer_kernel fer_cpu_plain_recurrent_kernels[] = {
    {.op = "RNN", PLAIN_KERNEL},
    {.op = "GRU", PLAIN_KERNEL},
    {.op = "LSTM", PLAIN_KERNEL},
    {0},
};
