/* Elementary functions of vectors. Each passes a NaN on, has the right limits at the infinities,
 * and is within a few units in the last place unless it says otherwise. The polynomials are minimax
 * fits over the ranges that they are given. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_MATH_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_MATH_H_

#include <float.h>

#include "backends/cpu/simd/vector.h"

#define FER_LOG2_E 1.44269504f
/* ln 2 in two parts, of which the first has so few bits that its small multiples are exact. */
#define FER_LN2_HIGH 0x1.62e4p-1f
#define FER_LN2_LOW 0x1.7f7d1cp-20f
/* Adding this to a small number rounds it, and leaves its biased value in the low bits. */
#define FER_EXPONENT_MAGIC (0x1.8p23f + 127)

/* The coefficients start with the highest power's. */
FER_INLINE fer_vector fer_vector_polynomial(fer_vector x, const float* coefficients, int count) {
  fer_vector sum = fer_vector_splat(coefficients[0]);
#pragma GCC unroll 16
  for (int i = 1; i < count; i++) {
    sum = fer_vector_fma(sum, x, fer_vector_splat(coefficients[i]));
  }
  return sum;
}

/* exp(x) = 2^exponent * (1 + fraction). */
typedef struct fer_exp_parts {
  fer_vector exponent;
  fer_vector power; /* 2^exponent, if that is a normal number */
  fer_vector fraction;
} fer_exp_parts;

FER_INLINE fer_exp_parts fer_vector_exp_parts(fer_vector x) {
  static const float series[] = {0.0013882519f, 0.00836660061f, 0.0416672006f, 0.166665435f,
                                 0.49999997f};
  const fer_vector magic = fer_vector_splat(FER_EXPONENT_MAGIC);
  const fer_vector shifted = fer_vector_fma(x, fer_vector_splat(FER_LOG2_E), magic);
  const fer_vector exponent = shifted - magic;
  fer_vector rest = fer_vector_fma(exponent, fer_vector_splat(-FER_LN2_HIGH), x);
  rest = fer_vector_fma(exponent, fer_vector_splat(-FER_LN2_LOW), rest);
  return (fer_exp_parts){
      .exponent = exponent,
      .power = (fer_vector)((fer_bits_vector)shifted << 23),
      .fraction = fer_vector_fma(rest * rest, fer_vector_polynomial(rest, series, 5), rest),
  };
}

/* exp(x) for x <= 88, as softmax needs it. Gives 0 below 1e-38, since subnormal numbers are slow.
 */
FER_INLINE fer_vector fer_vector_exp_bounded(fer_vector x) {
  /* At this bound the biased exponent is 0, which makes the power 0. */
  const fer_exp_parts parts = fer_vector_exp_parts(fer_vector_max(fer_vector_splat(-88.0f), x));
  return fer_vector_fma(parts.power, parts.fraction, parts.power);
}

/* For a whole `exponent` in [-126, 127]. */
FER_INLINE fer_vector fer_vector_power_of_two(fer_vector exponent) {
  return (fer_vector)((fer_bits_vector)(exponent + FER_EXPONENT_MAGIC) << 23);
}

FER_INLINE fer_vector fer_vector_exp(fer_vector x) {
  const fer_exp_parts parts = fer_vector_exp_parts(fer_vector_clamp(x, -104.0f, 89.0f));
  const fer_vector half = fer_vector_round(parts.exponent * 0.5f);
  const fer_vector first = fer_vector_power_of_two(half);
  return fer_vector_fma(first, parts.fraction, first) *
         fer_vector_power_of_two(parts.exponent - half);
}

/* exp(x) - 1 for x <= 88. */
FER_INLINE fer_vector fer_vector_expm1_bounded(fer_vector x) {
  const fer_exp_parts parts = fer_vector_exp_parts(fer_vector_max(fer_vector_splat(-20.0f), x));
  return fer_vector_fma(parts.power, parts.fraction, parts.power - 1.0f);
}

FER_INLINE fer_vector fer_vector_log(fer_vector x) {
  static const float series[] = {2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3};
  const uint32_t root_half_bits = 0x3f3504f3;
  const fer_vector zero = fer_vector_zero();
  const fer_vector infinity = fer_vector_splat(__builtin_inff());
  const fer_mask tiny = fer_vector_less(x, fer_vector_splat(FLT_MIN));
  const fer_bits_vector bits =
      (fer_bits_vector)fer_vector_select(tiny, x * 0x1p23f, x) - root_half_bits;
  const fer_vector exponent = fer_vector_from_ints((fer_int_vector)bits >> 23) -
                              fer_vector_select(tiny, fer_vector_splat(23), zero);
  /* x = 2^exponent * (1 + f), and log(1 + f) = 2 atanh(s). */
  const fer_vector f = (fer_vector)((bits & 0x7fffffU) + root_half_bits) - 1.0f;
  const fer_vector s = f / (f + 2.0f);
  const fer_vector tail = fer_vector_fma(s * s, fer_vector_polynomial(s * s, series, 4), -f);
  const fer_vector low = fer_vector_fma(s, tail, exponent * FER_LN2_LOW) + f;
  const fer_vector result = fer_vector_fma(exponent, fer_vector_splat(FER_LN2_HIGH), low);
  fer_vector special = fer_vector_select(fer_vector_equal(x, zero), -infinity, x);
  special =
      fer_vector_select(fer_vector_less(x, zero), fer_vector_splat(__builtin_nanf("")), special);
  return fer_vector_select(fer_vector_less(zero, x) & fer_vector_less(x, infinity), result,
                           special);
}

