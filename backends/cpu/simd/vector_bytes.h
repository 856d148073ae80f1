/* Vectors of one byte for each lane, in memory. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_BYTES_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_BYTES_H_

#include "backends/cpu/simd/vector.h"

FER_INLINE fer_int_vector fer_int_vector_load(const void* from) {
  return (fer_int_vector)fer_vector_load(from);
}

/* Reads FER_LANES unsigned bytes. */
FER_INLINE fer_int_vector fer_vector_load_bytes(const uint8_t* from) {
#if defined(FER_ISA_AVX512)
  return (fer_int_vector)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void*)from));
#elif defined(FER_ISA_AVX2)
  return (fer_int_vector)_mm256_cvtepu8_epi32(_mm_loadu_si64(from));
#elif defined(__wasm_simd128__)
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
#else
  return (fer_int_vector){from[0], from[1], from[2], from[3]};
#endif
}

/* The same, but it touches only the first `count` of them, and the rest are zero. */
FER_INLINE fer_int_vector fer_vector_load_bytes_up_to(const uint8_t* from, int64_t count) {
  if (count >= FER_LANES) {
    return fer_vector_load_bytes(from);
  }
#if defined(FER_ISA_AVX512)
  return (fer_int_vector)_mm512_cvtepu8_epi32(
      _mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from));
#else
  uint8_t bytes[FER_LANES] = {0};
  return fer_vector_load_bytes(memcpy(bytes, from, (size_t)count));
#endif
}

/* Writes the low byte of each of the first `count` lanes, and at most FER_LANES. */
FER_INLINE void fer_vector_store_bytes(uint8_t* to, fer_int_vector values, int64_t count) {
#if defined(FER_ISA_AVX512)
  const __m128i bytes = _mm512_cvtepi32_epi8((__m512i)values);
#elif defined(__aarch64__)
  const int16x4_t halves = vmovn_s32((int32x4_t)values);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
#elif defined(FER_ISA_AVX2)
  const __m256i low = (__m256i)(values & 0xff);
  const __m128i halves =
      _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  const __m128i bytes = _mm_packus_epi16(halves, halves);
#else
  typedef uint8_t byte_vector __attribute__((vector_size(FER_LANES)));
  const byte_vector bytes = __builtin_convertvector(values, byte_vector);
#endif
  if (count >= FER_LANES) {
    memcpy(to, &bytes, FER_LANES);
    return;
  }
#if defined(FER_ISA_AVX512)
  _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), bytes);
#else
  const __typeof__(bytes) copy = bytes;
  memcpy(to, &copy, (size_t)count);
#endif
}

/* Rounds to even, adds `zero`, and saturates to [low, high]. NaN gives `low`. */
FER_INLINE fer_int_vector fer_vector_quantise_within(fer_vector x, fer_vector zero, float low,
                                                     float high) {
  const fer_vector rounder = fer_vector_splat(0x1.8p23f); /* sums with it have no fraction */
  const fer_vector floor = low - zero;
  const fer_vector raised = fer_vector_select(fer_vector_less(floor, x), x, floor);
  const fer_vector rounded = fer_vector_min(raised, high - zero) + rounder;
  return (fer_int_vector)((fer_bits_vector)rounded - (fer_bits_vector)(rounder - zero));
}

/* The same, to the 256 values from `low` on. */
FER_INLINE fer_int_vector fer_vector_quantise(fer_vector x, fer_vector zero, float low) {
  return fer_vector_quantise_within(x, zero, low, low + 255.0f);
}

#endif
