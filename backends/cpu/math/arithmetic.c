#include "backends/cpu/math/arithmetic.h"

#include <math.h>

#include "backends/cpu/math/wide.h"

static double floored_remainder(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) {
    return copysign(0, b);
  }
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline double combine_reals(fer_binary_kind kind, double a, double b) {
  switch (kind) {
    case FER_BINARY_ADD:
      return a + b;
    case FER_BINARY_SUB:
      return a - b;
    case FER_BINARY_MUL:
      return a * b;
    case FER_BINARY_DIV:
      return a / b;
    case FER_BINARY_MIN:
      return a < b || isnan(a) ? a : b;
    case FER_BINARY_MAX:
      return a > b || isnan(a) ? a : b;
    case FER_BINARY_PRELU:
      return a < 0 ? a * b : a;
    case FER_BINARY_POW:
      return pow(a, b);
    case FER_BINARY_MOD:
      return floored_remainder(a, b);
    default:
      return fmod(a, b);
  }
}

static uint64_t divide_wholes(fer_binary_kind kind, bool is_signed, fer_wide a, fer_wide b) {
  if (b.bits == 0) {
    return 0;
  }
  if (!is_signed) {
    return kind == FER_BINARY_DIV ? a.bits / b.bits : a.bits % b.bits;
  }
  if (b.whole == -1) {
    return kind == FER_BINARY_DIV ? 0 - a.bits : 0;
  }
  if (kind == FER_BINARY_DIV) {
    return (uint64_t)(a.whole / b.whole);
  }
  const int64_t rest = a.whole % b.whole;
  const bool crosses = kind == FER_BINARY_MOD && rest != 0 && (rest < 0) != (b.whole < 0);
  return (uint64_t)(crosses ? rest + b.whole : rest);
}

/* A negative exponent gives the reciprocal, rounded towards zero. */
static uint64_t raise_whole(const fer_arithmetic* arithmetic, fer_wide base, fer_wide exponent) {
  if (exponent.whole < 0 && arithmetic->inputs[1] != FER_UINT64 && base.bits != 1 &&
      (base.whole != -1 || arithmetic->inputs[0] == FER_UINT64)) {
    return 0;
  }
  uint64_t result = 1;
  for (; exponent.bits != 0; exponent.bits >>= 1) {
    result *= (exponent.bits & 1) != 0 ? base.bits : 1;
    base.bits *= base.bits;
  }
  return result;
}

static inline uint64_t combine_wholes(const fer_arithmetic* arithmetic, fer_wide a, fer_wide b) {
  const bool is_signed = arithmetic->inputs[0] != FER_UINT64;
  const uint64_t fill = is_signed && a.whole < 0 ? UINT64_MAX : 0;
  switch (arithmetic->kind) {
    case FER_BINARY_MIN:
      return (is_signed ? a.whole < b.whole : a.bits < b.bits) ? a.bits : b.bits;
    case FER_BINARY_MAX:
      return (is_signed ? a.whole < b.whole : a.bits < b.bits) ? b.bits : a.bits;
    case FER_BINARY_PRELU:
      return fill != 0 ? a.bits * b.bits : a.bits;
    case FER_BINARY_POW:
      return raise_whole(arithmetic, a, b);
    case FER_BINARY_SHIFT_LEFT:
      return b.bits < 64 ? a.bits << b.bits : 0;
    case FER_BINARY_SHIFT_RIGHT:
      return b.bits < 64 ? ((a.bits ^ fill) >> b.bits) ^ fill : fill;
    case FER_BINARY_AND:
      return a.bits & b.bits;
    case FER_BINARY_OR:
      return a.bits | b.bits;
    case FER_BINARY_XOR:
      return a.bits ^ b.bits;
    default:
      return divide_wholes(arithmetic->kind, is_signed, a, b);
  }
}

