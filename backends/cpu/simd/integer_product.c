#include "backends/cpu/simd/integer_product.h"

#include "backends/cpu/simd/vector_bytes.h"
#include "backends/cpu/simd/vector_dot.h"
#include "core/base/checked.h"

enum {
  VECTORS = FER_VECTOR_REGISTERS >= 32 ? 4 : 2,
  WIDTH = VECTORS * FER_LANES,
  VECTOR_BYTES = 4 * FER_LANES,
  WORD_ROW_BYTES = 4 * WIDTH,
  STEP_BYTES = FER_INTEGER_STEP * WIDTH,
  DOT_ROWS = 6,
  DEPTHWISE_ROWS = 6,
  PAIR_ROWS = 4, /* a light step needs two rows of weights in registers */
  /* Weights of one sign that add up to this, times bytes of 255, still fit 16 bits. */
  SAFE_WEIGHT = 128,
  CACHE_LINE = 64,
};

static void interleave(int8_t* strip, const uint8_t* from, int64_t row_bytes, int64_t words,
                       uint8_t flip) {
  for (int64_t word = 0; word < words; word++, from += 4 * row_bytes) {
    for (int column = 0; column < WIDTH; column += FER_LANES, strip += VECTOR_BYTES) {
      fer_bits_vector bytes = (flip * 0x01010101U) + (fer_bits_vector){0};
      for (int row = 0; row < 4; row++) {
        bytes ^= (fer_bits_vector)fer_vector_load_bytes(from + (row * row_bytes) + column)
                 << (8 * row);
      }
      fer_vector_store(strip, (fer_vector)bytes);
    }
  }
}

/* For each pair of bytes, the sum of its positive weights and that of its negative ones. */
typedef struct pair_load {
  fer_short_vector positive;
  fer_short_vector negative;
} pair_load;

FER_INLINE pair_load load_of(const int8_t* weights) {
  const fer_short_vector even = fer_signed_bytes(fer_bits_load(weights), false);
  const fer_short_vector odd = fer_signed_bytes(fer_bits_load(weights), true);
  const fer_short_vector negative = (even & (even >> 15)) + (odd & (odd >> 15));
  return (pair_load){even + odd - negative, negative};
}

/* Negative where the load is too much for 16 bits. */
FER_INLINE fer_short_vector margin_of(pair_load load) {
  return ((int16_t)SAFE_WEIGHT - load.positive) | ((int16_t)SAFE_WEIGHT + load.negative);
}

FER_INLINE bool is_safe(fer_short_vector margins) {
  const fer_int_vector signs = (fer_int_vector)(((fer_bits_vector)margins >> 1) & 0x40004000U);
  return !fer_mask_any(fer_vector_less(fer_vector_zero(), fer_vector_from_ints(signs)));
}

/* Also adds the step's weights to the sums of their columns. */
FER_INLINE fer_step_kind survey_step(const int8_t* step, fer_bits_vector* sums) {
  fer_short_vector of_pairs = {0};
  fer_short_vector of_quads = {0};
  for (int part = 0; part < VECTORS; part++) {
    const pair_load first = load_of(step + (part * VECTOR_BYTES));
    const pair_load second = load_of(step + (part * VECTOR_BYTES) + WORD_ROW_BYTES);
    const pair_load both = {first.positive + second.positive, first.negative + second.negative};
    of_pairs |= margin_of(first) | margin_of(second);
    of_quads |= margin_of(both);
    sums[part] = fer_add_halves(sums[part], both.positive + both.negative);
  }
  if (!FER_HAS_BYTE_PAIRS || !is_safe(of_pairs)) {
    return FER_STEP_HEAVY;
  }
  return is_safe(of_quads) ? FER_STEP_LIGHT : FER_STEP_MEDIUM;
}

static void survey(const int8_t* strip, int64_t steps, int32_t* out_sums,
                   fer_step_order* out_order) {
  fer_bits_vector sums[VECTORS] = {0};
  uint32_t ends[FER_STEP_KINDS] = {0};
  for (uint32_t step = 0; step < steps; step++, strip += STEP_BYTES) {
    const int kind = (int)survey_step(strip, sums);
    /* Each later kind makes room by moving its first step to its end. */
    for (int later = FER_STEP_HEAVY; later > kind; later--) {
      out_order->steps[ends[later]++] = out_order->steps[ends[later - 1]];
    }
    out_order->steps[ends[kind]++] = step;
  }
  for (int kind = 0; kind < FER_STEP_KINDS; kind++) {
    out_order->counts[kind] = ends[kind] - (kind > 0 ? ends[kind - 1] : 0);
  }
  memcpy(out_sums, sums, sizeof sums);
}

