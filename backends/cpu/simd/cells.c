#include "backends/cpu/simd/cells.h"

#include "backends/cpu/simd/vector_math.h"

static __attribute__((noinline)) fer_vector apply_rare(const fer_gate* function, fer_vector x) {
  for (int lane = 0; lane < FER_LANES; lane++) {
    x[lane] = (float)fer_gate_apply(function, x[lane]);
  }
  return x;
}

FER_INLINE fer_vector apply(const fer_gate* function, fer_vector x) {
  switch (function->kind) {
    case FER_GATE_SIGMOID:
      return fer_vector_sigmoid(x);
    case FER_GATE_TANH:
      return fer_vector_tanh(x);
    case FER_GATE_RELU:
      return fer_vector_max(fer_vector_zero(), x);
    default:
      return apply_rare(function, x);
  }
}

FER_INLINE fer_vector open_gate(const fer_cell* cell, int function, fer_vector sum) {
  const float clip = cell->settings->clip;
  return apply(&cell->functions[function], fer_vector_clamp(sum, -clip, clip));
}

/* The lanes from `index` on of the `part`th run of `hidden` values. */
FER_INLINE fer_vector load(const fer_cell* cell, const float* values, int part, int64_t index) {
  return fer_vector_load_up_to(values + (part * cell->hidden) + index, cell->hidden - index);
}

FER_INLINE void store(const fer_cell* cell, float* values, int64_t index, fer_vector vector) {
  fer_vector_store_up_to(values + index, vector, cell->hidden - index);
}

static void rnn(const fer_cell* cell, const float* gates, float* state) {
  for (int64_t index = 0; index < cell->hidden; index += FER_LANES) {
    store(cell, state, index, open_gate(cell, 0, load(cell, gates, 0, index)));
  }
}

enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE };

FER_INLINE fer_vector peeping_gate(const fer_cell* cell, const float* gates, int gate,
                                   int64_t index, fer_vector memory) {
  fer_vector sum = load(cell, gates, gate, index);
  if (cell->peepholes != NULL) {
    sum = fer_vector_fma(load(cell, cell->peepholes, gate, index), memory, sum);
  }
  return open_gate(cell, 0, sum);
}

static void lstm(const fer_cell* cell, const float* gates, float* state, float* memory) {
  for (int64_t index = 0; index < cell->hidden; index += FER_LANES) {
    const fer_vector old = load(cell, memory, 0, index);
    const fer_vector input = peeping_gate(cell, gates, INPUT_GATE, index, old);
    const fer_vector forget = cell->settings->couples_gates
                                  ? 1.0f - input
                                  : peeping_gate(cell, gates, FORGET_GATE, index, old);
    const fer_vector candidate = open_gate(cell, 1, load(cell, gates, CELL_GATE, index));
    const fer_vector fresh = fer_vector_fma(forget, old, input * candidate);
    const fer_vector output = peeping_gate(cell, gates, OUTPUT_GATE, index, fresh);
    store(cell, memory, index, fresh);
    store(cell, state, index, output * apply(&cell->functions[2], fresh));
  }
}

enum { UPDATE_GATE, RESET_GATE, HIDDEN_GATE };

static void gru_reset(const fer_cell* cell, const float* gates, const float* from, float* to) {
  for (int64_t index = 0; index < cell->hidden; index += FER_LANES) {
    const fer_vector reset = open_gate(cell, 0, load(cell, gates, RESET_GATE, index));
    store(cell, to, index, reset * load(cell, from, 0, index));
  }
}

static void gru_update(const fer_cell* cell, const float* gates, const float* recurrence,
                       float* state) {
  for (int64_t index = 0; index < cell->hidden; index += FER_LANES) {
    const fer_vector keep = open_gate(cell, 0, load(cell, gates, UPDATE_GATE, index));
    const fer_vector sum = load(cell, gates, HIDDEN_GATE, index) + load(cell, recurrence, 0, index);
    const fer_vector fresh = (1.0f - keep) * open_gate(cell, 1, sum);
    store(cell, state, index, fer_vector_fma(keep, load(cell, state, 0, index), fresh));
  }
}

const fer_cell_routines FER_SIMD(fer_cells) = {rnn, lstm, gru_reset, gru_update};
