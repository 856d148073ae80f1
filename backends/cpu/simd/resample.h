/* The inner loops of linear and cubic Resize. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_RESAMPLE_H_
#define FERRULE_BACKENDS_CPU_SIMD_RESAMPLE_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

/* Filters `input` rows of `width` floats into `output` such rows. */
typedef struct fer_filter {
  int64_t input;
  int64_t output;
  int64_t width;
  int64_t taps;       /* an even number */
  int64_t* positions; /* [output, taps]; a negative first one makes the row `outside` */
  float* weights;
  float outside;
} fer_filter;

typedef struct fer_resample_routines {
  /* Writes the rows in [begin, end). Both pointers are those of row 0. */
  void (*filter)(const fer_filter* filter, float* to, const float* from, int64_t begin,
                 int64_t end);
  /* Rounds to the nearest of the 256 integers from `lowest` on. */
  void (*round_to_bytes)(uint8_t* to, const float* from, int64_t count, float lowest);
} fer_resample_routines;

FER_SIMD_DECLARE(fer_resample_routines, fer_resample);

#endif
