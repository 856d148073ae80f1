/* The WebAssembly part of vector.h. A module cannot choose instructions at run time, so this is the
 * portable build, and the host chooses between a module with relaxed SIMD and one without. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_WASM_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_WASM_H_

#include <wasm_simd128.h>

/* On x86, V8 keeps one of the 16 to itself, and loads all of a step's operands before using any. */
#define FER_VECTOR_REGISTERS 12
/* Even relaxed SIMD does not promise to round only once. */
#define FER_VECTOR_HAS_FMA 0

typedef fer_int_vector fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  if (count == FER_LANES) {
    return fer_vector_load(from);
  }
  if (count < 2) {
    return count == 1 ? (fer_vector)wasm_v128_load32_zero(from) : fer_vector_zero();
  }
  const v128_t pair = wasm_v128_load64_zero(from);
  return (fer_vector)(count == 3 ? wasm_v128_load32_lane((const char*)from + 8, pair, 2) : pair);
}

FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  if (count == FER_LANES) {
    fer_vector_store(to, vector);
  } else if (count == 1) {
    wasm_v128_store32_lane(to, (v128_t)vector, 0);
  } else if (count >= 2) {
    wasm_v128_store64_lane(to, (v128_t)vector, 0);
    if (count == 3) {
      wasm_v128_store32_lane((char*)to + 8, (v128_t)vector, 2);
    }
  }
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
  return (a * b) + c;
#endif
}

FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) { return a < b; }
FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) { return a <= b; }
FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) { return a == b; }

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
#ifdef __wasm_relaxed_simd__
  return (fer_vector)wasm_i32x4_relaxed_laneselect((v128_t)yes, (v128_t)no, mask);
#else
  return (fer_vector)wasm_v128_bitselect((v128_t)yes, (v128_t)no, mask);
#endif
}

/* These pass on a NaN in their first operand, and are one instruction on x86. */
FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) {
  return __builtin_wasm_pmin_f32x4(b, a);
}

FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) {
  return __builtin_wasm_pmax_f32x4(b, a);
}

FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) { return __builtin_wasm_sqrt_f32x4(x); }
FER_INLINE fer_vector fer_vector_round(fer_vector x) { return __builtin_wasm_nearest_f32x4(x); }
FER_INLINE fer_vector fer_vector_floor(fer_vector x) { return __builtin_wasm_floor_f32x4(x); }
FER_INLINE bool fer_mask_any(fer_mask mask) { return wasm_v128_any_true(mask); }

#include "backends/cpu/simd/vector_composed.h"

#endif
