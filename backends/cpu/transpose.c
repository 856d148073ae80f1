/* Four lanes are what every target has, and enough to leave a transposition waiting for memory. */
#include "backends/cpu/transpose.h"

#include <stdbool.h>
#include <string.h>

#include "core/base/checked.h"

typedef float quad __attribute__((vector_size(16)));

enum { LANE = 4, LANES = 4, LINE_LANES = 16 };

typedef struct tile {
  char* to;
  int64_t to_stride;
  const char* from;
  int64_t from_stride;
} tile;

static inline quad load(const char* from) {
  quad value;
  memcpy(&value, from, sizeof(value));
  return value;
}

static inline void store(char* to, quad value) { memcpy(to, &value, sizeof(value)); }

static inline tile tile_at(tile whole, int64_t row, int64_t column, int64_t size) {
  whole.to += (column * whole.to_stride) + (row * size);
  whole.from += (row * whole.from_stride) + (column * size);
  return whole;
}

/* The longer side is the inner loop. */
static inline void transpose_elements(tile at, int64_t rows, int64_t columns, int64_t size) {
  const bool tall = rows >= columns;
  const int64_t to_step = tall ? size : at.to_stride;
  const int64_t from_step = tall ? at.from_stride : size;
  for (int64_t outer = 0; outer < fer_min(rows, columns); outer++) {
    const tile line = tile_at(at, tall ? 0 : outer, tall ? outer : 0, size);
    for (int64_t inner = 0; inner < fer_max(rows, columns); inner++) {
      memcpy(line.to + (inner * to_step), line.from + (inner * from_step), (size_t)size);
    }
  }
}

