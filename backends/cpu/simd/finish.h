/* Splits an activation into a clamp or a leak, which a kernel applies in its registers, and the
 * rest, which is applied to the stored results while they are in the cache. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_FINISH_H_
#define FERRULE_BACKENDS_CPU_SIMD_FINISH_H_

#include <math.h>

#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/vector.h"

typedef struct fer_bounds {
  bool clamps;
  bool caps;  /* whether `high` matters too */
  bool leaks; /* if so, the lower bound is `slope` times the value */
  float low;
  float high;
  float slope;
} fer_bounds;

FER_INLINE fer_bounds fer_bounds_of(const fer_activation* activation) {
  if (activation->kind == FER_ACTIVATION_CLIP) {
    return (fer_bounds){true, true, false, activation->alpha, activation->beta, 0};
  }
  const bool rectifies = activation->kind == FER_ACTIVATION_RELU;
  const bool leaks = activation->kind == FER_ACTIVATION_LEAKY_RELU && activation->alpha > 0 &&
                     activation->alpha <= 1;
  return (fer_bounds){rectifies,        false, leaks, rectifies ? 0 : -INFINITY, INFINITY,
                      activation->alpha};
}

FER_INLINE fer_vector fer_vector_leak(fer_vector x, float slope) {
  return fer_vector_max(x * slope, x);
}

FER_INLINE fer_vector fer_vector_bound(fer_vector x, fer_bounds bounds) {
  return bounds.leaks ? fer_vector_leak(x, bounds.slope)
                      : fer_vector_clamp(x, bounds.low, bounds.high);
}

FER_INLINE bool fer_is_applied_later(const fer_activation* activation) {
  const fer_bounds bounds = fer_bounds_of(activation);
  return activation->kind != FER_ACTIVATION_NONE && !bounds.clamps && !bounds.leaks;
}

/* Does nothing for an activation that the bounds stand for. */
static inline void fer_finish_rows(const fer_activation* activation, float* data, int64_t rows,
                                   int64_t columns, int64_t step) {
  if (fer_is_applied_later(activation)) {
    FER_SIMD(fer_activate).apply_to_rows(activation, data, rows, columns, step);
  }
}

#endif
