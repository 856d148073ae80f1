#include "backends/cpu/simd/panel.h"

#include "backends/cpu/simd/finish.h"
#include "core/base/checked.h"

enum {
  MAX_VECTORS = 4,
  MAX_ROWS = 8, /* each row of a tile takes an address register */
  BEST_VECTORS = FER_VECTOR_REGISTERS >= 32 ? 4 : 2,
  CACHE_LINE = 64,
  HAS_CHEAP_MASKS = FER_LANES == 16,
  FETCHING_DEPTH = 48, /* a shallower tile ends before its fetches would */
  TILES_PER_ACTIVATION = 8,
};

/* The rows whose sums fit the registers, beside a row of `b` and an element of `a`. */
#define ROOM_FOR(vectors) ((FER_VECTOR_REGISTERS - 1 - (vectors)) / (vectors))
#define ROWS_FOR(vectors) (ROOM_FOR(vectors) < MAX_ROWS ? ROOM_FOR(vectors) : MAX_ROWS)

typedef fer_vector tile_sums[MAX_ROWS][MAX_VECTORS];

/* The way down some columns of a product, at most MAX_VECTORS of them, a tile at a time. */
typedef struct sweep {
  fer_vector initial[MAX_VECTORS]; /* the bias, unless that must wait for `alpha` */
  fer_vector bias[MAX_VECTORS];
  const fer_panel_product* product;
  const int64_t* segment_offsets;
  int64_t segments;
  const void* b;
  const float* start; /* these two are at `row` */
  float* c;
  int64_t row;
  int64_t columns;
  int last_lanes;
  bool scales;
  bool is_deep;
  fer_bounds bounds;
  uintptr_t upcoming; /* not a pointer, since it may pass the end of its array */
  uintptr_t upcoming_step;
} sweep;

FER_INLINE void add_step(tile_sums sums, const void* const* a, int64_t k, const void* b, int rows,
                         int vectors) {
  fer_vector weights[MAX_VECTORS];
#pragma GCC unroll 4
  for (int j = 0; j < vectors; j++) {
    weights[j] = fer_vector_load(fer_float_at(b, j * FER_LANES));
  }
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    float value = 0;
    memcpy(&value, fer_float_at(a[i], k), sizeof value);
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++) {
      sums[i][j] = fer_vector_fma(fer_vector_splat(value), weights[j], sums[i][j]);
    }
  }
}

FER_INLINE void add_products(sweep* self, tile_sums sums, int rows, int vectors) {
  const fer_panel_product* product = self->product;
  const void* b = self->b;
  const int64_t b_step = product->b_step;
  const void* a[MAX_ROWS];
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    const int64_t row = self->row + i;
    a[i] = fer_float_at(product->a, product->row_offsets != NULL ? product->row_offsets[row]
                                                                 : row * product->a_step);
  }
  const int64_t* segment = self->segment_offsets;
  if (product->depth == 1) {
    for (; segment < self->segment_offsets + self->segments; segment++) {
      add_step(sums, a, *segment, b, rows, vectors);
      b = fer_float_at(b, b_step);
    }
    return;
  }
  uintptr_t upcoming = self->upcoming;
  for (; segment < self->segment_offsets + self->segments; segment++) {
    const int64_t end = *segment + product->depth;
    if (vectors == 1) { /* the loads are the limit, so nothing may be added to them */
#pragma GCC unroll 4
      for (int64_t k = *segment; k < end; k++) {
        add_step(sums, a, k, b, rows, vectors);
        b = fer_float_at(b, b_step);
      }
      continue;
    }
    for (int64_t k = *segment; k < end; k++) {
      add_step(sums, a, k, b, rows, vectors);
      b = fer_float_at(b, b_step);
      __builtin_prefetch((const void*)upcoming, 0, 2);  // NOLINT(performance-no-int-to-ptr)
      upcoming += self->upcoming_step;
    }
  }
  self->upcoming = upcoming;
}

