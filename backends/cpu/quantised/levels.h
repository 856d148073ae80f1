/* Turns a Relu or a Clip before a QuantizeLinear into narrower bounds on its levels. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_LEVELS_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_LEVELS_H_

#include <math.h>

#include "backends/cpu/simd/quantise.h"
#include "core/ops/activation.h"

/* Any other activation is taken as none. The bounds are within the dtype for every scale. */
static inline fer_levels fer_levels_of(fer_dtype dtype, float scale, float zero,
                                       const fer_activation* activation) {
  const float lowest = dtype == FER_INT8 ? INT8_MIN : 0;
  const float highest = lowest + UINT8_MAX;
  if (!fer_is_clamp(activation)) {
    return (fer_levels){zero, lowest, highest};
  }
  const bool clips = activation->kind == FER_ACTIVATION_CLIP;
  const float ceiling = clips ? activation->beta : INFINITY;
  const float floor = clips ? fminf(activation->alpha, ceiling) : 0;
  const float first = fminf(fmaxf(nearbyintf(floor / scale) + zero, lowest), highest);
  const float second = fminf(fmaxf(nearbyintf(ceiling / scale) + zero, lowest), highest);
  return (fer_levels){zero, fminf(first, second), fmaxf(first, second)};
}

#endif
