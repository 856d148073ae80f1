/* Sums of products of neighbouring small integers, each into the 32-bit lane that holds them. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_DOT_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_DOT_H_

#include "backends/cpu/simd/vector.h"

typedef int16_t fer_short_vector __attribute__((vector_size(4 * FER_LANES)));
typedef uint16_t fer_unsigned_short_vector __attribute__((vector_size(4 * FER_LANES)));

FER_INLINE fer_bits_vector fer_bits_load(const void* from) {
  return (fer_bits_vector)fer_vector_load(from);
}

/* The four bytes at `from`, in every lane. */
FER_INLINE fer_bits_vector fer_bits_splat_word(const void* from) {
  uint32_t word = 0;
  memcpy(&word, from, sizeof word);
  return word + (fer_bits_vector){0};
}

/* The even or the odd bytes, widened to 16 bits. */
FER_INLINE fer_short_vector fer_unsigned_bytes(fer_bits_vector bytes, bool odd) {
  const fer_unsigned_short_vector pairs = (fer_unsigned_short_vector)bytes;
  return (fer_short_vector)(odd ? pairs >> 8 : pairs & 0xff);
}

FER_INLINE fer_short_vector fer_signed_bytes(fer_bits_vector bytes, bool odd) {
  const fer_unsigned_short_vector pairs = (fer_unsigned_short_vector)bytes;
  return (fer_short_vector)(odd ? pairs : pairs << 8) >> 8;
}

/* Each instruction set defines these. Bytes of `a` are unsigned, and those of `b` signed.
 *
 *   fer_add_pairs(sum, a, b)       adds two products of 16-bit numbers, each of which fits 16 bits
 *   fer_byte_pairs(a, b)           sums of two products of bytes, which must fit 16 bits;
 *                                  FER_HAS_BYTE_PAIRS says whether that is one instruction
 *   fer_add_quads(sum, a, b)       adds four products of bytes, with FER_QUAD_OFFSET taken off each
 *                                  byte of `a`; needs fer_cpu_has_byte_dot()
 *
 * Those that add to a sum are assembly for two reasons. Dot products are chosen at run time, so the
 * compiler must not use them elsewhere; and it would copy or spill the sums around intrinsics. */
#if defined(FER_ISA_AVX512) || defined(FER_ISA_AVX2)

enum { FER_HAS_BYTE_PAIRS = 1, FER_QUAD_OFFSET = 0 };

FER_INLINE fer_bits_vector fer_add_pairs(fer_bits_vector sum, fer_short_vector a,
                                         fer_short_vector b) {
  fer_bits_vector product;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=v"(product) : "v"(a), "v"(b));
  return sum;
}

FER_INLINE fer_short_vector fer_byte_pairs(fer_bits_vector a, fer_bits_vector b) {
#if defined(FER_ISA_AVX512)
  return (fer_short_vector)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
#else
  return (fer_short_vector)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
#endif
}

FER_INLINE fer_bits_vector fer_add_quads(fer_bits_vector sum, fer_bits_vector a,
                                         fer_bits_vector b) {
#if defined(FER_ISA_AVX512)
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#endif
  return sum;
}

#else

FER_INLINE fer_short_vector fer_byte_pairs(fer_bits_vector a, fer_bits_vector b) {
  return (fer_unsigned_bytes(a, false) * fer_signed_bytes(b, false)) +
         (fer_unsigned_bytes(a, true) * fer_signed_bytes(b, true));
}

#if defined(__aarch64__)

enum { FER_HAS_BYTE_PAIRS = 0, FER_QUAD_OFFSET = 128 };

FER_INLINE fer_bits_vector fer_add_pairs(fer_bits_vector sum, fer_short_vector a,
                                         fer_short_vector b) {
  return (fer_bits_vector)vpadalq_s16((int32x4_t)sum, (int16x8_t)(a * b));
}

/* SDOT takes signed bytes on both sides. */
FER_INLINE fer_bits_vector fer_add_quads(fer_bits_vector sum, fer_bits_vector a,
                                         fer_bits_vector b) {
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
          : "+w"(sum)
          : "w"(a ^ 0x80808080U), "w"(b));
  return sum;
}

#else

enum { FER_HAS_BYTE_PAIRS = 0, FER_QUAD_OFFSET = 0 };

FER_INLINE fer_bits_vector fer_add_pairs(fer_bits_vector sum, fer_short_vector a,
                                         fer_short_vector b) {
#if defined(__wasm_simd128__)
  return sum + (fer_bits_vector)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
#else
  const fer_bits_vector products = (fer_bits_vector)(a * b);
  const fer_int_vector low = (fer_int_vector)(products << 16) >> 16;
  return sum + (fer_bits_vector)(low + ((fer_int_vector)products >> 16));
#endif
}

FER_INLINE fer_bits_vector fer_add_quads(fer_bits_vector sum, fer_bits_vector a,
                                         fer_bits_vector b) {
  sum = fer_add_pairs(sum, fer_unsigned_bytes(a, false), fer_signed_bytes(b, false));
  return fer_add_pairs(sum, fer_unsigned_bytes(a, true), fer_signed_bytes(b, true));
}

#endif
#endif

/* Adds both 16-bit halves of each lane. */
FER_INLINE fer_bits_vector fer_add_halves(fer_bits_vector sum, fer_short_vector halves) {
  return fer_add_pairs(sum, halves, (fer_short_vector){0} + 1);
}

#endif
