/* Vectors of FER_LANES floats, for the files of this folder. They are the compiler's own vector
 * types, so + - * / and v[lane] work, also with a float on one side; integer vectors have the
 * bitwise operators and shifts too. No pointer needs alignment.
 *
 * Each instruction set defines what follows in a header of its own:
 *
 *   FER_LANES, FER_VECTOR_REGISTERS, FER_VECTOR_HAS_FMA
 *   fer_mask                            a truth value for each lane; & | ^ combine them
 *   fer_vector_load_part(from, count)   touches `count` floats, 0 to FER_LANES; the rest are zero
 *   fer_vector_store_part(to, v, count)
 *   fer_vector_load_halves(from), _store_halves(to, v)   FER_LANES float16 values
 *   fer_vector_fma(a, b, c)             a * b + c
 *   fer_vector_min(a, b), _max(a, b)    a NaN in `b` is passed on; one in `a` may be dropped
 *   fer_vector_sqrt(v)
 *   fer_vector_round(v), _floor(v)      the former takes ties to even
 *   fer_vector_less(a, b), _less_equal(a, b), _equal(a, b)
 *   fer_vector_select(mask, yes, no)
 *   fer_mask_any(mask)
 *   fer_vector_sum(v), _largest(v)      across the lanes; the latter may drop a NaN */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "backends/cpu/isa.h"

#define FER_INLINE static inline __attribute__((always_inline))

#if defined(FER_ISA_AVX512)
#define FER_LANES 16
#elif defined(FER_ISA_AVX2)
#define FER_LANES 8
#else
#define FER_LANES 4
#endif

/* A cast between these keeps the bits. */
typedef float fer_vector __attribute__((vector_size(4 * FER_LANES)));
typedef int32_t fer_int_vector __attribute__((vector_size(4 * FER_LANES)));
typedef uint32_t fer_bits_vector __attribute__((vector_size(4 * FER_LANES)));

FER_INLINE fer_vector fer_vector_zero(void) { return (fer_vector){0}; }

FER_INLINE fer_vector fer_vector_splat(float value) { return value - fer_vector_zero(); }

FER_INLINE fer_vector fer_vector_load(const void* from) {
  fer_vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

FER_INLINE void fer_vector_store(void* to, fer_vector vector) {
  memcpy(to, &vector, sizeof vector);
}

FER_INLINE fer_vector fer_vector_abs(fer_vector x) {
  return (fer_vector)((fer_bits_vector)x & 0x7fffffffU);
}

FER_INLINE fer_vector fer_vector_copy_sign(fer_vector magnitude, fer_vector sign) {
  return (fer_vector)((fer_bits_vector)fer_vector_abs(magnitude) |
                      ((fer_bits_vector)sign & 0x80000000U));
}

FER_INLINE fer_vector fer_vector_from_ints(fer_int_vector x) {
  return __builtin_convertvector(x, fer_vector);
}

/* Rounds towards zero. The values must be in range. */
FER_INLINE fer_int_vector fer_vector_to_ints(fer_vector x) {
  return __builtin_convertvector(x, fer_int_vector);
}

#if defined(FER_ISA_AVX512)
#include "backends/cpu/simd/vector_avx512.h"
#elif defined(FER_ISA_AVX2)
#include "backends/cpu/simd/vector_avx2.h"
#elif defined(__aarch64__)
#include "backends/cpu/simd/vector_neon.h"
#elif defined(__wasm_simd128__)
#include "backends/cpu/simd/vector_wasm.h"
#else
#include "backends/cpu/simd/vector_portable.h"
#endif

/* These two take any `count` from 0 up, and touch at most FER_LANES floats. */
FER_INLINE fer_vector fer_vector_load_up_to(const void* from, int64_t count) {
  return count >= FER_LANES ? fer_vector_load(from) : fer_vector_load_part(from, (int)count);
}

FER_INLINE void fer_vector_store_up_to(void* to, fer_vector vector, int64_t count) {
  if (count >= FER_LANES) {
    fer_vector_store(to, vector);
  } else {
    fer_vector_store_part(to, vector, (int)count);
  }
}

/* True in the first `count` lanes. */
FER_INLINE fer_mask fer_mask_first(int count) {
  static const float lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return fer_vector_less(fer_vector_load(lanes), fer_vector_splat((float)count));
}

/* As fer_vector_load_part(), with `filler` in the other lanes. */
FER_INLINE fer_vector fer_vector_load_padded(const void* from, int count, float filler) {
  return fer_vector_select(fer_mask_first(count), fer_vector_load_part(from, count),
                           fer_vector_splat(filler));
}

/* Passes a NaN on. Gives `high` if the bounds cross. */
FER_INLINE fer_vector fer_vector_clamp(fer_vector x, float low, float high) {
  return fer_vector_min(fer_vector_splat(high), fer_vector_max(fer_vector_splat(low), x));
}

FER_INLINE float fer_vector_smallest(fer_vector x) { return -fer_vector_largest(-x); }

#endif
