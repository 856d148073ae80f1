/* The routines behind the quantised and recurrent operators, on each instruction set that the
 * machine has, against their definitions. */
#include <math.h>
#include <string.h>

#include "backends/cpu/simd/cells.h"
#include "backends/cpu/simd/heads.h"
#include "backends/cpu/simd/integer_product.h"
#include "backends/cpu/simd/low_bits.h"
#include "backends/cpu/simd/quantise.h"
#include "core/graph/convert.h"
#include "tests/support/check.h"

enum { ROWS = 11, DEPTH = 96, WIDTH = FER_INTEGER_MAX_WIDTH, SIZE = DEPTH * WIDTH, UNTOUCHED = 77 };

static fer_isa isa;
static uint32_t words[SIZE];
static float floats[SIZE];
static float others[SIZE];
static const uint8_t* const bytes = (const uint8_t*)words;
static const int8_t* const weights = (const int8_t*)words + SIZE;

static void fill_operands(void) {
  uint32_t state = 1;
  for (int index = 0; index < SIZE; index++) {
    state = (state * 1664525U) + 1013904223U;
    words[index] = state ^ (state >> 16);
    floats[index] = ((float)(words[index] & 0xffff) / 16384) - 2;
    others[index] = ((float)(words[index] >> 16) / 65536) + 0.01f;
  }
}

enum { STEPS = DEPTH / FER_INTEGER_STEP };

static void check_integer_product(const uint8_t* data, const int8_t* matrix, bool by_dots,
                                  int columns) {
  const fer_integer_routines* routines = FER_SIMD_FOR(fer_integer, isa);
  const int width = routines->width;
  uint8_t rows[ROWS][2 * DEPTH];
  for (int row = 0; row < ROWS; row++) {
    int32_t sum = routines->copy_row(rows[row], data + (row * DEPTH), DEPTH, 0x80);
    for (int step = 0; step < DEPTH; step++) {
      sum -= data[(row * DEPTH) + step] ^ 0x80;
    }
    CHECK_EQUAL(sum, 0);
  }
  int8_t strip[SIZE];
  int32_t sums[WIDTH];
  uint32_t room[FER_STEP_KINDS + STEPS] = {0};
  fer_step_order* order = (fer_step_order*)room;
  routines->interleave(strip, (const uint8_t*)matrix, WIDTH, DEPTH / 4, 0);
  routines->survey(strip, STEPS, sums, order);
  int32_t tile[ROWS * WIDTH] = {0};
  routines->multiply(&(fer_integer_product){rows[0], sizeof rows[0], ROWS, columns, STEPS, strip,
                                            by_dots ? NULL : order, tile, NULL, 0});
  for (int index = 0; index < ROWS * width; index++) {
    if (index % width >= columns) {
      continue;
    }
    int32_t product = 0;
    int32_t sum = 0;
    for (int step = 0; step < DEPTH; step++) {
      const int8_t weight = matrix[(step * WIDTH) + (index % width)];
      product += (data[(index / width * DEPTH) + step] ^ 0x80) * weight;
      sum += weight;
    }
    CHECK_EQUAL(tile[index], product);
    CHECK_EQUAL(sums[index % width], sum);
  }
}

/* Each step has weights on one side of a limit for 16-bit sums, and meets bytes of 255. */
static void integer_products_are_exact(void) {
  static const int8_t edges[STEPS] = {127, 32, 64, 33, -32, -128, -33, 65, -64, 0, -65, 31};
  static int8_t extremes[SIZE];
  static uint8_t largest[SIZE];
  for (int index = 0; index < SIZE; index++) {
    const int step = index / WIDTH / FER_INTEGER_STEP;
    extremes[index] = (int8_t)(index % WIDTH == step % 8 ? edges[step] : weights[index] / 8);
    largest[index] = 0xff ^ 0x80;
  }
  const int width = FER_SIMD_FOR(fer_integer, isa)->width;
  const bool has_dots = fer_cpu_has_byte_dot(isa) || strcmp(fer_isa_name(isa), "portable") == 0;
  for (int by_dots = 0; by_dots <= (int)has_dots; by_dots++) {
    check_integer_product(bytes, weights, by_dots != 0, width);
    check_integer_product(bytes, weights, by_dots != 0, width / 2);
    check_integer_product(bytes, extremes, by_dots != 0, width);
    check_integer_product(largest, extremes, by_dots != 0, width);
  }
}

