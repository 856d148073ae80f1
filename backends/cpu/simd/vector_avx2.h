/* The AVX2 part of vector.h. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_AVX2_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_AVX2_H_

#include <immintrin.h>

#define FER_VECTOR_REGISTERS 16
#define FER_VECTOR_HAS_FMA 1

typedef fer_int_vector fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  const fer_mask mask = (fer_int_vector){0, 1, 2, 3, 4, 5, 6, 7} < count;
  return _mm256_maskload_ps(from, (__m256i)mask);
}

/* In pieces, because a masked store takes dozens of cycles on AMD processors. */
FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  if (count == FER_LANES) {
    fer_vector_store(to, vector);
    return;
  }
  char* next = to;
  __m128 rest = _mm256_castps256_ps128(vector);
  if ((count & 4) != 0) {
    memcpy(next, &rest, 4 * sizeof(float));
    next += 4 * sizeof(float);
    rest = _mm256_extractf128_ps(vector, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(next, _mm_castps_si128(rest));
    next += 2 * sizeof(float);
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) {
    const float last = _mm_cvtss_f32(rest);
    memcpy(next, &last, sizeof last);
  }
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
  return _mm256_fmadd_ps(a, b, c);
}

FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) { return _mm256_min_ps(a, b); }
FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) { return _mm256_max_ps(a, b); }
FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) { return _mm256_sqrt_ps(x); }

FER_INLINE fer_vector fer_vector_round(fer_vector x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

FER_INLINE fer_vector fer_vector_floor(fer_vector x) { return _mm256_floor_ps(x); }
FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) { return a < b; }
FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) { return a <= b; }
FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) { return a == b; }

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
  return _mm256_blendv_ps(no, yes, (fer_vector)mask);
}

FER_INLINE bool fer_mask_any(fer_mask mask) { return _mm256_movemask_ps((fer_vector)mask) != 0; }

FER_INLINE float fer_vector_sum(fer_vector x) {
  const __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  const __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

FER_INLINE float fer_vector_largest(fer_vector x) {
  const __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
  return two[0] > two[1] ? two[0] : two[1];
}

FER_INLINE fer_vector fer_vector_load_halves(const void* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

FER_INLINE void fer_vector_store_halves(void* to, fer_vector vector) {
  _mm_storeu_si128(to, _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

#endif
