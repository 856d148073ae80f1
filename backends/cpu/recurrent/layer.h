/* What the float32 and float64 recurrent kernels share: sizes, lengths and positions. */
#ifndef FERRULE_BACKENDS_CPU_RECURRENT_LAYER_H_
#define FERRULE_BACKENDS_CPU_RECURRENT_LAYER_H_

#include "core/ops/recurrent.h"
#include "core/runtime/kernel.h"

typedef struct fer_layer {
  fer_recurrent settings;
  fer_recurrent_sizes sizes;
} fer_layer;

/* During reshape. It also counts the call's operations. */
FER_MUST_CHECK fer_status fer_layer_read(fer_call* call, fer_layer* out_layer);

/* During run: checks the sequence lengths, and zeroes the parts of the outputs that lie past them.
 * A sequence of no steps has a final state of zeros. */
FER_MUST_CHECK fer_status fer_layer_begin(const fer_call* call, const fer_layer* layer);

static inline int64_t fer_layer_length(const fer_call* call, const fer_layer* layer, int64_t item) {
  const fer_operand* lengths = fer_call_input(call, FER_RECURRENT_LENGTHS);
  return lengths != NULL ? ((const int32_t*)lengths->data)[item] : layer->sizes.steps;
}

static inline bool fer_layer_runs_backwards(const fer_layer* layer, int direction) {
  return layer->settings.reverse || direction == 1;
}

/* The row of X, of Y, and of an initial or final state. */
static inline int64_t fer_layer_input_row(const fer_layer* layer, int64_t step, int64_t item) {
  return layer->settings.batch_first ? (item * layer->sizes.steps) + step
                                     : (step * layer->sizes.batch) + item;
}

static inline int64_t fer_layer_output_row(const fer_layer* layer, int64_t step, int direction,
                                           int64_t item) {
  const int64_t directions = layer->settings.directions;
  return layer->settings.batch_first
             ? (((item * layer->sizes.steps) + step) * directions) + direction
             : (((step * directions) + direction) * layer->sizes.batch) + item;
}

static inline int64_t fer_layer_state_row(const fer_layer* layer, int direction, int64_t item) {
  return layer->settings.batch_first ? (item * layer->settings.directions) + direction
                                     : (direction * layer->sizes.batch) + item;
}

/* Copies one row of an initial state, or zeros if input `index` is omitted. */
void fer_layer_load_state(const fer_call* call, const fer_layer* layer, int index, int64_t row,
                          void* to);

/* Copies one row into output `index`, unless that is omitted. */
void fer_layer_store(const fer_call* call, const fer_layer* layer, int index, int64_t row,
                     const void* from);

#endif