static inline void transpose_block(tile at) {
  const quad a = load(at.from);
  const quad b = load(at.from + at.from_stride);
  const quad c = load(at.from + (2 * at.from_stride));
  const quad d = load(at.from + (3 * at.from_stride));
  const quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store(at.to, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
  store(at.to + at.to_stride, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
  store(at.to + (2 * at.to_stride), __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
  store(at.to + (3 * at.to_stride), __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
}

/* Three planes become pixels. Gives the number of columns done. */
static int64_t interleave_three(tile whole, int64_t columns) {
  int64_t column = 0;
  for (; column + LANES <= columns; column += LANES) {
    const tile at = tile_at(whole, 0, column, LANE);
    const quad red = load(at.from);
    const quad green = load(at.from + at.from_stride);
    const quad blue = load(at.from + (2 * at.from_stride));
    const quad red_green = __builtin_shufflevector(red, green, 0, 2, 4, 6);
    const quad green_blue = __builtin_shufflevector(green, blue, 1, 3, 5, 7);
    const quad blue_red = __builtin_shufflevector(blue, red, 0, 2, 5, 7);
    store(at.to, __builtin_shufflevector(red_green, blue_red, 0, 2, 4, 6));
    store(at.to + sizeof(quad), __builtin_shufflevector(green_blue, red_green, 0, 2, 5, 7));
    store(at.to + (2 * sizeof(quad)), __builtin_shufflevector(blue_red, green_blue, 1, 3, 5, 7));
  }
  return column;
}

/* Pixels become three planes. Gives the number of rows done. */
static int64_t separate_three(tile whole, int64_t rows) {
  int64_t row = 0;
  for (; row + LANES <= rows; row += LANES) {
    const tile at = tile_at(whole, row, 0, LANE);
    const quad first = load(at.from);
    const quad second = load(at.from + sizeof(quad));
    const quad third = load(at.from + (2 * sizeof(quad)));
    const quad green_blue = __builtin_shufflevector(first, second, 1, 2, 4, 5);
    const quad red_green = __builtin_shufflevector(second, third, 2, 3, 5, 6);
    store(at.to, __builtin_shufflevector(first, red_green, 0, 3, 4, 6));
    store(at.to + at.to_stride, __builtin_shufflevector(green_blue, red_green, 0, 2, 5, 7));
    store(at.to + (2 * at.to_stride), __builtin_shufflevector(green_blue, third, 1, 3, 4, 7));
  }
  return row;
}

/* Goes in bands of one cache line of the destination, so that strides which are powers of two do
 * not evict the lines in use. */
static void transpose_blocks(tile whole, int64_t rows, int64_t columns) {
  for (int64_t band = 0; band < rows; band += LINE_LANES) {
    const int64_t band_end = fer_min(band + LINE_LANES, rows);
    for (int64_t column = 0; column < columns; column += LANES) {
      for (int64_t row = band; row < band_end; row += LANES) {
        transpose_block(tile_at(whole, row, column, LANE));
      }
    }
  }
}

static void transpose_lanes(tile whole, int64_t rows, int64_t columns) {
  int64_t rows_done = rows - (rows % LANES);
  int64_t columns_done = columns - (columns % LANES);
  if (rows == 3 && whole.to_stride == 3 * LANE) {
    rows_done = rows;
    columns_done = interleave_three(whole, columns);
  } else if (columns == 3 && whole.from_stride == 3 * LANE) {
    rows_done = separate_three(whole, rows);
    columns_done = columns;
  } else {
    transpose_blocks(whole, rows_done, columns_done);
  }
  if (columns_done < columns) {
    transpose_elements(tile_at(whole, 0, columns_done, LANE), rows_done, columns - columns_done,
                       LANE);
  }
  if (rows_done < rows) {
    transpose_elements(tile_at(whole, rows_done, 0, LANE), rows - rows_done, columns, LANE);
  }
}

enum { BYTE_LANES = 16 };
typedef char byte_line __attribute__((vector_size(BYTE_LANES)));

/* Four perfect shuffles of the rows swap the four bits of the row with those of the column. */
static inline void transpose_byte_block(tile at) {
  byte_line lines[2][BYTE_LANES];
#pragma GCC unroll 16
  for (int row = 0; row < BYTE_LANES; row++) {
    lines[0][row] = (byte_line)load(at.from + (row * at.from_stride));
  }
#pragma GCC unroll 32
  for (int step = 0; step < 4 * BYTE_LANES / 2; step++) {
    const int pair = step % (BYTE_LANES / 2);
    const int side = step / (BYTE_LANES / 2) % 2;
    const byte_line a = lines[side][pair];
    const byte_line b = lines[side][pair + (BYTE_LANES / 2)];
    lines[1 - side][2 * pair] =
        __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    lines[1 - side][(2 * pair) + 1] =
        __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  }
#pragma GCC unroll 16
  for (int row = 0; row < BYTE_LANES; row++) {
    store(at.to + (row * at.to_stride), (quad)lines[0][row]);
  }
}

/* The last block of each side overlaps the one before it. */
static void transpose_bytes(tile whole, int64_t rows, int64_t columns) {
  if (rows < BYTE_LANES || columns < BYTE_LANES) {
    transpose_elements(whole, rows, columns, 1);
    return;
  }
  for (int64_t row = 0; row < rows; row += BYTE_LANES) {
    for (int64_t column = 0; column < columns; column += BYTE_LANES) {
      transpose_byte_block(tile_at(whole, fer_min(row, rows - BYTE_LANES),
                                   fer_min(column, columns - BYTE_LANES), 1));
    }
  }
}

void fer_cpu_transpose_tile(char* to, int64_t to_stride, const char* from, int64_t from_stride,
                            int64_t rows, int64_t columns, int64_t element_size) {
  const tile whole = {to, to_stride, from, from_stride};
  if (element_size == LANE) {
    transpose_lanes(whole, rows, columns);
  } else if (element_size == 1) {
    transpose_bytes(whole, rows, columns);
  } else if (element_size == 2) {
    transpose_elements(whole, rows, columns, 2);
  } else {
    transpose_elements(whole, rows, columns, 8);
  }
}
