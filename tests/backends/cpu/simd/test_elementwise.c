/* Checks the elementwise SIMD routines of each instruction set against plain double arithmetic. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/math/arithmetic.h"
#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/binary.h"
#include "backends/cpu/simd/cast.h"
#include "backends/cpu/simd/unary.h"
#include "core/graph/convert.h"
#include "tests/support/check.h"

enum { SAMPLES = 60001, LONGEST = 70, GUARD = 12345 };

static fer_isa isa;
static float samples[SAMPLES];
static float results[SAMPLES + 1];

/* Special values, then bit patterns from the whole range, then a fine grid of ordinary values. */
static void fill_samples(void) {
  static const float special[] = {0,      -0.0f,  INFINITY, -INFINITY, NAN,     FLT_MAX, -FLT_MAX,
                                  1e-45f, 88.72f, 88.73f,   -87.4f,    -103.9f, 65520,   2.5f};
  for (uint32_t i = 0; i < SAMPLES / 2; i++) {
    const uint32_t bits = i * 2654435761U;
    memcpy(&samples[i], &bits, sizeof bits);
  }
  for (int i = SAMPLES / 2; i < SAMPLES; i++) {
    samples[i] = (float)((i - (0.75 * SAMPLES)) * 48 / SAMPLES);
  }
  memcpy(samples, special, sizeof special);
}

static void check_ulps(float actual, double expected, double ulps, double absolute) {
  const float rounded = (float)expected;
  const double tolerance = (ulps * fmax(FLT_EPSILON * fabs(expected), FLT_TRUE_MIN)) + absolute;
  CHECK_NEAR(actual, rounded, isfinite(rounded) ? tolerance : 0);
}

static double negate(double x) { return -x; }
static double invert(double x) { return 1 / x; }
static double sign(double x) { return x == 0 || isnan(x) ? x : copysign(1, x); }

static void unary_functions_are_within_a_few_ulps(void) {
  static const struct {
    fer_unary_kind kind;
    double (*exact)(double);
    double ulps;
  } cases[] = {
      {FER_UNARY_ABS, fabs, 0},  {FER_UNARY_NEG, negate, 0},  {FER_UNARY_SIGN, sign, 0},
      {FER_UNARY_SQRT, sqrt, 0}, {FER_UNARY_FLOOR, floor, 0}, {FER_UNARY_RECIPROCAL, invert, 0},
      {FER_UNARY_CEIL, ceil, 0}, {FER_UNARY_ROUND, rint, 0},  {FER_UNARY_EXP, exp, 2},
      {FER_UNARY_LOG, log, 2},   {FER_UNARY_ERF, erf, 3},     {FER_UNARY_SIN, sin, 3},
      {FER_UNARY_COS, cos, 3},
  };
  for (size_t c = 0; c < FER_COUNT_OF(cases); c++) {
    const fer_float_map map = FER_SIMD_FOR(fer_unary, isa)->of_kind[cases[c].kind];
    map(results, samples, SAMPLES);
    for (int i = 0; i < SAMPLES; i++) {
      check_ulps(results[i], cases[c].exact(samples[i]), cases[c].ulps, 0);
    }
    for (int count = 0; count < LONGEST; count++) {
      float part[LONGEST + 1];
      part[count] = GUARD;
      map(part, samples, count);
      CHECK(part[count] == GUARD &&
            memcmp((char*)part, (char*)results, count * sizeof(float)) == 0);
    }
  }
}

/* A gate's argument is rounded, which counts for much in the far tail, where the gate is tiny. */
static double absolute_allowance(fer_activation_kind kind, float x) {
  const double size = isfinite(x) ? fabsf(x) : 0;
  switch (kind) {
    case FER_ACTIVATION_HARD_SIGMOID:
      return FLT_EPSILON;
    case FER_ACTIVATION_HARD_SWISH:
    case FER_ACTIVATION_SWISH:
    case FER_ACTIVATION_GELU:
    case FER_ACTIVATION_GELU_TANH:
      return FLT_EPSILON * fmin(size, 1);
    default:
      return FLT_MIN * fmax(fmin(size, 100), 1);
  }
}

static void activations_match_their_plain_definitions(void) {
  for (fer_activation_kind kind = FER_ACTIVATION_NONE; kind < FER_ACTIVATION_COUNT; kind++) {
    const fer_activation activation = {kind, 0.3f, 0.7f};
    results[SAMPLES] = GUARD;
    FER_SIMD_FOR(fer_activate, isa)->apply(&activation, results, samples, SAMPLES);
    CHECK(results[SAMPLES] == GUARD);
    for (int i = 0; i < SAMPLES; i++) {
      check_ulps(results[i], fer_activation_apply(&activation, samples[i]), 4,
                 absolute_allowance(kind, samples[i]));
    }
  }
}

/* Bit 0 of a pattern makes an input vary along a row, and bit 1 from row to row. */
static fer_tile make_tile(int64_t rows, int64_t columns, int input_count, int patterns) {
  fer_tile tile = {.rows = rows, .columns = columns, .output = results};
  for (int i = 0; i < input_count; i++) {
    const int pattern = patterns >> (2 * i);
    tile.inputs[i] = samples + (3 * i);
    tile.steps[i] = pattern & 1;
    tile.row_strides[i] = (pattern & 2) == 0 ? 0 : (tile.steps[i] != 0 ? columns : 1);
  }
  return tile;
}