FER_INLINE fer_vector fer_vector_sigmoid(fer_vector x) {
  const fer_vector small = fer_vector_exp_bounded(-fer_vector_abs(x));
  const fer_mask negative = fer_vector_less(x, fer_vector_zero());
  return fer_vector_select(negative, small, fer_vector_splat(1)) / (small + 1.0f);
}

/* x * sigmoid(gate). At the upper bound the biased exponent is 255, which makes the power infinite.
 */
FER_INLINE fer_vector fer_vector_gate(fer_vector x, fer_vector gate) {
  const fer_exp_parts parts = fer_vector_exp_parts(fer_vector_clamp(-gate, -88.0f, 88.8f));
  return x / fer_vector_fma(parts.power, parts.fraction + 1.0f, fer_vector_splat(1));
}

FER_INLINE fer_vector fer_vector_tanh(fer_vector x) {
  const fer_vector change = fer_vector_expm1_bounded(fer_vector_abs(x) * -2.0f);
  return fer_vector_copy_sign(change / (change + 2.0f), x);
}

FER_INLINE fer_vector fer_vector_erf(fer_vector x) {
  /* log(erfc(t)) / t */
  static const float series[] = {-4.0703726e-05f,  0.000380969053f, -0.00125165482f,
                                 -0.000205847144f, 0.0193218123f,   -0.102814443f,
                                 -0.636616468f,    -1.12837923f};
  const fer_vector t = fer_vector_min(fer_vector_splat(4.2f), fer_vector_abs(x));
  return fer_vector_copy_sign(fer_vector_expm1_bounded(t * fer_vector_polynomial(t, series, 8)), x);
}

/* The error is below 2e-7 * |x|. */
FER_INLINE fer_vector fer_vector_gelu(fer_vector x) {
  /* log2(erfc(t / sqrt(2))) / t, and 2^r / 2 */
  static const float series[] = {-3.67019148e-06f, 4.85801949e-05f, -0.000225719525f,
                                 -5.24981979e-05f, 0.0069688707f,   -0.0524425345f,
                                 -0.459221711f,    -1.15110416f};
  static const float powers[] = {0.00066323747f, 0.00483576022f, 0.0277536679f,
                                 0.120111212f,   0.346573502f,   0.5f};
  const fer_vector t = fer_vector_min(fer_vector_splat(16), fer_vector_abs(x));
  const fer_vector exponent =
      fer_vector_max(fer_vector_splat(-127), t * fer_vector_polynomial(t, series, 8));
  const fer_vector shifted = exponent + FER_EXPONENT_MAGIC;
  const fer_vector rest = exponent - (shifted - FER_EXPONENT_MAGIC);
  const fer_vector weight = t * (fer_vector)((fer_bits_vector)shifted << 23);
  return fer_vector_fma(-weight, fer_vector_polynomial(rest, powers, 6),
                        fer_vector_max(fer_vector_zero(), x));
}

FER_INLINE fer_vector fer_vector_gelu_tanh(fer_vector x) {
  const fer_vector slope = fer_vector_fma(x * x, fer_vector_splat(1.59576912f * 0.044715f),
                                          fer_vector_splat(1.59576912f));
  return fer_vector_gate(fer_vector_max(fer_vector_splat(-FLT_MAX), x), x * slope);
}

/* log(1 + x), for a finite x above -1. */
FER_INLINE fer_vector fer_vector_log1p(fer_vector x) {
  const fer_vector sum = x + 1.0f;
  const fer_vector lost = x - (sum - 1.0f);
  return fer_vector_log(sum) + (lost / sum);
}

FER_INLINE fer_vector fer_vector_softplus(fer_vector x) {
  const fer_vector small = fer_vector_exp_bounded(-fer_vector_abs(x));
  return fer_vector_max(fer_vector_zero(), x) + fer_vector_log1p(small);
}

FER_INLINE fer_vector fer_vector_mish(fer_vector x) {
  const fer_vector power = fer_vector_exp_bounded(fer_vector_min(fer_vector_splat(20), x));
  const fer_vector excess = power * (power + 2.0f);
  return x * (excess / (excess + 2.0f));
}

#endif
