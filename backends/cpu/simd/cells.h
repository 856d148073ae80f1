/* One step of a recurrent cell, for one item of a batch. `gates` holds the cell's sums of
 * products and biases, gate after gate in ONNX's order, each `hidden` long. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_CELLS_H_
#define FERRULE_BACKENDS_CPU_SIMD_CELLS_H_

#include "backends/cpu/isa.h"
#include "core/ops/recurrent.h"

typedef struct fer_cell {
  const fer_recurrent* settings;
  const fer_gate* functions;
  const float* peepholes; /* or NULL */
  int64_t hidden;
} fer_cell;

typedef struct fer_cell_routines {
  void (*rnn)(const fer_cell* cell, const float* gates, float* state);
  void (*lstm)(const fer_cell* cell, const float* gates, float* state, float* memory);

  /* The two halves of a GRU's step. The first gives `from` times the reset gate, and the second
   * takes the part of the hidden gate that came through the reset gate. */
  void (*gru_reset)(const fer_cell* cell, const float* gates, const float* from, float* to);
  void (*gru_update)(const fer_cell* cell, const float* gates, const float* recurrence,
                     float* state);
} fer_cell_routines;

FER_SIMD_DECLARE(fer_cell_routines, fer_cells);

#endif
