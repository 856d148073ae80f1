#include "backends/cpu/simd/panel.h"

#include "backends/cpu/simd/finish.h"
#include "core/base/checked.h"

enum {
  MAX_VECTORS = 4,
  MAX_ROWS = 8, /* each row of a tile takes an address register */
  BEST_VECTORS = FER_VECTOR_REGISTERS >= 32 ? 4 : 2,
  CACHE_LINE = 64,
};

/* The rows whose sums fit the registers, beside a row of `b` and an element of `a`. */
#define ROWS_FOR(vectors) ((FER_VECTOR_REGISTERS - 1 - (vectors)) / (vectors))

typedef fer_vector tile_sums[MAX_ROWS][MAX_VECTORS];

/* Tiles are taken from the top of a product that is at most MAX_VECTORS wide. */
typedef struct sweep {
  const fer_panel_product* product;
  fer_bounds bounds;
  int64_t row;
  uintptr_t upcoming; /* not a pointer, since it may pass the end of the weights */
  uintptr_t upcoming_step;
} sweep;

FER_INLINE float load_float(const void* data, int64_t index) {
  float value = 0;
  memcpy(&value, fer_float_at(data, index), sizeof value);
  return value;
}

FER_INLINE void add_products(sweep* self, tile_sums sums, int rows, int vectors) {
  const fer_panel_product* product = self->product;
  const void* b = product->b;
  const int64_t b_step = product->b_step;
  const int64_t depth = product->depth;
  const uintptr_t upcoming_step = self->upcoming_step;
  uintptr_t upcoming = self->upcoming;
  const void* a[MAX_ROWS];
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    const int64_t row = self->row + i;
    a[i] = fer_float_at(product->a, product->row_offsets != NULL ? product->row_offsets[row]
                                                                 : row * product->a_step);
  }
  for (int64_t segment = 0; segment < product->segments; segment++) {
    const int64_t first = product->segment_offsets[segment];
    for (int64_t k = first; k < first + depth; k++) {
      fer_vector weights[MAX_VECTORS];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; j++) {
        weights[j] = fer_vector_load(fer_float_at(b, j * FER_LANES));
      }
      b = fer_float_at(b, b_step);
      if (vectors > 1) {
        __builtin_prefetch((const void*)upcoming, 0, 2);  // NOLINT(performance-no-int-to-ptr)
        upcoming += upcoming_step;
      }
#pragma GCC unroll 8
      for (int i = 0; i < rows; i++) {
        const fer_vector value = fer_vector_splat(load_float(a[i], k));
#pragma GCC unroll 4
        for (int j = 0; j < vectors; j++) {
          sums[i][j] = fer_vector_fma(value, weights[j], sums[i][j]);
        }
      }
    }
  }
  self->upcoming = upcoming;
}

/* Finishes the last vector of each row, where it is not whole. */
static __attribute__((noinline)) void store_ragged(const sweep* self, const fer_vector* sums,
                                                   int rows) {
  const fer_panel_product product = *self->product;
  const fer_bounds bounds = self->bounds;
  const int count = (int)(product.columns % FER_LANES);
  const int64_t column = product.columns - count;
  const fer_vector bias =
      product.bias != NULL ? fer_vector_load_part(product.bias + column, count) : fer_vector_zero();
  for (int64_t i = 0, row = self->row; i < rows; i++, row++) {
    fer_vector sum = fer_vector_fma(sums[i], fer_vector_splat(product.alpha), bias);
    if (product.start != NULL) {
      sum += fer_vector_load_part(product.start + (row * product.start_step) + column, count);
    }
    fer_vector_store_part(product.c + (row * product.c_step) + column,
                          fer_vector_clamp(sum, bounds.low, bounds.high), count);
  }
}

/* Finishes one whole vector of each row. */
FER_INLINE void store_column(const sweep* self, tile_sums sums, int rows, int j) {
  const fer_panel_product* product = self->product;
  const int64_t column = j * FER_LANES;
  const fer_vector bias =
      product->bias != NULL ? fer_vector_load(product->bias + column) : fer_vector_zero();
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    sums[i][j] = fer_vector_fma(sums[i][j], fer_vector_splat(product->alpha), bias);
  }
  if (product->start != NULL) {
    const float* start = product->start + (self->row * product->start_step) + column;
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
      sums[i][j] += fer_vector_load(start + (i * product->start_step));
    }
  }
  if (self->bounds.clamps) {
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
      sums[i][j] = fer_vector_clamp(sums[i][j], self->bounds.low, self->bounds.high);
    }
  }
  const int64_t step = product->c_step;
  float* c = product->c + (self->row * step) + column;
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    fer_vector_store(c + (i * step), sums[i][j]);
  }
}