static void check_depthwise_product(int columns, uint8_t flip) {
  enum { TAPS = 5, TAP_BYTES = 67, FIRST = 3 };
  const fer_integer_routines* routines = FER_SIMD_FOR(fer_integer, isa);
  const int width = routines->width;
  int32_t zeros[WIDTH] = {0};
  for (int column = 0; column < width; column++) {
    zeros[column] = bytes[column] - 128;
  }
  int32_t tile[ROWS * WIDTH];
  const uint8_t* pixels[ROWS * TAPS];
  for (int index = 0; index < ROWS * TAPS; index++) {
    pixels[index] = bytes + (index * TAP_BYTES);
  }
  routines->multiply_depthwise(
      &(fer_depthwise_product){pixels, ROWS, TAPS, FIRST, columns, flip, weights, zeros, tile});
  for (int index = 0; index < ROWS * columns; index++) {
    const int row = index / columns;
    const int column = index % columns;
    int32_t sum = 0;
    for (int tap = 0; tap < TAPS; tap++) {
      sum += (pixels[(row * TAPS) + tap][FIRST + column] ^ flip) *
             (weights[(tap * width) + column] - zeros[column]);
    }
    CHECK_EQUAL(tile[(row * width) + column], sum);
  }
}

static void depthwise_products_are_exact(void) {
  for (int columns = 1; columns <= FER_SIMD_FOR(fer_integer, isa)->width; columns++) {
    check_depthwise_product(columns, 0);
    check_depthwise_product(columns, 0x80);
  }
}

static void tiles_are_finished_in_each_type(void) {
  const fer_integer_routines* routines = FER_SIMD_FOR(fer_integer, isa);
  fer_integer_columns columns = {.count = routines->width - 1, .levels = {3, INT8_MIN, INT8_MAX}};
  int32_t tile[WIDTH];
  for (int column = 0; column < WIDTH; column++) {
    tile[column] = weights[column] * 9;
    columns.zero[column] = column % 3;
    columns.sum[column] = column - 20;
    columns.offset[column] = column;
    columns.scale[column] = 0.5f;
    columns.bias[column] = 0.25f;
  }
  const fer_integer_row row = {.zero = 5, .sum = 11, .scale = 0.5f};
  int32_t sums[WIDTH] = {0};
  float reals[WIDTH] = {0};
  int8_t levels[WIDTH] = {0};
  void* const outputs[] = {sums, reals, levels};
  const fer_dtype dtypes[] = {FER_INT32, FER_FLOAT32, FER_INT8};
  for (int form = 0; form < 3; form++) {
    columns.dtype = dtypes[form];
    routines->finish(&columns, &row, 1, tile, outputs[form], WIDTH);
  }
  for (int column = 0; column < columns.count; column++) {
    const int32_t sum = tile[column] - (5 * (column - 20)) - (11 * (column % 3)) + column;
    CHECK_EQUAL(sums[column], sum);
    CHECK_NEAR(reals[column], (sum + 1) / 4.0, 0);
    CHECK_EQUAL(levels[column], fmin(fmax(nearbyint((sum + 1) / 4.0) + 3, -128), 127));
  }
  CHECK(sums[columns.count] == 0 && reals[columns.count] == 0 && levels[columns.count] == 0);
}

static void check_round_trip(const fer_byte_scaling* scaling, int count) {
  const fer_quantise_routines* routines = FER_SIMD_FOR(fer_quantise, isa);
  uint8_t levels[DEPTH];
  float back[DEPTH];
  levels[count] = UNTOUCHED;
  back[count] = UNTOUCHED;
  routines->quantise(scaling, levels, floats, count);
  routines->dequantise(scaling, back, levels, count);
  const float low = scaling->is_signed ? -128 : 0;
  for (int index = 0; index < count; index++) {
    const float scale = scaling->scale[scaling->varies ? index : 0];
    const float level = fminf(fmaxf(nearbyintf(floats[index] / scale) + 2, low), low + 255);
    CHECK_EQUAL(levels[index], (uint8_t)(int)level);
    CHECK_NEAR(back[index], (level - 2) * scale, 0);
  }
  CHECK(levels[count] == UNTOUCHED && back[count] == UNTOUCHED);
}

