/* The loop of an elementwise operator whose inputs broadcast. */
#ifndef FERRULE_BACKENDS_CPU_BROADCAST_H_
#define FERRULE_BACKENDS_CPU_BROADCAST_H_

#include "core/runtime/kernel.h"

enum { FER_MAX_BROADCAST_INPUTS = 3 };

/* A block of the output, whose rows follow each other. The element at (row, column) comes from
 * element `row * row_strides[i] + column * steps[i]` of input i. A step is 0 or 1. */
typedef struct fer_tile {
  int64_t rows;
  int64_t columns;
  void* output;
  const void* inputs[FER_MAX_BROADCAST_INPUTS];
  int64_t row_strides[FER_MAX_BROADCAST_INPUTS];
  int64_t steps[FER_MAX_BROADCAST_INPUTS];
} fer_tile;

typedef void (*fer_tile_function)(const fer_tile* tile, const void* context);

typedef struct fer_broadcast_axis {
  int64_t size;
  int64_t strides[FER_MAX_BROADCAST_INPUTS];
} fer_broadcast_axis;

typedef struct fer_broadcast_loop {
  int input_count;
  int rank; /* at least 2 */
  int64_t count;
  size_t output_size; /* of an element */
  size_t input_sizes[FER_MAX_BROADCAST_INPUTS];
  fer_broadcast_axis axes[FER_MAX_RANK]; /* innermost first, and merged where they can be */
} fer_broadcast_loop;

/* The inputs must broadcast to the output's shape. Their data is not read. */
void fer_broadcast_prepare(fer_broadcast_loop* loop, const fer_operand* output,
                           const fer_operand* const* inputs, int input_count);

/* Covers the output with tiles, on several threads if it is large. */
void fer_broadcast_run(const fer_broadcast_loop* loop, fer_threads* threads, void* output,
                       const void* const* inputs, fer_tile_function function, const void* context);

#endif
