/* Plain loops, which the compiler vectorises for each instruction set. */
#include "backends/cpu/simd/heads.h"

static inline void rotate_pairs(float* restrict to, const float* restrict from,
                                const float* cosines, const float* sines, int64_t half,
                                int64_t step, int64_t gap) {
  for (int64_t pair = 0; pair < half; pair++) {
    const float real = from[pair * step];
    const float imaginary = from[(pair * step) + gap];
    to[pair * step] = (real * cosines[pair]) - (imaginary * sines[pair]);
    to[(pair * step) + gap] = (real * sines[pair]) + (imaginary * cosines[pair]);
  }
}

static void rotate(float* to, const float* from, const float* cosines, const float* sines,
                   int64_t half, bool interleaved) {
  if (interleaved) {
    rotate_pairs(to, from, cosines, sines, half, 2, 1);
  } else {
    rotate_pairs(to, from, cosines, sines, half, 1, half);
  }
}

static void blend(float* restrict to, float keep, const float* restrict from, float factor,
                  int64_t count) {
  for (int64_t index = 0; index < count; index++) {
    to[index] = (to[index] * keep) + (from[index] * factor);
  }
}

const fer_head_routines FER_SIMD(fer_heads) = {rotate, blend};
