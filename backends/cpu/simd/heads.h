/* The arithmetic on one head of RotaryEmbedding and LinearAttention. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_HEADS_H_
#define FERRULE_BACKENDS_CPU_SIMD_HEADS_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

typedef struct fer_head_routines {
  /* Rotates `half` pairs: neighbours if `interleaved`, else elements that are `half` apart. */
  void (*rotate)(float* to, const float* from, const float* cosines, const float* sines,
                 int64_t half, bool interleaved);

  /* to = to * keep + from * factor */
  void (*blend)(float* to, float keep, const float* from, float factor, int64_t count);
} fer_head_routines;

FER_SIMD_DECLARE(fer_head_routines, fer_heads);

#endif
