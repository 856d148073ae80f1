/* The steps of the float32 normalisations. `to` may be `from`. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_NORMALIZE_H_
#define FERRULE_BACKENDS_CPU_SIMD_NORMALIZE_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

typedef struct fer_moments {
  float mean;
  float variance;
} fer_moments;

/* For each column of a matrix: y = (x - mean) * factor + offset. */
typedef struct fer_column_maps {
  const float* means;
  const float* factors;
  const float* offsets;
} fer_column_maps;

typedef struct fer_normalize_routines {
  /* Unless `centred`, the mean is taken to be zero. */
  fer_moments (*moments)(const float* from, int64_t count, bool centred);

  /* For each column, of rows that are `stride` apart: its mean, and the sum of its squared
   * distances from that. */
  void (*column_moments)(float* means, float* squares, const float* from, int64_t rows,
                         int64_t stride, int64_t columns);

  /* (x - mean) * factor + offset */
  void (*map)(float* to, const float* from, int64_t count, float mean, float factor, float offset);

  /* (x - mean) * factor * scales[i] + biases[i]. `biases` may be NULL. */
  void (*map_scaled)(float* to, const float* from, int64_t count, float mean, float factor,
                     const float* scales, const float* biases);

  /* The rows follow each other. */
  void (*map_columns)(float* to, const float* from, int64_t rows, int64_t columns,
                      const fer_column_maps* maps);
} fer_normalize_routines;

FER_SIMD_DECLARE(fer_normalize_routines, fer_normalize);

#endif
