/* The NEON part of vector.h. Every arm64 CPU has it, so there it is the portable build. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_NEON_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_NEON_H_

#include <arm_neon.h>

#define FER_VECTOR_REGISTERS 32
#define FER_VECTOR_HAS_FMA 1

typedef fer_int_vector fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  if (count == FER_LANES) {
    return fer_vector_load(from);
  }
  float32x2_t pair = {0};
  float last = 0;
  if ((count & 2) != 0) {
    memcpy(&pair, from, sizeof pair);
  }
  if ((count & 1) != 0) {
    memcpy(&last, (const char*)from + ((count & 2) * sizeof last), sizeof last);
  }
  return (count & 2) != 0 ? (fer_vector){pair[0], pair[1], last, 0} : (fer_vector){last, 0, 0, 0};
}

FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  if (count == FER_LANES) {
    fer_vector_store(to, vector);
    return;
  }
  const float32x2_t pair = vget_low_f32(vector);
  const float last = (count & 2) != 0 ? vector[2] : vector[0];
  if ((count & 2) != 0) {
    memcpy(to, &pair, sizeof pair);
  }
  if ((count & 1) != 0) {
    memcpy((char*)to + ((count & 2) * sizeof last), &last, sizeof last);
  }
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
  return vfmaq_f32(c, a, b);
}

FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) { return a < b; }
FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) { return a <= b; }
FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) { return a == b; }

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
  return vbslq_f32((uint32x4_t)mask, yes, no);
}

FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) { return vminq_f32(a, b); }
FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) { return vmaxq_f32(a, b); }
FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) { return vsqrtq_f32(x); }
FER_INLINE fer_vector fer_vector_round(fer_vector x) { return vrndnq_f32(x); }
FER_INLINE fer_vector fer_vector_floor(fer_vector x) { return vrndmq_f32(x); }
FER_INLINE bool fer_mask_any(fer_mask mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }
FER_INLINE float fer_vector_sum(fer_vector x) { return vaddvq_f32(x); }
FER_INLINE float fer_vector_largest(fer_vector x) { return vmaxvq_f32(x); }

FER_INLINE fer_vector fer_vector_load_halves(const void* from) {
  float16x4_t halves;
  memcpy(&halves, from, sizeof halves);
  return vcvt_f32_f16(halves);
}

FER_INLINE void fer_vector_store_halves(void* to, fer_vector vector) {
  const float16x4_t halves = vcvt_f16_f32(vector);
  memcpy(to, &halves, sizeof halves);
}

#endif
