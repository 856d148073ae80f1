/* RNN, GRU and LSTM in float32. The input of all steps is projected at once; then each direction
 * steps through time on a thread of its own. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/recurrent/layer.h"
#include "backends/cpu/recurrent/projection.h"
#include "backends/cpu/simd/cells.h"
#include "core/base/checked.h"

typedef struct prepared {
  fer_layer layer;
  fer_projection of_input;
  fer_projection of_state;
  int64_t width; /* of all gates */
  int64_t direction_floats;
  size_t scratch_offset;
} prepared;

/* The arrays of one direction. All but the first two have a row for each item of the batch. */
typedef struct direction {
  const fer_call* call;
  const prepared* plan;
  int index;
  fer_cell cell;
  float* bias;
  float* projected; /* a row for each row of X */
  float* gates;
  float* state;
  float* memory; /* of an LSTM; for a GRU, the state times the reset gate */
  float* recurrence;
} direction;

static int64_t padded(int64_t floats) { return fer_divide_up(floats, 16) * 16; }

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  FER_TRY(fer_layer_read(call, &self->layer));
  const fer_recurrent* settings = &self->layer.settings;
  const fer_recurrent_sizes* sizes = &self->layer.sizes;
  FER_TRY(fer_projection_prepare(call, settings, FER_RECURRENT_WEIGHTS, sizes, &self->of_input));
  FER_TRY(fer_projection_prepare(call, settings, FER_RECURRENT_RECURRENCE, sizes, &self->of_state));
  self->width = settings->gate_count * sizes->hidden;
  self->direction_floats = padded(self->width) + padded(sizes->steps * sizes->batch * self->width) +
                           padded(sizes->batch * self->width) +
                           (3 * padded(sizes->batch * sizes->hidden));
  return fer_call_reserve_scratch(call, settings->directions * self->direction_floats,
                                  sizeof(float), &self->scratch_offset);
}

static direction direction_of(const fer_call* call, int index) {
  const prepared* plan = call->prepared;
  const fer_recurrent* settings = &plan->layer.settings;
  const fer_recurrent_sizes* sizes = &plan->layer.sizes;
  direction self = {.call = call, .plan = plan, .index = index};
  self.cell = (fer_cell){settings, settings->functions[index], NULL, sizes->hidden};
  const fer_operand* peepholes = fer_call_input(call, FER_RECURRENT_PEEPHOLES);
  if (peepholes != NULL) {
    self.cell.peepholes = (const float*)peepholes->data + (index * 3 * sizes->hidden);
  }
  self.bias =
      (float*)((char*)call->scratch + plan->scratch_offset) + (index * plan->direction_floats);
  self.projected = self.bias + padded(plan->width);
  self.gates = self.projected + padded(sizes->steps * sizes->batch * plan->width);
  self.state = self.gates + padded(sizes->batch * plan->width);
  self.memory = self.state + padded(sizes->batch * sizes->hidden);
  self.recurrence = self.memory + padded(sizes->batch * sizes->hidden);
  return self;
}

/* The direction's two biases, W's and then R's; NULL if there are none. */
static float* biases_of(const direction* self) {
  const fer_operand* bias = fer_call_input(self->call, FER_RECURRENT_BIAS);
  return bias != NULL ? (float*)bias->data + (self->index * 2 * self->plan->width) : NULL;
}

/* Adds both biases too, but for that of a GRU's hidden gate, which goes in with its product. */
static void project_input(const direction* self) {
  const prepared* plan = self->plan;
  const fer_recurrent* settings = &plan->layer.settings;
  const float* biases = biases_of(self);
  const int64_t merged = plan->width - (settings->cell == FER_CELL_GRU ? self->cell.hidden : 0);
  for (int64_t index = 0; biases != NULL && index < plan->width; index++) {
    self->bias[index] = biases[index] + (index < merged ? biases[plan->width + index] : 0);
  }
  const fer_projecting request = {.direction = self->index,
                                  .gate_count = settings->gate_count,
                                  .input = self->call->inputs[FER_RECURRENT_INPUT].data,
                                  .start = {biases != NULL ? self->bias : NULL, 0},
                                  .output = {self->projected, plan->width}};
  fer_project(self->call, &plan->of_input, &request);
}

/* Gives each item of the batch the recurrent part of a GRU's hidden gate. */
static void project_hidden_gate(const direction* self) {
  const prepared* plan = self->plan;
  const int64_t hidden = self->cell.hidden;
  const bool resets_after = plan->layer.settings.linear_before_reset;
  float* biases = biases_of(self);
  const fer_projecting request = {
      .direction = self->index,
      .first_gate = 2,
      .gate_count = 1,
      .input = resets_after ? self->state : self->memory,
      .start = {biases != NULL ? biases + plan->width + (2 * hidden) : NULL, 0},
      .output = {self->recurrence, hidden}};
  if (resets_after) {
    fer_project(self->call, &plan->of_state, &request);
  }
  const float* from = resets_after ? self->recurrence : self->state;
  float* to = resets_after ? self->recurrence : self->memory;
  for (int64_t item = 0; item < plan->layer.sizes.batch; item++) {
    FER_SIMD_SELECT(fer_cells)->gru_reset(&self->cell, self->gates + (item * plan->width),
                                          from + (item * hidden), to + (item * hidden));
  }
  if (!resets_after) {
    fer_project(self->call, &plan->of_state, &request);
  }
}