typedef fer_bits_vector tile_sums[DOT_ROWS][VECTORS];
typedef enum method { BY_DOTS, BY_BYTE_PAIRS, BY_SHORT_PAIRS } method;

/* The rows of one tile. */
typedef struct sweep {
  const fer_integer_product* product;
  const uint8_t* rows;
  int32_t* tile;
  uintptr_t upcoming; /* not a pointer, since it may pass the end of the weights */
  uintptr_t upcoming_step;
} sweep;

FER_INLINE fer_bits_vector add_word(method how, fer_bits_vector sum, fer_bits_vector values,
                                    fer_bits_vector weights) {
  if (how == BY_DOTS) {
    return fer_add_quads(sum, values, weights);
  }
  if (how == BY_BYTE_PAIRS) {
    return fer_add_halves(sum, fer_byte_pairs(values, weights));
  }
  sum = fer_add_pairs(sum, fer_unsigned_bytes(values, false), fer_signed_bytes(weights, false));
  return fer_add_pairs(sum, fer_unsigned_bytes(values, true), fer_signed_bytes(weights, true));
}

FER_INLINE void add_words(tile_sums sums, int rows, int vectors, method how, const uint8_t* data,
                          int64_t row_bytes, const int8_t* step) {
#pragma GCC unroll 1
  for (const uint8_t* end = data + FER_INTEGER_STEP; data < end; data += 4) {
    fer_bits_vector weights[VECTORS];
#pragma GCC unroll 4
    for (int part = 0; part < vectors; part++) {
      weights[part] = fer_bits_load(step + (part * VECTOR_BYTES));
    }
    step += WORD_ROW_BYTES;
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
      const fer_bits_vector values = fer_bits_splat_word(data + (row * row_bytes));
#pragma GCC unroll 4
      for (int part = 0; part < vectors; part++) {
        sums[row][part] = add_word(how, sums[row][part], values, weights[part]);
      }
    }
  }
}

FER_INLINE void add_light_step(tile_sums sums, int rows, const uint8_t* data, int64_t row_bytes,
                               const int8_t* step) {
#pragma GCC unroll 4
  for (int row = 0; row < rows; row++) {
    const fer_bits_vector first = fer_bits_splat_word(data + (row * row_bytes));
    const fer_bits_vector second = fer_bits_splat_word(data + (row * row_bytes) + 4);
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const int8_t* weights = step + (part * VECTOR_BYTES);
      const fer_short_vector quads =
          fer_byte_pairs(first, fer_bits_load(weights)) +
          fer_byte_pairs(second, fer_bits_load(weights + WORD_ROW_BYTES));
      sums[row][part] = fer_add_halves(sums[row][part], quads);
    }
  }
}

FER_INLINE void fetch_ahead(sweep* self) {
  __builtin_prefetch((const void*)self->upcoming, 0, 2);  // NOLINT(performance-no-int-to-ptr)
  self->upcoming += self->upcoming_step;
}

FER_INLINE void add_steps(sweep* self, tile_sums sums, int rows, fer_step_kind kind,
                          const uint32_t** steps) {
  const fer_integer_product* product = self->product;
  for (const uint32_t* end = *steps + product->order->counts[kind]; *steps < end; (*steps)++) {
    const size_t offset = (size_t)(**steps) * FER_INTEGER_STEP;
    const int8_t* weights = product->strip + (offset * WIDTH);
    fetch_ahead(self);
    if (kind == FER_STEP_LIGHT) {
      add_light_step(sums, rows, self->rows + offset, product->row_bytes, weights);
    } else {
      add_words(sums, rows, VECTORS, kind == FER_STEP_MEDIUM ? BY_BYTE_PAIRS : BY_SHORT_PAIRS,
                self->rows + offset, product->row_bytes, weights);
    }
  }
}

FER_INLINE void multiply_tile(sweep* self, int rows, int vectors, bool by_dots) {
  const fer_integer_product* product = self->product;
  tile_sums sums = {0};
  if (by_dots) {
    for (int64_t step = 0; step < product->steps; step++) {
      fetch_ahead(self);
      add_words(sums, rows, vectors, BY_DOTS, self->rows + (step * FER_INTEGER_STEP),
                product->row_bytes, product->strip + (step * STEP_BYTES));
    }
  } else {
    const uint32_t* steps = product->order->steps;
    if (FER_HAS_BYTE_PAIRS) {
      add_steps(self, sums, rows, FER_STEP_LIGHT, &steps);
      add_steps(self, sums, rows, FER_STEP_MEDIUM, &steps);
    }
    add_steps(self, sums, rows, FER_STEP_HEAVY, &steps);
  }
#pragma GCC unroll 24
  for (int index = 0; index < rows * vectors; index++) {
    fer_vector_store(self->tile + (index / vectors * WIDTH) + (index % vectors * FER_LANES),
                     (fer_vector)sums[index / vectors][index % vectors]);
  }
  self->tile += rows * WIDTH;
  self->rows += rows * product->row_bytes;
}