FER_INLINE void store_lanes(const sweep* self, const fer_vector* sums, int rows, int lanes) {
  const int64_t column = self->columns - lanes;
  const fer_bounds bounds = self->bounds;
  const float* start = self->start;
  const int64_t start_step = self->product->start_step;
  const int64_t step = self->product->c_step;
  float* c = self->c + column;
  for (int64_t i = 0; i < rows; i++) {
    fer_vector sum = sums[i];
    if (start != NULL) {
      sum += fer_vector_load_part(start + (i * start_step) + column, lanes);
    }
    fer_vector_store_part(c + (i * step), fer_vector_bound(sum, bounds), lanes);
  }
}

/* Finishes the last vector of each row, where it is not whole. Mostly it is half. */
static __attribute__((noinline)) void store_ragged(const sweep* self, const fer_vector* sums,
                                                   int rows) {
  if (self->last_lanes == FER_LANES / 2) {
    store_lanes(self, sums, rows, FER_LANES / 2);
  } else {
    store_lanes(self, sums, rows, self->last_lanes);
  }
}

/* Finishes vectors [begin, end) of each row. The last of them has `lanes` lanes. */
FER_INLINE void store_vectors(const sweep* self, tile_sums sums, int rows, int begin, int end,
                              int lanes) {
  const fer_bounds bounds = self->bounds;
  const int width = end - begin;
  const float* start = self->start;
  if (start != NULL) {
#pragma GCC unroll 32
    for (int at = 0; at < rows * width; at++) {
      const int j = begin + (at % width);
      const float* from = start + (at / width * self->product->start_step) + (j * FER_LANES);
      sums[at / width][j] += HAS_CHEAP_MASKS && j == end - 1 ? fer_vector_load_part(from, lanes)
                                                             : fer_vector_load(from);
    }
  }
  if (bounds.clamps) {
#pragma GCC unroll 32
    for (int at = 0; at < rows * width; at++) {
      fer_vector* sum = &sums[at / width][begin + (at % width)];
      *sum = fer_vector_max(fer_vector_splat(bounds.low), *sum);
    }
  }
  if (bounds.caps) {
#pragma GCC unroll 32
    for (int at = 0; at < rows * width; at++) {
      fer_vector* sum = &sums[at / width][begin + (at % width)];
      *sum = fer_vector_min(fer_vector_splat(bounds.high), *sum);
    }
  }
  if (bounds.leaks) {
#pragma GCC unroll 32
    for (int at = 0; at < rows * width; at++) {
      fer_vector* sum = &sums[at / width][begin + (at % width)];
      *sum = fer_vector_leak(*sum, bounds.slope);
    }
  }
  const int64_t step = self->product->c_step;
  float* c = self->c;
#pragma GCC unroll 32
  for (int at = 0; at < rows * width; at++) {
    const int j = begin + (at % width);
    float* to = c + (at / width * step) + (j * FER_LANES);
    if (HAS_CHEAP_MASKS && j == end - 1) {
      fer_vector_store_part(to, sums[at / width][j], lanes);
    } else {
      fer_vector_store(to, sums[at / width][j]);
    }
  }
}

FER_INLINE void store_tile(const sweep* self, tile_sums sums, int rows, int vectors) {
  if (HAS_CHEAP_MASKS || self->last_lanes == FER_LANES) {
    store_vectors(self, sums, rows, 0, vectors, self->last_lanes);
    return;
  }
  fer_vector last[MAX_ROWS];
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    last[i] = sums[i][vectors - 1];
  }
  if (vectors > 1) {
    store_vectors(self, sums, rows, 0, vectors - 1, FER_LANES);
  }
  store_ragged(self, last, rows);
}

/* What a tile overwrites at its end was often last read by another core. */
FER_INLINE void fetch_results(const sweep* self, int rows, int vectors) {
  const int64_t step = self->product->c_step;
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
#pragma GCC unroll 4
    for (int column = 0; column < vectors * FER_LANES; column += CACHE_LINE / sizeof(float)) {
      __builtin_prefetch(self->c + (i * step) + column, 1);
    }
  }
}

