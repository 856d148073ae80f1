/* Softmax of float32 matrices, or with `logarithm` its logarithm. `to` may be `from`. Where every
 * element is minus infinity, the results are NaN. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_SOFTMAX_H_
#define FERRULE_BACKENDS_CPU_SIMD_SOFTMAX_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

typedef struct fer_softmax_routines {
  /* The rows follow each other. */
  void (*each_row)(float* to, const float* from, int64_t rows, int64_t columns, bool logarithm);
  /* The rows are `stride` apart, in both. */
  void (*each_column)(float* to, const float* from, int64_t rows, int64_t stride, int64_t columns,
                      bool logarithm);
} fer_softmax_routines;

FER_SIMD_DECLARE(fer_softmax_routines, fer_softmax);

#endif
