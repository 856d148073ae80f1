#include "backends/cpu/simd/low_bits.h"

#include "backends/cpu/simd/vector_bytes.h"
#include "backends/cpu/simd/vector_dot.h"
#include "core/base/checked.h"

enum {
  VECTORS = 4,
  WIDTH = VECTORS * FER_LANES,
  TILE_VECTORS = FER_VECTOR_REGISTERS / 8, /* that meet several rows at once */
  HALF_BITS = 16,
  RUN = 16, /* every block is whole runs of rows */
  CACHE_LINE = 64,
  FETCH_DISTANCE = 2048, /* bytes; the processor does not fetch ahead across pages by itself */
};

FER_INLINE fer_vector zero_at(const fer_low_bit_strip* strip, int64_t index) {
  if (strip->zeros != NULL) {
    return fer_vector_load(strip->zeros + index);
  }
  return strip->zero_bytes != NULL
             ? fer_vector_from_ints(fer_vector_load_bytes(strip->zero_bytes + index))
             : fer_vector_splat(strip->zero);
}

FER_INLINE fer_vector field_of(fer_bits_vector words, int bits, int field) {
  return fer_vector_from_ints((fer_int_vector)((words >> (field * bits)) & ((1U << bits) - 1)));
}

static void decode_row(const fer_low_bit_strip* strip, int64_t row, float* to) {
  const int fields = 32 / strip->bits;
  const int64_t block = strip->blocks != NULL ? strip->blocks[row] : row / strip->block;
  const uint32_t* words = strip->words + (row / fields * strip->width);
  for (int64_t column = 0; column < strip->width; column += FER_LANES) {
    const int64_t index = (block * strip->width) + column;
    const fer_vector field =
        field_of(fer_bits_load(words + column), strip->bits, (int)(row % fields));
    fer_vector_store(to + column,
                     (field - zero_at(strip, index)) * fer_vector_load(strip->scales + index));
  }
}

/* Decodes RUN rows of one block. */
FER_INLINE void decode_run(const fer_low_bit_strip* strip, int bits, int64_t row, int64_t block,
                           float* to) {
  const int fields = 32 / bits;
  const int64_t width = strip->width;
  for (int64_t column = 0; column < width; column += FER_LANES) {
    const fer_vector zero = zero_at(strip, (block * width) + column);
    const fer_vector scale = fer_vector_load(strip->scales + (block * width) + column);
    const uint32_t* words = strip->words + (row / fields * width) + column;
    float* next = to + column;
    for (int done = 0; done < RUN; done += fields, words += width) {
      const fer_bits_vector word = fer_bits_load(words);
#pragma GCC unroll 16
      for (int field = 0; field < fields; field++, next += width) {
        fer_vector_store(next, (field_of(word, bits, field) - zero) * scale);
      }
    }
  }
}

/* The block of the RUN rows from `row` on, or -1 if they are not a run. */
static int64_t block_of_run(const fer_low_bit_strip* strip, int64_t row, int64_t end) {
  if (row % RUN != 0 || row + RUN > end) {
    return -1;
  }
  if (strip->blocks == NULL) {
    return row / strip->block;
  }
  int32_t differences = 0;
  for (int index = 0; index < RUN; index++) {
    differences |= strip->blocks[row + index] ^ strip->blocks[row];
  }
  return differences == 0 ? strip->blocks[row] : -1;
}

static void decode(const fer_low_bit_strip* source, int64_t first, int64_t count, float* to) {
  const fer_low_bit_strip strip = *source;
  if (strip.bits == HALF_BITS) {
    const uint16_t* halves = (const uint16_t*)strip.words + (first * strip.width);
    for (int64_t index = 0; index < count * strip.width; index += FER_LANES) {
      fer_vector_store(to + index, fer_vector_load_halves(halves + index));
    }
    return;
  }
  for (int64_t row = first; row < first + count;) {
    const int64_t block = block_of_run(&strip, row, first + count);
    float* rows = to + ((row - first) * strip.width);
    if (block < 0) {
      decode_row(source, row, rows);
    } else if (strip.bits == 2) {
      decode_run(&strip, 2, row, block, rows);
    } else if (strip.bits == 4) {
      decode_run(&strip, 4, row, block, rows);
    } else {
      decode_run(&strip, 8, row, block, rows);
    }
    row += block < 0 ? 1 : RUN;
  }
}

/* Replaces a block's floats by bytes, which start at `to`. Each eight are put in the order of the
 * low and then the high nibbles of a word. */