/* Fills the gates from the state and the projected input of one step. */
static void project_state(const direction* self, int64_t step) {
  const prepared* plan = self->plan;
  const fer_layer* layer = &plan->layer;
  const bool is_gru = layer->settings.cell == FER_CELL_GRU;
  const fer_gate_rows start = {
      self->projected + (fer_layer_input_row(layer, step, 0) * plan->width),
      fer_layer_input_row(layer, 0, 1) * plan->width};
  const fer_projecting request = {.direction = self->index,
                                  .gate_count = is_gru ? 2 : layer->settings.gate_count,
                                  .input = self->state,
                                  .start = start,
                                  .output = {self->gates, plan->width}};
  fer_project(self->call, &plan->of_state, &request);
  if (is_gru) {
    const int64_t last = 2 * self->cell.hidden;
    for (int64_t item = 0; item < layer->sizes.batch; item++) {
      memcpy(self->gates + (item * plan->width) + last, start.data + (item * start.stride) + last,
             self->cell.hidden * sizeof(float));
    }
    project_hidden_gate(self);
  }
}

static void advance_item(const direction* self, int64_t step, int64_t item) {
  const fer_cell_routines* cells = FER_SIMD_SELECT(fer_cells);
  const fer_layer* layer = &self->plan->layer;
  const float* gates = self->gates + (item * self->plan->width);
  const int64_t row = item * self->cell.hidden;
  switch (layer->settings.cell) {
    case FER_CELL_RNN:
      cells->rnn(&self->cell, gates, self->state + row);
      break;
    case FER_CELL_GRU:
      cells->gru_update(&self->cell, gates, self->recurrence + row, self->state + row);
      break;
    case FER_CELL_LSTM:
      cells->lstm(&self->cell, gates, self->state + row, self->memory + row);
      break;
  }
  fer_layer_store(self->call, layer, 0, fer_layer_output_row(layer, step, self->index, item),
                  self->state + row);
}

/* An item waits through the steps past its length: at the end, or going backwards at the start. */
static void run_directions(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_layer* layer = &((const prepared*)call->prepared)->layer;
  const fer_recurrent_sizes* sizes = &layer->sizes;
  for (int index = (int)begin; index < end; index++) {
    const direction self = direction_of(call, index);
    for (int64_t item = 0; item < sizes->batch; item++) {
      const int64_t row = fer_layer_state_row(layer, index, item);
      fer_layer_load_state(call, layer, FER_RECURRENT_HIDDEN, row,
                           self.state + (item * sizes->hidden));
      fer_layer_load_state(call, layer, FER_RECURRENT_CELL, row,
                           self.memory + (item * sizes->hidden));
    }
    for (int64_t turn = 0; turn < sizes->steps; turn++) {
      const int64_t step = fer_layer_runs_backwards(layer, index) ? sizes->steps - 1 - turn : turn;
      project_state(&self, step);
      for (int64_t item = 0; item < sizes->batch; item++) {
        if (step < fer_layer_length(call, layer, item)) {
          advance_item(&self, step, item);
        }
      }
    }
    for (int64_t item = 0; item < sizes->batch; item++) {
      const int64_t row = fer_layer_state_row(layer, index, item);
      if (fer_layer_length(call, layer, item) > 0) {
        fer_layer_store(call, layer, 1, row, self.state + (item * sizes->hidden));
        fer_layer_store(call, layer, 2, row, self.memory + (item * sizes->hidden));
      }
    }
  }
}

static fer_status run(fer_call* call) {
  prepared* self = call->prepared;
  FER_TRY(fer_layer_begin(call, &self->layer));
  fer_projection_update(call, &self->of_input);
  fer_projection_update(call, &self->of_state);
  const fer_recurrent_sizes* sizes = &self->layer.sizes;
  const int directions = self->layer.settings.directions;
  for (int index = 0; index < directions; index++) {
    const direction each = direction_of(call, index);
    project_input(&each);
  }
  if (directions == 1) {
    run_directions(call, 0, 1, 0);
    return FER_OK;
  }
  const int64_t cost = sizes->steps * sizes->batch * self->width * sizes->hidden;
  fer_threads_split(call->threads, directions, cost, run_directions, call);
  return FER_OK;
}

#define PACKED_KERNEL                                                                         \
  .dtypes = FER_ONLY(FER_FLOAT32), .prepared_size = sizeof(prepared),                         \
  .unaligned_inputs = FER_INPUT(FER_RECURRENT_WEIGHTS) | FER_INPUT(FER_RECURRENT_RECURRENCE), \
  .reshape = reshape, .run = run

const fer_kernel fer_cpu_recurrent_kernels[] = {
    {.op = "RNN", PACKED_KERNEL},
    {.op = "GRU", PACKED_KERNEL},
    {.op = "LSTM", PACKED_KERNEL},
    {.op = "com.microsoft.DynamicQuantizeLSTM", PACKED_KERNEL},
    {0},
};