FER_INLINE void multiply_tiles(sweep* self, int64_t count, int rows, int vectors) {
  if (rows > ROWS_FOR(vectors)) {
    return; /* never asked for, so it gets no code */
  }
  for (int64_t tile = 0; tile < count; tile++) {
    tile_sums sums;
#pragma GCC unroll 32
    for (int at = 0; at < rows * vectors; at++) {
      sums[at / vectors][at % vectors] = self->initial[at % vectors];
    }
    if (self->is_deep) {
      fetch_results(self, rows, vectors);
    }
    add_products(self, sums, rows, vectors);
    if (self->scales) {
      const fer_vector alpha = fer_vector_splat(self->product->alpha);
#pragma GCC unroll 32
      for (int at = 0; at < rows * vectors; at++) {
        fer_vector* sum = &sums[at / vectors][at % vectors];
        *sum = fer_vector_fma(*sum, alpha, self->bias[at % vectors]);
      }
    }
    store_tile(self, sums, rows, vectors);
    self->row += rows;
    self->c += rows * self->product->c_step;
    self->start = self->start != NULL ? self->start + (rows * self->product->start_step) : NULL;
  }
}

/* A function for each size of tile, so that each has the registers to itself. */
#define DEFINE_TILE(rows, vectors)                                     \
  static void tile_##rows##_by_##vectors(sweep* self, int64_t count) { \
    multiply_tiles(self, count, rows, vectors);                        \
  }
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

static void (*const tiles[MAX_ROWS][MAX_VECTORS])(sweep* self, int64_t count) = {
    TILES(1), TILES(2), TILES(3), TILES(4), TILES(5), TILES(6), TILES(7), TILES(8)};

/* An activation that the tiles do not apply follows every few of them. */
static void run_tiles(sweep* self, int64_t count, int64_t rows, int vectors) {
  const fer_activation* activation = &self->product->activation;
  const int64_t most = fer_is_applied_later(activation) ? TILES_PER_ACTIVATION : count;
  for (int64_t done = 0; done < count && rows > 0; done += most) {
    const int64_t now = fer_min(count - done, most);
    float* c = self->c;
    tiles[rows - 1][vectors - 1](self, now);
    fer_finish_rows(activation, c, now * rows, self->columns, self->product->c_step);
  }
}

/* The last two tiles share their rows evenly, since a short tile cannot fill the pipelines. */
static void sweep_down(sweep* self, int vectors) {
  static const uint32_t heights[MAX_VECTORS] = {ROWS_FOR(1), ROWS_FOR(2), ROWS_FOR(3), ROWS_FOR(4)};
  const int64_t height = heights[vectors - 1];
  const int64_t rows = self->product->rows;
  /* Dividing 64 bits takes as long as a small tile on some processors. */
  const int64_t whole = rows <= UINT32_MAX ? (uint32_t)rows / (uint32_t)height : rows / height;
  const int64_t rest = rows - (whole * height);
  const bool evens = whole > 0 && rest > 0 && 2 * rest < height + 2;
  const int64_t shared = evens ? rest + height : rest;
  run_tiles(self, whole - evens, height, vectors);
  run_tiles(self, evens, shared / 2, vectors);
  run_tiles(self, 1, evens ? shared - (shared / 2) : shared, vectors);
}

static void start_sweep(sweep* self, int64_t column, int vectors) {
  const fer_panel_product* product = self->product;
  self->b = fer_float_at(product->b, column);
  self->start = product->start != NULL ? product->start + column : NULL;
  self->c = product->c + column;
  self->row = 0;
  self->last_lanes = (int)self->columns - ((vectors - 1) * FER_LANES);
  for (int j = 0; j < vectors; j++) {
    const int64_t first = j * FER_LANES;
    self->bias[j] = product->bias != NULL ? fer_vector_load_up_to(product->bias + column + first,
                                                                  self->columns - first)
                                          : fer_vector_zero();
    self->initial[j] = self->scales ? fer_vector_zero() : self->bias[j];
  }
}