static void floats_become_bytes_and_come_back(void) {
  float scales[DEPTH];
  float zeros[DEPTH];
  for (int index = 0; index < DEPTH; index++) {
    scales[index] = others[index] / 50;
    zeros[index] = 2;
  }
  fer_range expected = {0};
  for (int count = 1; count < DEPTH; count++) {
    check_round_trip(&(fer_byte_scaling){count % 2 == 0, count % 3 == 0, scales, zeros}, count);
    fer_range range = {0};
    FER_SIMD_FOR(fer_quantise, isa)->widen_range(&range, floats, count);
    expected.low = fminf(expected.low, floats[count - 1]);
    expected.high = fmaxf(expected.high, floats[count - 1]);
    CHECK(range.low == expected.low && range.high == expected.high);
  }
}

/* Scales that are powers of two keep the expected levels exact. */
static void bytes_are_added_within_their_bounds(void) {
  for (int count = 1; count < DEPTH; count++) {
    const bool is_signed = count % 2 == 0;
    const fer_byte_sum sum = {is_signed, {0.25f, 0.5f}, {7, 100}, 0.5f, {9, 5, 120}};
    uint8_t levels[DEPTH];
    levels[count] = UNTOUCHED;
    FER_SIMD_FOR(fer_quantise, isa)->add(&sum, levels, bytes, bytes + DEPTH, count);
    for (int index = 0; index < count; index++) {
      const int a = is_signed ? (int8_t)bytes[index] : bytes[index];
      const int b = is_signed ? (int8_t)bytes[DEPTH + index] : bytes[DEPTH + index];
      CHECK_EQUAL(levels[index], fmin(fmax(nearbyint(((a - 7) / 2.0) + b - 100) + 9, 5), 120));
    }
    CHECK_EQUAL(levels[count], UNTOUCHED);
  }
}

/* A rounded value is off by at most half a step, and no step is above 2 / 127. */
enum { LENGTH = DEPTH - 3 };

static void check_sums(const fer_low_bit_row* row, const float* data, const float* panel,
                       int64_t width, const float* sums) {
  for (int column = 0; column < width; column++) {
    double sum = 0;
    double size = 1;
    for (int step = 0; step < LENGTH; step++) {
      const float scale = row->blocks[step / row->block].scale;
      const double value = row->rounded ? nearbyintf(data[step] / scale) * scale : data[step];
      CHECK_NEAR(value, data[step], 1.0 / 127);
      sum += value * panel[(step * width) + column];
      size += fabs(value * panel[(step * width) + column]);
    }
    CHECK_NEAR(sums[column], sum, 1e-6 * size);
  }
}

static void check_few_rows(const fer_low_bit_strip* strip, const float* panel, bool rounded) {
  const fer_low_bit_routines* routines = FER_SIMD_FOR(fer_low_bits, isa);
  float values[FER_MOST_ROWS_TOGETHER][DEPTH];
  fer_row_block blocks[FER_MOST_ROWS_TOGETHER][DEPTH];
  fer_low_bit_row rows[FER_MOST_ROWS_TOGETHER];
  float sums[FER_MOST_ROWS_TOGETHER * WIDTH];
  for (int last = 0; last < FER_MOST_ROWS_TOGETHER; last++) {
    rows[last] =
        (fer_low_bit_row){rounded, strip->block, DEPTH / strip->block, values[last], blocks[last]};
    routines->prepare_row(&rows[last], floats + last, LENGTH);
    routines->multiply_rows(rows, last + 1, strip, sums);
    for (int row = 0; row <= last; row++) {
      check_sums(&rows[row], floats + row, panel, strip->width, sums + (row * strip->width));
    }
  }
}

static void strips_of_few_bits_decode_and_multiply(void) {
  const fer_low_bit_routines* routines = FER_SIMD_FOR(fer_low_bits, isa);
  const int width = routines->width;
  for (int form = 0; form < 9; form++) {
    const int bits = 2 << (form % 3);
    const int kind = form / 3;
    const fer_low_bit_strip strip = {bits,
                                     width,
                                     16L * (kind + 1),
                                     words,
                                     others,
                                     kind == 0 ? floats : NULL,
                                     kind == 1 ? bytes : NULL,
                                     3,
                                     NULL};
    static float panel[SIZE];
    routines->decode(&strip, 0, 21, panel);
    routines->decode(&strip, 21, DEPTH - 21, panel + (21L * width));
    for (int index = 0; index < DEPTH * width; index++) {
      const int bit = index / width * bits;
      const uint32_t field =
          (words[(bit / 32 * width) + (index % width)] >> (bit % 32)) % (1U << bits);
      const int64_t block = (index / width / strip.block * width) + (index % width);
      const float zeros[] = {floats[block], bytes[block], 3};
      CHECK_NEAR(panel[index], ((float)field - zeros[kind]) * others[block], 0);
    }
    check_few_rows(&strip, panel, false);
    check_few_rows(&strip, panel, bits == 4);
  }
}

