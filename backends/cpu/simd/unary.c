#include "backends/cpu/simd/unary.h"

#include <math.h>

#include "backends/cpu/simd/vector_math.h"

/* sin(x), or with `phase` 0.5, cos(x), for |x| below SINE_LIMIT. */
FER_INLINE fer_vector reduced_sine(fer_vector x, float phase) {
  static const float series[] = {2.60497268e-06f, -0.000198092574f, 0.00833306182f, -0.166666597f};
#if FER_VECTOR_HAS_FMA
#define SINE_LIMIT 30000.0f
  static const float pi_parts[] = {0x1.921fb6p1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f};
#else
#define SINE_LIMIT 1000.0f
  /* All but the last are short enough for their multiples to be exact. */
  static const float pi_parts[] = {0x1.92p1f, 0x1.fb4p-11f, 0x1.444p-23f, 0x1.68c234p-38f};
#endif
  const fer_vector shifted =
      fer_vector_fma(x, fer_vector_splat((float)M_1_PI), fer_vector_splat(phase)) + 0x1.8p23f;
  const fer_vector half_turns = (shifted - 0x1.8p23f) - phase;
  fer_vector rest = x;
  for (size_t i = 0; i < FER_COUNT_OF(pi_parts); i++) {
    rest = fer_vector_fma(half_turns, fer_vector_splat(-pi_parts[i]), rest);
  }
  rest = (fer_vector)((fer_bits_vector)rest ^ ((fer_bits_vector)shifted << 31));
  const fer_vector square = rest * rest;
  return fer_vector_fma(square * rest, fer_vector_polynomial(square, series, 4), rest);
}

/* Arguments too large to reduce here go to the C library. */
FER_INLINE fer_vector sinusoid(fer_vector x, float phase, float (*exact)(float)) {
  fer_vector result = reduced_sine(x, phase);
  if (fer_mask_any(fer_vector_less(fer_vector_splat(SINE_LIMIT), fer_vector_abs(x)))) {
    for (int lane = 0; lane < FER_LANES; lane++) {
      result[lane] = fabsf(x[lane]) > SINE_LIMIT ? exact(x[lane]) : result[lane];
    }
  }
  return result;
}

FER_INLINE fer_vector sign_of(fer_vector x) {
  const fer_mask is_signed = fer_vector_less(fer_vector_zero(), fer_vector_abs(x));
  return fer_vector_select(is_signed, fer_vector_copy_sign(fer_vector_splat(1), x), x + 0.0f);
}

#define DEFINE_MAP(name, expression)                                   \
  static void name(float* to, const float* from, int64_t count) {      \
    for (int64_t i = 0; i < count; i += FER_LANES) {                   \
      const fer_vector x = fer_vector_load_up_to(from + i, count - i); \
      fer_vector_store_up_to(to + i, (expression), count - i);         \
    }                                                                  \
  }

DEFINE_MAP(map_abs, fer_vector_abs(x))
DEFINE_MAP(map_neg, -x)
DEFINE_MAP(map_sign, sign_of(x))
DEFINE_MAP(map_reciprocal, 1.0f / x)
DEFINE_MAP(map_sqrt, fer_vector_sqrt(x))
DEFINE_MAP(map_floor, fer_vector_floor(x))
DEFINE_MAP(map_ceil, -fer_vector_floor(-x))
DEFINE_MAP(map_round, fer_vector_round(x))
DEFINE_MAP(map_exp, fer_vector_exp(x))
DEFINE_MAP(map_log, fer_vector_log(x))
DEFINE_MAP(map_erf, fer_vector_erf(x))
DEFINE_MAP(map_sin, sinusoid(x, 0, sinf))
DEFINE_MAP(map_cos, sinusoid(x, 0.5f, cosf))

static void invert(uint8_t* to, const uint8_t* from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    to[i] = from[i] == 0;
  }
}

const fer_unary_routines FER_SIMD(fer_unary) = {
    .invert = invert,
    .of_kind =
        {
            [FER_UNARY_ABS] = map_abs,
            [FER_UNARY_NEG] = map_neg,
            [FER_UNARY_SIGN] = map_sign,
            [FER_UNARY_RECIPROCAL] = map_reciprocal,
            [FER_UNARY_SQRT] = map_sqrt,
            [FER_UNARY_FLOOR] = map_floor,
            [FER_UNARY_CEIL] = map_ceil,
            [FER_UNARY_ROUND] = map_round,
            [FER_UNARY_EXP] = map_exp,
            [FER_UNARY_LOG] = map_log,
            [FER_UNARY_ERF] = map_erf,
            [FER_UNARY_SIN] = map_sin,
            [FER_UNARY_COS] = map_cos,
        },
};