/* Spreads the fetches over the steps of the whole product, as far as tiles of the best size go. */
static void plan_fetches(sweep* self) {
  const fer_panel_product* product = self->product;
  const float vectors = (float)fer_divide_up(product->columns, FER_LANES);
  const float steps = (float)product->rows * (float)(self->segments * product->depth) * vectors /
                      (ROWS_FOR(BEST_VECTORS) * BEST_VECTORS);
  const float step = ((float)product->upcoming_floats * sizeof(float) / (steps + 1)) + 1;
  const bool wanted = product->upcoming != NULL;
  self->upcoming = (uintptr_t)(wanted ? product->upcoming : product->b);
  self->upcoming_step = wanted ? (uintptr_t)(step < CACHE_LINE ? step : CACHE_LINE) : 0;
}

static void multiply(const fer_panel_product* product) {
  static const int64_t no_offset = 0;
  const bool segmented = product->segment_offsets != NULL;
  sweep self;
  self.product = product;
  self.segment_offsets = segmented ? product->segment_offsets : &no_offset;
  self.segments = segmented ? product->segments : 1;
  self.scales = product->alpha != 1;
  self.is_deep = self.segments * product->depth >= FETCHING_DEPTH;
  self.bounds = fer_bounds_of(&product->activation);
  plan_fetches(&self);
  const bool is_low = product->rows <= ROWS_FOR(MAX_VECTORS);
  for (int64_t column = 0; column < product->columns; column += self.columns) {
    const int64_t left = product->columns - column;
    const bool fits = is_low || left <= 3 * FER_LANES;
    self.columns = fer_min(left, (fits ? MAX_VECTORS : BEST_VECTORS) * FER_LANES);
    const int vectors = (int)fer_divide_up(self.columns, FER_LANES);
    start_sweep(&self, column, vectors);
    sweep_down(&self, vectors);
  }
}

FER_INLINE void multiply_lanes(const fer_panel_product* product, int64_t column, int64_t lanes) {
  const fer_bounds bounds = fer_bounds_of(&product->activation);
  const fer_vector bias = product->bias != NULL
                              ? fer_vector_load_up_to(product->bias + column, lanes)
                              : fer_vector_zero();
  for (int64_t row = 0; row < product->rows; row++) {
    const void* a = fer_float_at(product->a, product->row_offsets[row] + column);
    fer_vector sum = bias;
    for (int64_t segment = 0; segment < product->segments; segment++) {
      const void* b = fer_float_at(product->b, (segment * product->b_step) + column);
      const void* value = fer_float_at(a, product->segment_offsets[segment]);
      sum = fer_vector_fma(fer_vector_load_up_to(value, lanes), fer_vector_load(b), sum);
    }
    if (product->start != NULL) {
      sum += fer_vector_load_up_to(product->start + (row * product->start_step) + column, lanes);
    }
    fer_vector_store_up_to(product->c + (row * product->c_step) + column,
                           fer_vector_bound(sum, bounds), lanes);
  }
}

static void multiply_by_column(const fer_panel_product* product) {
  int64_t column = 0;
  for (; column + FER_LANES <= product->columns; column += FER_LANES) {
    multiply_lanes(product, column, FER_LANES);
  }
  if (column < product->columns) {
    multiply_lanes(product, column, product->columns - column);
  }
  fer_finish_rows(&product->activation, product->c, product->rows, product->columns,
                  product->c_step);
}

const fer_panel_routines FER_SIMD(fer_panel) = {
    FER_LANES, BEST_VECTORS * FER_LANES, ROWS_FOR(BEST_VECTORS), multiply, multiply_by_column};