static void strips_of_halves_decode_and_multiply(void) {
  const fer_low_bit_routines* routines = FER_SIMD_FOR(fer_low_bits, isa);
  static uint32_t halves[SIZE / 2];
  static float panel[SIZE];
  fer_convert(FER_FLOAT16, halves, FER_FLOAT32, others, SIZE);
  const fer_low_bit_strip strip = {16, routines->width, DEPTH, .words = halves};
  routines->decode(&strip, 0, DEPTH, panel);
  for (int index = 0; index < DEPTH * routines->width; index++) {
    CHECK_NEAR(panel[index], others[index], others[index] / 2048);
  }
  check_few_rows(&strip, panel, false);
}

enum { HIDDEN = 37 };

static double gate(int part, int unit) { return floats[(part * HIDDEN) + unit]; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static void cells_follow_their_equations(void) {
  const fer_cell_routines* cells = FER_SIMD_FOR(fer_cells, isa);
  const fer_recurrent settings = {.clip = INFINITY};
  const fer_gate functions[] = {
      {FER_GATE_SIGMOID, 0, 0}, {FER_GATE_TANH, 0, 0}, {FER_GATE_AFFINE, 2, 1}};
  const fer_cell cell = {&settings, functions, NULL, HIDDEN};
  float plain[HIDDEN];
  float reset[HIDDEN];
  float updated[HIDDEN];
  float state[HIDDEN];
  float memory[HIDDEN];
  memcpy(updated, others, sizeof updated);
  memcpy(memory, others, sizeof memory);
  cells->rnn(&cell, floats, plain);
  cells->gru_reset(&cell, floats, others, reset);
  cells->gru_update(&cell, floats, reset, updated);
  cells->lstm(&cell, floats, state, memory);
  for (int unit = 0; unit < HIDDEN; unit++) {
    const double first = sigmoid(gate(0, unit));
    const double second = sigmoid(gate(1, unit));
    CHECK_NEAR(plain[unit], first, 1e-6);
    CHECK_NEAR(reset[unit], second * others[unit], 1e-6);
    const double candidate = tanh(gate(2, unit) + reset[unit]);
    CHECK_NEAR(updated[unit], ((1 - first) * candidate) + (first * others[unit]), 1e-6);
    const double fresh = (sigmoid(gate(2, unit)) * others[unit]) + (first * tanh(gate(3, unit)));
    CHECK_NEAR(memory[unit], fresh, 1e-6);
    CHECK_NEAR(state[unit], second * ((2 * fresh) + 1), 2e-6);
  }
}

static void heads_rotate_and_blend(void) {
  const fer_head_routines* heads = FER_SIMD_FOR(fer_heads, isa);
  for (int interleaved = 0; interleaved < 2; interleaved++) {
    float to[2 * HIDDEN];
    heads->rotate(to, floats, others, others + HIDDEN, HIDDEN, interleaved != 0);
    heads->blend(to, 0.5f, others, 3, 2 * HIDDEN);
    for (int pair = 0; pair < HIDDEN; pair++) {
      const int real = interleaved != 0 ? 2 * pair : pair;
      const int imaginary = real + (interleaved != 0 ? 1 : HIDDEN);
      const double cosine = others[pair];
      const double sine = others[HIDDEN + pair];
      CHECK_NEAR(2 * (to[real] - (3 * others[real])),
                 (floats[real] * cosine) - (floats[imaginary] * sine), 1e-5);
      CHECK_NEAR(2 * (to[imaginary] - (3 * others[imaginary])),
                 (floats[real] * sine) + (floats[imaginary] * cosine), 1e-5);
    }
  }
}

int main(void) {
  fill_operands();
  for (isa = FER_CPU_PORTABLE; isa <= fer_cpu_isa(); isa++) {
    RUN(integer_products_are_exact);
    RUN(depthwise_products_are_exact);
    RUN(tiles_are_finished_in_each_type);
    RUN(floats_become_bytes_and_come_back);
    RUN(bytes_are_added_within_their_bounds);
    RUN(strips_of_few_bits_decode_and_multiply);
    RUN(strips_of_halves_decode_and_multiply);
    RUN(cells_follow_their_equations);
    RUN(heads_rotate_and_blend);
  }
  return 0;
}