FER_INLINE void multiply_rows(const fer_integer_product* product, int height, int vectors,
                              bool by_dots) {
  const int64_t fetches = fer_max(fer_divide_up(product->row_count, height) * product->steps, 1);
  sweep self = {product, product->rows, product->tile, (uintptr_t)product->upcoming,
                (uintptr_t)fer_min(fer_divide_up(product->upcoming_bytes, fetches), CACHE_LINE)};
  int64_t left = product->row_count;
  for (; left >= height; left -= height) {
    multiply_tile(&self, height, vectors, by_dots);
  }
  for (; left >= 2; left -= 2) {
    multiply_tile(&self, 2, vectors, by_dots);
  }
  if (left > 0) {
    multiply_tile(&self, 1, vectors, by_dots);
  }
}

/* What FER_QUAD_OFFSET took off each sum is what a row of zeros would be given. */
static void restore_offset(const fer_integer_product* product) {
  fer_bits_vector losses[VECTORS] = {0};
  for (int64_t index = 0; index < 2 * product->steps * VECTORS; index++) {
    losses[index % VECTORS] = fer_add_quads(losses[index % VECTORS], (fer_bits_vector){0},
                                            fer_bits_load(product->strip + (index * VECTOR_BYTES)));
  }
  for (int64_t index = 0; index < product->row_count * VECTORS; index++) {
    int32_t* sums = product->tile + (index * FER_LANES);
    fer_vector_store(sums, (fer_vector)(fer_bits_load(sums) - losses[index % VECTORS]));
  }
}

static void multiply(const fer_integer_product* product) {
  if (product->order != NULL) {
    multiply_rows(product, PAIR_ROWS, VECTORS, false);
    return;
  }
  if (2 * product->columns <= WIDTH) {
    multiply_rows(product, DOT_ROWS, VECTORS / 2, true);
  } else {
    multiply_rows(product, DOT_ROWS, VECTORS, true);
  }
  if (FER_QUAD_OFFSET != 0) {
    restore_offset(product);
  }
}

/* A whole vector of bytes, each XORed with a byte of `flips`, and zeros after the first `count`. */
FER_INLINE fer_bits_vector load_row_bytes(const uint8_t* from, int64_t count, uint32_t flips) {
  fer_bits_vector bytes = flips + (fer_bits_vector){0};
  if (count >= (int64_t)sizeof bytes) {
    return (fer_bits_vector)fer_vector_load(from) ^ flips;
  }
#if defined(FER_ISA_AVX512)
  bytes = (fer_bits_vector)_mm512_mask_loadu_epi8((__m512i)bytes, (UINT64_C(1) << count) - 1, from);
#else
  memcpy(&bytes, from, (size_t)count);
#endif
  return bytes ^ flips;
}

static int32_t copy_row(uint8_t* to, const uint8_t* from, int64_t count, uint8_t flip) {
  const uint32_t flips = flip * 0x01010101U;
  fer_bits_vector sums = {0};
  for (int64_t index = 0; index < count; index += sizeof sums) {
    const fer_bits_vector bytes = load_row_bytes(from + index, count - index, flips);
    fer_vector_store(to + index, (fer_vector)bytes);
    const fer_bits_vector pairs = (bytes & 0xff00ffU) + ((bytes >> 8) & 0xff00ffU);
    sums += (pairs & 0xffffU) + (pairs >> 16);
  }
  uint32_t sum = 0;
  for (int lane = 0; lane < FER_LANES; lane++) {
    sum += sums[lane];
  }
  return (int32_t)sum;
}

/* A few rows of one vector of columns, `lanes` of which exist. */
FER_INLINE void multiply_own_columns(const fer_depthwise_product* product, int64_t row, int rows,
                                     int64_t column, int64_t lanes, uint8_t flip) {
  const int64_t taps = product->taps;
  const int64_t channel = product->first_column + column;
  const uint8_t* const* pixels = product->pixels + (row * taps);
  const uint8_t* weights = (const uint8_t*)product->strip + column;
  const fer_int_vector zero = fer_int_vector_load(product->zeros + column) + 0x80;
  fer_bits_vector sums[DEPTHWISE_ROWS] = {0};
  for (int64_t tap = 0; tap < taps; tap++, weights += WIDTH) {
    const fer_int_vector weight = (fer_vector_load_bytes(weights) ^ 0x80) - zero;
#pragma GCC unroll 6
    for (int index = 0; index < rows; index++) {
      const uint8_t* pixel = pixels[(index * taps) + tap];
      sums[index] +=
          (fer_bits_vector)((fer_vector_load_bytes_up_to(pixel + channel, lanes) ^ flip) * weight);
    }
  }
#pragma GCC unroll 6
  for (int index = 0; index < rows; index++) {
    fer_vector_store(product->tile + ((row + index) * WIDTH) + column, (fer_vector)sums[index]);
  }
}