static fer_row_block round_block(const float* values, int64_t count, uint8_t* to) {
  fer_vector largest = fer_vector_zero();
  fer_vector poison = fer_vector_zero(); /* NaN if a value is not finite */
  for (int64_t index = 0; index < count; index += FER_LANES) {
    const fer_vector value = fer_vector_load(values + index);
    largest = fer_vector_max(largest, fer_vector_abs(value));
    poison += value * 0.0f;
  }
  const float scale = fer_vector_largest(largest) / INT8_MAX;
  fer_vector sum = poison;
  for (int64_t first = 0; first < count; first += RUN) {
    uint8_t bytes[RUN];
    for (int index = 0; index < RUN; index += FER_LANES) {
      const fer_vector ratio = fer_vector_load(values + first + index) / (scale > 0 ? scale : 1);
      const fer_int_vector level = fer_vector_quantise(ratio, fer_vector_zero(), INT8_MIN);
      fer_vector_store_bytes(bytes + index, level, FER_LANES);
      sum += fer_vector_from_ints(level);
    }
#pragma GCC unroll 16
    for (int index = 0; index < RUN; index++) {
      to[first + index] = bytes[(index & 8) + (index % 4 * 2) + (index / 4 % 2)];
    }
  }
  return (fer_row_block){fer_vector_sum(sum) * scale, scale};
}

static void prepare_row(const fer_low_bit_row* row, const void* from, int64_t depth) {
  memcpy(row->values, from, (size_t)depth * sizeof(float));
  memset(row->values + depth, 0, (size_t)((row->block_count * row->block) - depth) * sizeof(float));
  for (int64_t block = 0; block < row->block_count; block++) {
    const float* values = row->values + (block * row->block);
    if (row->rounded) {
      row->blocks[block] =
          round_block(values, row->block, (uint8_t*)row->values + (block * row->block));
      continue;
    }
    fer_vector sum = fer_vector_zero();
    for (int64_t index = 0; index < row->block; index += FER_LANES) {
      sum += fer_vector_load(values + index);
    }
    row->blocks[block] = (fer_row_block){fer_vector_sum(sum), 1};
  }
}

/* For one row of words. */
FER_INLINE void fetch_ahead(const void* data) {
#pragma GCC unroll 4
  for (int line = 0; line < WIDTH * 4; line += CACHE_LINE) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may pass the end of the weights
    __builtin_prefetch((const void*)((uintptr_t)data + FETCH_DISTANCE + line));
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
      const fer_bits_vector word = fer_bits_load(words + (part * FER_LANES));
      const fer_bits_vector kept = is_top ? word >> shift : word & (((1U << bits) - 1) << shift);
      sums[part] = fer_vector_fma(value, fer_vector_from_ints((fer_int_vector)kept), sums[part]);
    }
  }
}

FER_INLINE void multiply_fields(const fer_low_bit_row* row, const fer_low_bit_strip* strip,
                                int bits, float* out_sums) {
  const int fields = 32 / bits;
  const uint32_t* words = strip->words;
  fer_vector totals[VECTORS] = {0};
  for (int64_t block = 0; block < row->block_count; block++) {
    fer_vector sums[VECTORS] = {0};
    fetch_ahead(strip->scales + (block * WIDTH));
    for (int64_t k = block * row->block; k < (block + 1) * row->block;
         k += fields, words += WIDTH) {
      fetch_ahead(words);
      add_word(words, row->values + k, bits, sums);
    }
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const int64_t index = (block * WIDTH) + (part * FER_LANES);
      const fer_vector centred = sums[part] - (zero_at(strip, index) * row->blocks[block].sum);
      totals[part] = fer_vector_fma(centred, fer_vector_load(strip->scales + index), totals[part]);
    }
  }
  memcpy(out_sums, totals, sizeof totals);
}

/* Rounded rows, and the vectors of a strip that they meet together. */
typedef struct rounded_tile {
  const fer_low_bit_row* rows;
  const fer_low_bit_strip* strip;
  int height;
  int vectors;
  int column;
} rounded_tile;

typedef fer_vector tile_totals[FER_MOST_ROWS_TOGETHER][VECTORS];
typedef fer_short_vector tile_pairs[FER_MOST_ROWS_TOGETHER][VECTORS];

/* Adds the products of eight bytes of each row, from `k` on, with a word of nibbles. */
FER_INLINE void add_nibbles(rounded_tile tile, int64_t k, tile_pairs pairs) {
  const uint32_t* words = tile.strip->words + (k * (WIDTH / 8)) + tile.column;
  if (tile.height == 1) {
    fetch_ahead(words);
  }
#pragma GCC unroll 4
  for (int part = 0; part < tile.vectors; part++) {
    const fer_bits_vector word = fer_bits_load(words + (part * FER_LANES));
#pragma GCC unroll 4
    for (int row = 0; row < tile.height; row++) {
      const uint8_t* bytes = (const uint8_t*)tile.rows[row].values + k;
      pairs[row][part] += fer_byte_pairs(word & 0x0f0f0f0fU, fer_bits_splat_word(bytes)) +
                          fer_byte_pairs((word >> 4) & 0x0f0f0f0fU, fer_bits_splat_word(bytes + 4));
    }
  }
}

