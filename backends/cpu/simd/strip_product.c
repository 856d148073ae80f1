#include "backends/cpu/simd/strip_product.h"

#include "backends/cpu/simd/panel.h"
#include "backends/cpu/simd/vector.h"

enum {
  VECTORS = 4,
  WIDTH = VECTORS * FER_LANES,
};

/* Out of line, since partial vectors take much code and this is outside the hot loops. */
static __attribute__((noinline)) void store_row(const fer_strip_product* product, int64_t row,
                                                const fer_vector* sums) {
  float* output = product->output + (row * product->output_stride);
  for (int64_t column = 0; column < product->columns; column += FER_LANES) {
    const int64_t count = product->columns - column;
    fer_vector sum = sums[column / FER_LANES];
    if (product->start != NULL) {
      sum += fer_vector_load_up_to(product->start + (row * product->start_stride) + column, count);
    }
    fer_vector_store_up_to(output + column, sum, count);
  }
}

static void multiply(const fer_strip_product* product, const float* strip) {
  const fer_panel_product panel = {.rows = product->rows,
                                   .columns = product->columns,
                                   .depth = product->depth,
                                   .a = product->input,
                                   .a_step = product->input_stride,
                                   .b = strip,
                                   .b_step = WIDTH,
                                   .alpha = 1,
                                   .start = product->start,
                                   .start_step = product->start_stride,
                                   .c = product->output,
                                   .c_step = product->output_stride};
  FER_SIMD(fer_panel).multiply(&panel);
}

FER_INLINE fer_vector zero_at(const fer_low_bit_strip* strip, int64_t index) {
  return strip->zeros != NULL ? fer_vector_load(strip->zeros + index)
                              : fer_vector_splat((float)(1 << (strip->bits - 1)));
}

static void decode(const fer_low_bit_strip* source, int64_t first, int64_t count, float* to) {
  const fer_low_bit_strip strip = *source;
  const uint32_t mask = (1U << strip.bits) - 1;
  int64_t block = first / strip.block;
  for (int64_t row = first; row < first + count; row++, to += WIDTH) {
    block += row == (block + 1) * strip.block;
    const int64_t parameters = (strip.blocks != NULL ? strip.blocks[row] : block) * WIDTH;
    const uint64_t bit = (uint64_t)row * strip.bits;
    const uint32_t* words = strip.words + (bit / 32 * WIDTH);
#pragma GCC unroll 4
    for (int column = 0; column < WIDTH; column += FER_LANES) {
      const fer_bits_vector word = (fer_bits_vector)fer_vector_load(words + column);
      const fer_vector field = fer_vector_from_ints((fer_int_vector)((word >> (bit % 32)) & mask));
      fer_vector_store(to + column, (field - zero_at(&strip, parameters + column)) *
                                        fer_vector_load(strip.scales + parameters + column));
    }
  }
}

/* Adds the products with one word of each column. A field is masked where it lies, and the input
 * is scaled down to match; only the top one, which holds the sign bit, is shifted. */
FER_INLINE void add_word(const uint32_t* words, const float* input, int bits, fer_vector* sums) {
  const int fields = 32 / bits;
#pragma GCC unroll 16
  for (int field = 0; field < fields; field++) {
    const bool is_top = field == fields - 1;
    const int shift = field * bits;
    const fer_vector value = fer_vector_splat(input[field] / (is_top ? 1 : (float)(1U << shift)));
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const fer_bits_vector word = (fer_bits_vector)fer_vector_load(words + (part * FER_LANES));
      const fer_bits_vector kept = is_top ? word >> shift : word & (((1U << bits) - 1) << shift);
      sums[part] = fer_vector_fma(value, fer_vector_from_ints((fer_int_vector)kept), sums[part]);
    }
  }
}

FER_INLINE void multiply_row_of(const fer_strip_product* product, const fer_low_bit_strip* strip,
                                int bits) {
  fer_vector totals[VECTORS] = {0};
  const uint32_t* words = strip->words;
  int64_t parameters = 0;
  for (int64_t first = 0; first < product->depth; first += strip->block, parameters += WIDTH) {
    const float* input = product->input + first;
    fer_vector sums[VECTORS] = {0};
    for (int64_t row = 0; row < strip->block; row += 32 / bits, words += WIDTH) {
      add_word(words, input + row, bits, sums);
    }
    fer_vector inputs = fer_vector_zero();
    for (int64_t row = 0; row < strip->block; row += FER_LANES) {
      inputs += fer_vector_load(input + row);
    }
    const float input_sum = fer_vector_sum(inputs);
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const int64_t index = parameters + (part * FER_LANES);
      const fer_vector centred = sums[part] - (zero_at(strip, index) * input_sum);
      totals[part] = fer_vector_fma(centred, fer_vector_load(strip->scales + index), totals[part]);
    }
  }
  store_row(product, 0, totals);
}

static void multiply_row(const fer_strip_product* product, const fer_low_bit_strip* strip) {
  if (strip->bits == 2) {
    multiply_row_of(product, strip, 2);
  } else if (strip->bits == 4) {
    multiply_row_of(product, strip, 4);
  } else {
    multiply_row_of(product, strip, 8);
  }
}

const fer_strip_routines FER_SIMD(fer_strip) = {WIDTH, multiply, decode, multiply_row};