FER_INLINE void multiply_own_rows(const fer_depthwise_product* product, int64_t row, int rows) {
  for (int64_t column = 0; column < product->columns; column += FER_LANES) {
    const int64_t lanes = product->columns - column;
    if (lanes < FER_LANES) {
      multiply_own_columns(product, row, rows, column, lanes, product->flip);
    } else if (product->flip != 0) {
      multiply_own_columns(product, row, rows, column, FER_LANES, product->flip);
    } else {
      multiply_own_columns(product, row, rows, column, FER_LANES, 0);
    }
  }
}

static void multiply_depthwise(const fer_depthwise_product* product) {
  int64_t row = 0;
  for (; row + DEPTHWISE_ROWS <= product->row_count; row += DEPTHWISE_ROWS) {
    multiply_own_rows(product, row, DEPTHWISE_ROWS);
  }
  for (; row < product->row_count; row++) {
    multiply_own_rows(product, row, 1);
  }
}

/* Goes down one vector of columns, whose parameters stay in registers. `plain_dtype` is set if they
 * are plain and all exist; any dtype of 8 bits stands for both. */
FER_INLINE void finish_columns(const fer_integer_columns* columns, const fer_integer_row* rows,
                               int64_t row_count, const int32_t* tile, void* output,
                               int64_t output_stride, int64_t column, fer_dtype plain_dtype) {
  const int64_t count = plain_dtype != FER_NO_DTYPE ? FER_LANES : columns->count - column;
  const fer_dtype dtype = plain_dtype != FER_NO_DTYPE ? plain_dtype : columns->dtype;
  const bool is_plain = plain_dtype != FER_NO_DTYPE || columns->is_plain;
  const fer_bits_vector offset = fer_bits_load(columns->offset + column);
  const fer_bits_vector weight_sum = fer_bits_load(columns->sum + column);
  const fer_bits_vector zero = fer_bits_load(columns->zero + column);
  const fer_vector scale = fer_vector_load(columns->scale + column);
  const fer_vector bias = fer_vector_load(columns->bias + column);
  const fer_levels levels = columns->levels;
  const fer_vector output_zero = fer_vector_splat(levels.zero);
  for (int64_t index = 0; index < row_count; index++) {
    const int64_t position = (index * output_stride) + column;
    fer_bits_vector sum = fer_bits_load(tile + (index * WIDTH) + column) + offset;
    if (!is_plain) {
      sum -= (weight_sum * (uint32_t)rows[index].zero) + (zero * (uint32_t)rows[index].sum);
    }
    const fer_vector real = fer_vector_fma(fer_vector_from_ints((fer_int_vector)sum),
                                           is_plain ? scale : scale * rows[index].scale, bias);
    if (dtype == FER_FLOAT32 || dtype == FER_INT32) {
      fer_vector_store_up_to((float*)output + position, dtype == FER_INT32 ? (fer_vector)sum : real,
                             count);
    } else {
      fer_vector_store_bytes((uint8_t*)output + position,
                             fer_vector_quantise_within(real, output_zero, levels.low, levels.high),
                             count);
    }
  }
}

static void finish(const fer_integer_columns* columns, const fer_integer_row* rows,
                   int64_t row_count, const int32_t* tile, void* output, int64_t output_stride) {
  for (int64_t column = 0; column < columns->count; column += FER_LANES) {
    if (!columns->is_plain || column + FER_LANES > columns->count || columns->dtype == FER_INT32) {
      finish_columns(columns, rows, row_count, tile, output, output_stride, column, FER_NO_DTYPE);
    } else if (columns->dtype == FER_FLOAT32) {
      finish_columns(columns, rows, row_count, tile, output, output_stride, column, FER_FLOAT32);
    } else {
      finish_columns(columns, rows, row_count, tile, output, output_stride, column, FER_UINT8);
    }
  }
}

const fer_integer_routines FER_SIMD(fer_integer) = {
    .width = WIDTH,
    .interleave = interleave,
    .survey = survey,
    .multiply = multiply,
    .copy_row = copy_row,
    .multiply_depthwise = multiply_depthwise,
    .finish = finish,
};