/* Adds up to two runs of a block, whose products fit 16 bits. */
FER_INLINE void add_runs(rounded_tile tile, int64_t block, int64_t first, int64_t end,
                         tile_totals totals) {
  tile_pairs pairs = {0};
#pragma GCC unroll 1
  for (int64_t k = first; k < end; k += 8) {
    add_nibbles(tile, k, pairs);
  }
  const float* scales = tile.strip->scales + (block * WIDTH) + tile.column;
#pragma GCC unroll 16
  for (int at = 0; at < tile.height * tile.vectors; at++) {
    const int row = at / tile.vectors;
    const int part = at % tile.vectors;
    const fer_bits_vector sum = fer_add_halves((fer_bits_vector){0}, pairs[row][part]);
    const fer_vector scale =
        fer_vector_load(scales + (part * FER_LANES)) * tile.rows[row].blocks[block].scale;
    totals[row][part] =
        fer_vector_fma(fer_vector_from_ints((fer_int_vector)sum), scale, totals[row][part]);
  }
}

FER_INLINE void take_off_zeros(rounded_tile tile, int64_t block, tile_totals totals) {
#pragma GCC unroll 4
  for (int part = 0; part < tile.vectors; part++) {
    const int64_t index = (block * WIDTH) + tile.column + (part * FER_LANES);
    const fer_vector zero =
        zero_at(tile.strip, index) * fer_vector_load(tile.strip->scales + index);
#pragma GCC unroll 4
    for (int row = 0; row < tile.height; row++) {
      const fer_vector sum = fer_vector_splat(tile.rows[row].blocks[block].sum);
      totals[row][part] = fer_vector_fma(-zero, sum, totals[row][part]);
    }
  }
}

FER_INLINE void multiply_rounded(rounded_tile tile, float* out_sums) {
  const int64_t size = tile.rows->block;
  tile_totals totals = {0};
  for (int64_t block = 0; block < tile.rows->block_count; block++) {
    const int64_t end = (block + 1) * size;
    fetch_ahead(tile.strip->scales + (block * WIDTH));
    for (int64_t first = block * size; first < end; first += 2 * RUN) {
      add_runs(tile, block, first, fer_min(first + (2 * RUN), end), totals);
    }
    take_off_zeros(tile, block, totals);
  }
#pragma GCC unroll 16
  for (int at = 0; at < tile.height * tile.vectors; at++) {
    const int row = at / tile.vectors;
    const int part = at % tile.vectors;
    fer_vector_store(out_sums + (row * WIDTH) + tile.column + (part * FER_LANES),
                     totals[row][part]);
  }
}

static void multiply_halves(const fer_low_bit_row* row, const uint16_t* halves, float* out_sums) {
  fer_vector sums[2][VECTORS] = {0};
  for (int64_t first = 0; first < row->block * row->block_count; first += 2) {
    fetch_ahead(halves);
#pragma GCC unroll 8
    for (int index = 0; index < 2 * VECTORS; index++, halves += FER_LANES) {
      fer_vector* sum = &sums[index / VECTORS][index % VECTORS];
      *sum = fer_vector_fma(fer_vector_splat(row->values[first + (index / VECTORS)]),
                            fer_vector_load_halves(halves), *sum);
    }
  }
  for (int part = 0; part < VECTORS; part++) {
    fer_vector_store(out_sums + (part * FER_LANES), sums[0][part] + sums[1][part]);
  }
}

static void multiply_row(const fer_low_bit_row* row, const fer_low_bit_strip* strip,
                         float* out_sums) {
  if (row->rounded) {
    multiply_rounded((rounded_tile){row, strip, 1, VECTORS, 0}, out_sums);
  } else if (strip->bits == 2) {
    multiply_fields(row, strip, 2, out_sums);
  } else if (strip->bits == 4) {
    multiply_fields(row, strip, 4, out_sums);
  } else if (strip->bits == 8) {
    multiply_fields(row, strip, 8, out_sums);
  } else {
    multiply_halves(row, (const uint16_t*)strip->words, out_sums);
  }
}

static void multiply_rows(const fer_low_bit_row* rows, int count, const fer_low_bit_strip* strip,
                          float* out_sums) {
  if (count < FER_MOST_ROWS_TOGETHER || !rows->rounded) {
    for (int row = 0; row < count; row++) {
      multiply_row(&rows[row], strip, out_sums + (row * WIDTH));
    }
    return;
  }
  for (int column = 0; column < WIDTH; column += TILE_VECTORS * FER_LANES) {
    multiply_rounded((rounded_tile){rows, strip, FER_MOST_ROWS_TOGETHER, TILE_VECTORS, column},
                     out_sums);
  }
}

const fer_low_bit_routines FER_SIMD(fer_low_bits) = {WIDTH, FER_HAS_BYTE_PAIRS, decode, prepare_row,
                                                     multiply_rows};