static void check_binary_tile(fer_binary_kind kind, fer_tile tile) {
  static float expected[LONGEST * LONGEST];
  const fer_dtype dtype = kind >= FER_BINARY_EQUAL ? FER_BOOL : FER_FLOAT32;
  const int64_t count = tile.rows * tile.columns;
  fer_store_double(dtype, results, count, 1);
  FER_SIMD_FOR(fer_binary, isa)->of_kind[kind](&tile, NULL);
  CHECK(fer_load_double(dtype, results, count) == 1);
  tile.output = expected;
  fer_arithmetic_tile(&tile, &(fer_arithmetic){kind, {FER_FLOAT32, FER_FLOAT32}, dtype});
  for (int64_t i = 0; i < count; i++) {
    CHECK_NEAR(fer_load_double(dtype, results, i), fer_load_double(dtype, expected, i), 0);
  }
}

static const int widths[] = {1, 2, 3, 7, 8, 15, 17, 31, 33, 67};

static void binary_tiles_match_the_plain_ones(void) {
  for (fer_binary_kind kind = FER_BINARY_ADD; kind < FER_BINARY_COUNT; kind++) {
    for (int patterns = 0; patterns < 16 && FER_SIMD_FOR(fer_binary, isa)->of_kind[kind] != NULL;
         patterns++) {
      const bool some_input_steps = (patterns & 5) != 0;
      for (size_t w = 0; w < (some_input_steps ? FER_COUNT_OF(widths) : 1); w++) {
        check_binary_tile(kind, make_tile(67, widths[w], 2, patterns));
      }
    }
  }
}

static void where_picks_each_element(void) {
  uint8_t conditions[3 * LONGEST];
  for (size_t i = 0; i < sizeof conditions; i++) {
    conditions[i] = (uint8_t)(i * i % 3 * 2);
  }
  for (int patterns = 0; patterns < 64; patterns++) {
    for (size_t w = 0; w < FER_COUNT_OF(widths); w++) {
      fer_tile tile = make_tile(3, widths[w], 3, patterns);
      tile.inputs[0] = conditions;
      FER_SIMD_FOR(fer_binary, isa)->where(&tile, NULL);
      for (int64_t i = 0; i < 3 * tile.columns; i++) {
        const int64_t row = i / tile.columns;
        const int64_t column = i % tile.columns;
        const int input =
            conditions[(row * tile.row_strides[0]) + (column * tile.steps[0])] ? 1 : 2;
        const float* from = (const float*)tile.inputs[input] + (row * tile.row_strides[input]);
        CHECK_NEAR(results[i], from[column * tile.steps[input]], 0);
      }
    }
  }
}

static void logic_takes_any_nonzero_byte_as_true(void) {
  uint8_t values[3 * LONGEST];
  uint8_t expected[3 * LONGEST];
  for (size_t i = 0; i < sizeof values; i++) {
    values[i] = (uint8_t)(i * i % 7 % 3);
  }
  for (fer_binary_kind kind = FER_BINARY_AND; kind <= FER_BINARY_XOR; kind++) {
    for (int patterns = 0; patterns < 16; patterns++) {
      fer_tile tile = make_tile(3, (patterns & 5) != 0 ? 67 : 1, 2, patterns);
      tile.inputs[0] = values;
      tile.inputs[1] = values + 2;
      FER_SIMD_FOR(fer_binary, isa)->logic(&tile, &kind);
      tile.output = expected;
      fer_arithmetic_tile(&tile, &(fer_arithmetic){kind, {FER_BOOL, FER_BOOL}, FER_BOOL});
      CHECK(memcmp((uint8_t*)results, expected, 3 * tile.columns) == 0);
    }
  }
  FER_SIMD_FOR(fer_unary, isa)->invert(expected, values, sizeof values);
  for (size_t i = 0; i < sizeof values; i++) {
    CHECK_EQUAL(expected[i], values[i] == 0);
  }
}

static void check_conversion(fer_conversion convert, fer_dtype to, fer_dtype from) {
  static float expected[SAMPLES];
  if (convert == NULL) {
    return;
  }
  fer_convert(to, expected, from, samples, SAMPLES);
  for (int step = 0; step <= LONGEST; step++) {
    const int count = step == LONGEST ? SAMPLES : step;
    fer_store_double(to, results, count, 3);
    convert(results, samples, count);
    CHECK(fer_load_double(to, results, count) == 3);
    for (int i = 0; i < count; i++) {
      CHECK_NEAR(fer_load_double(to, results, i), fer_load_double(to, expected, i), 0);
    }
  }
}

static void conversions_match_the_plain_ones(void) {
  for (fer_dtype dtype = FER_FLOAT32; dtype < FER_DTYPE_END; dtype++) {
    check_conversion(FER_SIMD_FOR(fer_cast, isa)->to_float[dtype], FER_FLOAT32, dtype);
    check_conversion(FER_SIMD_FOR(fer_cast, isa)->from_float[dtype], dtype, FER_FLOAT32);
  }
}

int main(void) {
  fill_samples();
  for (isa = FER_CPU_PORTABLE; isa <= fer_cpu_isa(); isa++) {
    RUN(unary_functions_are_within_a_few_ulps);
    RUN(activations_match_their_plain_definitions);
    RUN(binary_tiles_match_the_plain_ones);
    RUN(where_picks_each_element);
    RUN(logic_takes_any_nonzero_byte_as_true);
    RUN(conversions_match_the_plain_ones);
  }
  return 0;
}
