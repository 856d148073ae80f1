/* Splits an activation into a clamp, which a kernel applies in its registers, and the rest, which
 * is applied to the stored results while they are in the cache. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_FINISH_H_
#define FERRULE_BACKENDS_CPU_SIMD_FINISH_H_

#include <math.h>

#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/vector.h"

typedef struct fer_bounds {
  bool clamps;
  bool caps; /* whether `high` matters too */
  float low;
  float high;
} fer_bounds;

FER_INLINE fer_bounds fer_bounds_of(const fer_activation* activation) {
  if (activation->kind == FER_ACTIVATION_CLIP) {
    return (fer_bounds){true, true, activation->alpha, activation->beta};
  }
  const bool rectifies = activation->kind == FER_ACTIVATION_RELU;
  return (fer_bounds){rectifies, false, rectifies ? 0 : -INFINITY, INFINITY};
}

FER_INLINE bool fer_is_applied_later(const fer_activation* activation) {
  return activation->kind != FER_ACTIVATION_NONE && !fer_bounds_of(activation).clamps;
}

/* Does nothing for an activation that only clamps. */
static inline void fer_finish_rows(const fer_activation* activation, float* data, int64_t rows,
                                   int64_t columns, int64_t step) {
  if (!fer_is_applied_later(activation)) {
    return;
  }
  if (step == columns) {
    FER_SIMD(fer_activate).apply(activation, data, data, rows * columns);
    return;
  }
  for (int64_t row = 0; row < rows; row++) {
    FER_SIMD(fer_activate).apply(activation, data + (row * step), data + (row * step), columns);
  }
}

#endif