FER_INLINE void multiply_tile(sweep* self, int rows, int vectors) {
  if (rows > ROWS_FOR(vectors)) {
    return; /* never asked for, so it gets no code */
  }
  tile_sums sums;
#pragma GCC unroll 32
  for (int i = 0; i < rows * vectors; i++) {
    sums[i / vectors][i % vectors] = fer_vector_zero();
  }
  add_products(self, sums, rows, vectors);
#pragma GCC unroll 4
  for (int j = 0; j < vectors - 1; j++) {
    store_column(self, sums, rows, j);
  }
  if (self->product->columns == vectors * FER_LANES) {
    store_column(self, sums, rows, vectors - 1);
    return;
  }
  fer_vector last[MAX_ROWS];
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    last[i] = sums[i][vectors - 1];
  }
  store_ragged(self, last, rows);
}

/* A function for each size of tile, so that each has the registers to itself. */
#define DEFINE_TILE(rows, vectors) \
  static void tile_##rows##_by_##vectors(sweep* self) { multiply_tile(self, rows, vectors); }
#define DEFINE_TILES(rows) \
  DEFINE_TILE(rows, 1) DEFINE_TILE(rows, 2) DEFINE_TILE(rows, 3) DEFINE_TILE(rows, 4)
#define TILES(rows) {tile_##rows##_by_1, tile_##rows##_by_2, tile_##rows##_by_3, tile_##rows##_by_4}

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
DEFINE_TILES(7)
DEFINE_TILES(8)

static void (*const tiles[MAX_ROWS][MAX_VECTORS])(sweep* self) = {
    TILES(1), TILES(2), TILES(3), TILES(4), TILES(5), TILES(6), TILES(7), TILES(8)};

/* The rows are dealt evenly among the tiles, since a short tile cannot fill the pipelines. */
static void multiply_narrow(const fer_panel_product* product) {
  static const int heights[MAX_VECTORS] = {ROWS_FOR(1), ROWS_FOR(2), ROWS_FOR(3), ROWS_FOR(4)};
  const int64_t vectors = fer_divide_up(product->columns, FER_LANES);
  const int64_t count = fer_divide_up(product->rows, fer_min(heights[vectors - 1], MAX_ROWS));
  const int64_t height = product->rows / count;
  const int64_t taller = product->rows % count;
  sweep self = {product, fer_bounds_of(&product->activation), .upcoming = (uintptr_t)product->b};
  const int64_t steps = count * product->segments * product->depth;
  if (product->upcoming != NULL && steps > 0) {
    const int64_t bytes = product->upcoming_floats * (int64_t)sizeof(float);
    self.upcoming = (uintptr_t)product->upcoming;
    self.upcoming_step = (uintptr_t)fer_min(fer_divide_up(bytes, steps), CACHE_LINE);
  }
  for (int64_t tile = 0; tile < count; tile++) {
    const int64_t rows = height + (tile < taller);
    tiles[rows - 1][vectors - 1](&self);
    fer_finish_rows(&product->activation, product->c + (self.row * product->c_step), rows,
                    product->columns, product->c_step);
    self.row += rows;
  }
}

static void multiply(const fer_panel_product* product) {
  static const int64_t no_offset = 0;
  fer_panel_product part = *product;
  if (part.segment_offsets == NULL) {
    part.segment_offsets = &no_offset;
    part.segments = 1;
  }
  const bool fits = product->columns <= 3 * FER_LANES || part.rows <= ROWS_FOR(MAX_VECTORS);
  const int64_t width = (fits ? MAX_VECTORS : BEST_VECTORS) * FER_LANES;
  for (int64_t column = 0; column < product->columns && part.rows > 0; column += width) {
    part.columns = fer_min(product->columns - column, width);
    part.b = fer_float_at(product->b, column);
    part.bias = product->bias != NULL ? product->bias + column : NULL;
    part.start = product->start != NULL ? product->start + column : NULL;
    part.c = product->c + column;
    multiply_narrow(&part);
  }
}

const fer_panel_routines FER_SIMD(fer_panel) = {FER_LANES, BEST_VECTORS * FER_LANES,
                                                ROWS_FOR(BEST_VECTORS), multiply};
