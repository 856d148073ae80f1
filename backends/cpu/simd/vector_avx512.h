/* The AVX-512 part of vector.h. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_AVX512_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_AVX512_H_

#include <immintrin.h>

#define FER_VECTOR_REGISTERS 32
#define FER_VECTOR_HAS_FMA 1

typedef __mmask16 fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  return _mm512_maskz_loadu_ps((fer_mask)((1U << count) - 1), from);
}

FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  _mm512_mask_storeu_ps(to, (fer_mask)((1U << count) - 1), vector);
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
  return _mm512_fmadd_ps(a, b, c);
}

FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) { return _mm512_min_ps(a, b); }
FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) { return _mm512_max_ps(a, b); }
FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) { return _mm512_sqrt_ps(x); }

FER_INLINE fer_vector fer_vector_round(fer_vector x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

FER_INLINE fer_vector fer_vector_floor(fer_vector x) { return _mm512_floor_ps(x); }

FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
  return _mm512_mask_blend_ps(mask, no, yes);
}

FER_INLINE bool fer_mask_any(fer_mask mask) { return mask != 0; }
FER_INLINE float fer_vector_sum(fer_vector x) { return _mm512_reduce_add_ps(x); }
FER_INLINE float fer_vector_largest(fer_vector x) { return _mm512_reduce_max_ps(x); }

FER_INLINE fer_vector fer_vector_load_halves(const void* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

FER_INLINE void fer_vector_store_halves(void* to, fer_vector vector) {
  _mm256_storeu_si256(to, _mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

#endif
