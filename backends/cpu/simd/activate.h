/* Applies an activation to floats in memory. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_ACTIVATE_H_
#define FERRULE_BACKENDS_CPU_SIMD_ACTIVATE_H_

#include "backends/cpu/isa.h"
#include "core/ops/activation.h"

typedef struct fer_activate_routines {
  /* `to` may be `from`. */
  void (*apply)(const fer_activation* activation, float* to, const float* from, int64_t count);

  /* In place. The rows are `step` floats apart. */
  void (*apply_to_rows)(const fer_activation* activation, float* data, int64_t rows,
                        int64_t columns, int64_t step);
} fer_activate_routines;

FER_SIMD_DECLARE(fer_activate_routines, fer_activate);

#endif
