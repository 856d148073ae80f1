/* Float operations that a driver leaves undefined or inexact. */

float with_sign_of(float magnitude, float model) {
  const uint sign_bit = floatBitsToUint(model) & 0x80000000u;
  return uintBitsToFloat((floatBitsToUint(magnitude) & 0x7fffffffu) | sign_bit);
}

bool is_finite(float x) { return (floatBitsToUint(x) & 0x7f800000u) != 0x7f800000u; }

/* Exact where the quotient can be, which matters to a Floor or a rounding after it. */
float quotient_of(float a, float b) {
  precise float rough = a / b;
  precise float correction = fma(-rough, b, a) / b;
  precise float corrected = rough + correction;
  return is_finite(correction) && correction != 0.0 ? corrected : rough;
}

/* These two keep a NaN. */
float smaller_of(float a, float b) { return is_nan(b) ? b : a < b || is_nan(a) ? a : b; }
float larger_of(float a, float b) { return is_nan(b) ? b : a > b || is_nan(a) ? a : b; }

float power_of(float base, float exponent) {
  const bool is_integer = floor(exponent) == exponent;
  if (is_integer && fabs(exponent) <= 16.0) {
    float product = 1.0;
    for (uint left = uint(fabs(exponent)); left > 0u; left--) {
      product *= base;
    }
    return exponent < 0.0 ? 1.0 / product : product;
  }
  if (base == 1.0 || (base == -1.0 && is_infinite(exponent))) {
    return 1.0;
  }
  if (is_nan(base) || is_nan(exponent) || (base < 0.0 && is_finite(base) && !is_integer)) {
    return NOT_A_NUMBER;
  }
  const float at_zero = exponent < 0.0 ? INFINITE : 0.0;
  const float magnitude = base == 0.0 ? at_zero : exp2(exponent * log2(fabs(base)));
  const bool is_odd = is_integer && floor(exponent * 0.5) != exponent * 0.5;
  return is_odd ? with_sign_of(magnitude, base) : magnitude;
}

/* C's fmod, by long division of the mantissas. */
float remainder_of(float a, float b) {
  if (!is_finite(a) || is_nan(b) || b == 0.0) {
    return NOT_A_NUMBER;
  }
  if (fabs(a) < fabs(b)) {
    return a;
  }
  const uvec2 bits = uvec2(floatBitsToUint(a), floatBitsToUint(b));
  const uvec2 exponents = (bits >> 23) & 0xffu;
  const uvec2 mantissas = (bits & 0x7fffffu) | 0x800000u;
  uint rest = mantissas.x % mantissas.y;
  for (uint exponent = exponents.x; exponent > exponents.y; exponent--) {
    rest = (rest * 2u) % mantissas.y;
  }
  return with_sign_of(float(rest) * (1.0 / 8388608.0) * uintBitsToFloat(exponents.y << 23), a);
}
