#include "core/graph/narrow_float.h"

#include <math.h>
#include <string.h>

enum {
  DOUBLE_FRACTION_BITS = 52,
  DOUBLE_BIAS = 1023,
  FLOAT_FRACTION_BITS = 23,
  FLOAT_BIAS = 127,
  E8M0_NAN = 0xff,
};

/* Codes are without their sign. */
typedef struct format {
  uint8_t fraction_bits;
  uint8_t bias;
  uint16_t sign; /* its bit */
  uint16_t largest;
  uint16_t infinity; /* 0 if there is none */
  uint16_t nan;      /* 0 if there is none; `sign` if it takes the place of negative zero */
} format;

static const format formats[FER_DTYPE_END] = {
    [FER_FLOAT16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [FER_BFLOAT16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
    [FER_FLOAT8_E4M3FN] = {3, 7, 0x80, 0x7e, 0, 0x7f},
    [FER_FLOAT8_E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0, 0x80},
    [FER_FLOAT8_E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [FER_FLOAT8_E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0, 0x80},
    [FER_FLOAT6_E2M3] = {3, 1, 0x20, 0x1f, 0, 0},
    [FER_FLOAT6_E3M2] = {2, 3, 0x20, 0x1f, 0, 0},
    [FER_FLOAT4_E2M1] = {1, 1, 0x8, 0x7, 0, 0},
};

static float float_of_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float decode_magnitude(const format* type, uint32_t code) {
  if (code > type->largest) {
    return code == type->infinity ? INFINITY : NAN;
  }
  if (code >> type->fraction_bits == 0) {
    return ldexpf((float)code, 1 - type->bias - type->fraction_bits);
  }
  const uint32_t bias_change = (uint32_t)(FLOAT_BIAS - type->bias) << FLOAT_FRACTION_BITS;
  return float_of_bits((code << (FLOAT_FRACTION_BITS - type->fraction_bits)) + bias_change);
}

float fer_narrow_float_decode(fer_dtype dtype, uint32_t code) {
  if (dtype == FER_FLOAT8_E8M0) {
    return code == E8M0_NAN ? NAN : ldexpf(1, (int)code - FLOAT_BIAS);
  }
  const format* type = &formats[dtype];
  if (type->nan == type->sign && code == type->nan) {
    return NAN;
  }
  const float magnitude = decode_magnitude(type, code & (type->sign - 1U));
  return (code & type->sign) != 0 ? -magnitude : magnitude;
}

/* The nearest code, were there no upper limit to the exponent. */
static uint64_t round_magnitude(const format* type, double magnitude) {
  uint64_t bits = 0;
  memcpy(&bits, &magnitude, sizeof bits);
  const int exponent = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS + type->bias;
  if (exponent < 1) {
    return (uint64_t)nearbyint(ldexp(magnitude, type->bias + type->fraction_bits - 1));
  }
  const int dropped = DOUBLE_FRACTION_BITS - type->fraction_bits;
  bits -= (uint64_t)(DOUBLE_BIAS - type->bias) << DOUBLE_FRACTION_BITS;
  const uint64_t odd = (bits >> dropped) & 1;
  return (bits + ((uint64_t)1 << (dropped - 1)) - 1 + odd) >> dropped;
}

uint32_t fer_narrow_float_encode(fer_dtype dtype, double value, bool saturate) {
  const format* type = &formats[dtype];
  const uint32_t sign = signbit(value) ? type->sign : 0;
  if (isnan(value)) {
    return type->nan != 0 ? sign | type->nan : sign ^ type->sign;
  }
  const uint64_t code = round_magnitude(type, fabs(value));
  if (code == 0 && type->nan == type->sign) {
    return 0;
  }
  if (code <= type->largest) {
    return sign | (uint32_t)code;
  }
  if (saturate || type->nan == 0) {
    return sign | type->largest;
  }
  return sign | (type->infinity != 0 ? type->infinity : type->nan);
}

uint32_t fer_e8m0_encode(double value, bool saturate, fer_rounding rounding) {
  const uint32_t too_large = saturate ? E8M0_NAN - 1 : E8M0_NAN;
  const uint32_t too_small = saturate ? 0 : E8M0_NAN;
  if (!isfinite(value)) {
    return isnan(value) ? E8M0_NAN : too_large;
  }
  if (fabs(value) < 0x1p-127) {
    return too_small;
  }
  int exponent = 0;
  const double fraction = frexp(fabs(value), &exponent);
  const bool goes_up = (rounding == FER_ROUND_UP && fraction > 0.5) ||
                       (rounding == FER_ROUND_NEAREST && fraction >= 0.75);
  const int code = exponent - 1 + goes_up + FLOAT_BIAS;
  return code >= E8M0_NAN ? too_large : (uint32_t)code;
}
