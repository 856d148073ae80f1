/* Loops that do nothing but reach one of the processor's limits. Each returns a number that depends
 * on all of its work. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_PEAK_H_
#define FERRULE_BACKENDS_CPU_SIMD_PEAK_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

typedef struct fer_peak_routines {
  int operations_per_round;
  float (*multiply_and_add)(int64_t rounds, float factor);

  /* `count` is a multiple of 1024. */
  float (*read)(const float* values, int64_t count);
} fer_peak_routines;

FER_SIMD_DECLARE(fer_peak_routines, fer_peak_loops);

#endif