static void compare(fer_binary_kind kind, fer_dtype wide_dtype, uint8_t* to, const fer_wide* a,
                    const fer_wide* b, int64_t count) {
  const bool if_less = kind == FER_BINARY_LESS || kind == FER_BINARY_LESS_OR_EQUAL;
  const bool if_greater = kind == FER_BINARY_GREATER || kind == FER_BINARY_GREATER_OR_EQUAL;
  const bool if_equal = kind != FER_BINARY_LESS && kind != FER_BINARY_GREATER;
  if (wide_dtype == FER_FLOAT64) {
    for (int64_t i = 0; i < count; i++) {
      to[i] = (if_equal & (a[i].real == b[i].real)) | (if_less & (a[i].real < b[i].real)) |
              (if_greater & (a[i].real > b[i].real));
    }
    return;
  }
  const uint8_t outcomes[] = {if_less, if_equal, if_greater};
  const uint64_t sign = wide_dtype == FER_INT64 ? (uint64_t)1 << 63 : 0;
  for (int64_t i = 0; i < count; i++) {
    const uint64_t x = a[i].bits ^ sign;
    const uint64_t y = b[i].bits ^ sign;
    to[i] = outcomes[(x >= y) + (x > y)];
  }
}

/* Overwrites `a`. */
static void combine(fer_arithmetic arithmetic, fer_dtype wide_dtype, void* to, fer_wide* a,
                    const fer_wide* b, int64_t count) {
  if (arithmetic.kind >= FER_BINARY_EQUAL) {
    compare(arithmetic.kind, wide_dtype, to, a, b, count);
    return;
  }
  if (wide_dtype == FER_FLOAT64) {
    for (int64_t i = 0; i < count; i++) {
      a[i].real = combine_reals(arithmetic.kind, a[i].real, b[i].real);
    }
  } else if (arithmetic.kind == FER_BINARY_ADD || arithmetic.kind == FER_BINARY_SUB) {
    const uint64_t sign = arithmetic.kind == FER_BINARY_ADD ? 1 : UINT64_MAX;
    for (int64_t i = 0; i < count; i++) {
      a[i].bits += sign * b[i].bits;
    }
  } else if (arithmetic.kind == FER_BINARY_MUL) {
    for (int64_t i = 0; i < count; i++) {
      a[i].bits *= b[i].bits;
    }
  } else {
    for (int64_t i = 0; i < count; i++) {
      a[i].bits = combine_wholes(&arithmetic, a[i], b[i]);
    }
  }
  fer_convert(arithmetic.output, to, wide_dtype, a, count);
}

void fer_arithmetic_tile(const fer_tile* tile, const void* context) {
  const fer_arithmetic* arithmetic = context;
  const fer_dtype* dtypes = arithmetic->inputs;
  const fer_dtype wide_dtype =
      fer_wide_dtype(dtypes[1]) == FER_FLOAT64 ? FER_FLOAT64 : fer_wide_dtype(dtypes[0]);
  fer_wide values[2][FER_CHUNK];
  for (int64_t row = 0; row < tile->rows; row++) {
    for (int64_t column = 0; column < tile->columns; column += FER_CHUNK) {
      const int64_t count = fer_min(FER_CHUNK, tile->columns - column);
      for (int input = 0; input < 2; input++) {
        const int64_t start = (row * tile->row_strides[input]) + (column * tile->steps[input]);
        const char* from =
            (const char*)tile->inputs[input] + (start * fer_dtype_size(dtypes[input]));
        const int64_t loaded = tile->steps[input] != 0 ? count : 1;
        fer_convert(wide_dtype, values[input], dtypes[input], from, loaded);
        for (int64_t i = loaded; i < count; i++) {
          values[input][i] = values[input][0];
        }
      }
      const int64_t position = (row * tile->columns) + column;
      char* to = (char*)tile->output + (position * fer_dtype_size(arithmetic->output));
      combine(*arithmetic, wide_dtype, to, values[0], values[1], count);
    }
  }
}
