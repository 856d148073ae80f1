/* Pooling of one box of input, for all of its channels. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_POOLING_H_
#define FERRULE_BACKENDS_CPU_SIMD_POOLING_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

enum { FER_BOX_RANK = 3 };

/* Tap (i, j, k) of channel c is first[i * steps[0] + j * steps[1] + k * steps[2] + c]. */
typedef struct fer_pooling_box {
  const void* first; /* floats, or for `largest_bytes` bytes */
  int64_t counts[FER_BOX_RANK];
  int64_t steps[FER_BOX_RANK];
  int64_t channels;
} fer_pooling_box;

typedef struct fer_pooling_routines {
  void (*largest)(const fer_pooling_box* box, float* results);
  void (*scaled_sum)(const fer_pooling_box* box, float scale, float* results);
  void (*largest_bytes)(const fer_pooling_box* box, bool is_signed, uint8_t* results);
} fer_pooling_routines;

FER_SIMD_DECLARE(fer_pooling_routines, fer_box_pooling);

#endif
