/* The part of vector.h for any CPU. The compiler maps it to whatever vectors the target has. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H_

#define FER_VECTOR_REGISTERS 16
#define FER_VECTOR_HAS_FMA 0

typedef fer_int_vector fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  fer_vector vector = {0};
  for (int lane = 0; lane < FER_LANES; lane++) {
    if (lane < count) {
      float value = 0;
      memcpy(&value, (const char*)from + (lane * sizeof value), sizeof value);
      vector[lane] = value;
    }
  }
  return vector;
}

FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  for (int lane = 0; lane < FER_LANES; lane++) {
    if (lane < count) {
      const float value = vector[lane];
      memcpy((char*)to + (lane * sizeof value), &value, sizeof value);
    }
  }
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
  return (a * b) + c;
}

FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) { return a < b; }
FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) { return a <= b; }
FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) { return a == b; }

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
  return (fer_vector)((mask & (fer_mask)yes) | (~mask & (fer_mask)no));
}

FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) {
  return fer_vector_select(a < b, a, b);
}

FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) {
  return fer_vector_select(a > b, a, b);
}

FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) {
  for (int lane = 0; lane < FER_LANES; lane++) {
    x[lane] = __builtin_sqrtf(x[lane]);
  }
  return x;
}

/* From 2^23 on, every float is whole; so adding that much rounds the fraction away. */
FER_INLINE fer_vector fer_vector_round(fer_vector x) {
  const fer_vector magnitude = fer_vector_abs(x);
  const fer_vector rounded = fer_vector_copy_sign((magnitude + 0x1p23f) - 0x1p23f, x);
  return fer_vector_select(magnitude < 0x1p23f, rounded, x);
}

FER_INLINE fer_vector fer_vector_floor(fer_vector x) {
  const fer_vector rounded = fer_vector_round(x);
  return fer_vector_select(x < rounded, rounded - 1.0f, rounded);
}

FER_INLINE bool fer_mask_any(fer_mask mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }

#include "backends/cpu/simd/vector_composed.h"

#endif
