/* Moves floats between the lanes of a vector. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_PERMUTE_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_PERMUTE_H_

#include "backends/cpu/simd/vector.h"

/* Lane i becomes from[lanes[i]], or keeps that of `others` if lanes[i] is -1. */
FER_INLINE fer_vector fer_vector_pick(fer_vector from, fer_int_vector lanes, fer_vector others) {
#if defined(FER_ISA_AVX512)
  const fer_mask picks = _mm512_cmpge_epi32_mask((__m512i)lanes, _mm512_setzero_si512());
  return _mm512_mask_permutexvar_ps(others, picks, (__m512i)lanes, from);
#elif defined(FER_ISA_AVX2)
  return fer_vector_select(lanes, others, _mm256_permutevar8x32_ps(from, (__m256i)lanes));
#else
  const fer_int_vector at = lanes & 3;
  return fer_vector_select(lanes < 0, others,
                           (fer_vector){from[at[0]], from[at[1]], from[at[2]], from[at[3]]});
#endif
}

#endif
