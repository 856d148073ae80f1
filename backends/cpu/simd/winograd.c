/* The polynomials are evaluated at 0, +-NEAR, +-FAR and infinity. Points on both sides of 1 round
 * less than the usual 1 and 2, and these have exact powers. */
#include "backends/cpu/simd/winograd.h"

#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/panel.h"

#define NEAR 0.625f
#define FAR 1.5f
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)
#define ZERO_SCALE (1 / (NEAR_2 * FAR_2))
#define NEAR_SCALE (1 / (2 * NEAR_2 * (NEAR_2 - FAR_2)))
#define FAR_SCALE (1 / (2 * FAR_2 * (FAR_2 - NEAR_2)))

enum { SIDE = FER_PATCH_SIDE, LINE_FLOATS = 16 };

static const float points[SIDE] = {0, NEAR, -NEAR, FAR, -FAR, 0};

/* sum + factor * x */
FER_INLINE fer_vector add_scaled(fer_vector sum, float factor, fer_vector x) {
  return fer_vector_fma(fer_vector_splat(factor), x, sum);
}

FER_INLINE void spread_inputs(const fer_vector* in, fer_vector* out) {
  const fer_vector near_even = add_scaled(in[4], -FAR_2, in[2]);
  const fer_vector near_odd = add_scaled(in[3], -FAR_2, in[1]);
  const fer_vector far_even = add_scaled(in[4], -NEAR_2, in[2]);
  const fer_vector far_odd = add_scaled(in[3], -NEAR_2, in[1]);
  out[0] = add_scaled(add_scaled(in[4], -(NEAR_2 + FAR_2), in[2]), NEAR_2 * FAR_2, in[0]);
  out[1] = add_scaled(near_even, NEAR, near_odd);
  out[2] = add_scaled(near_even, -NEAR, near_odd);
  out[3] = add_scaled(far_even, FAR, far_odd);
  out[4] = add_scaled(far_even, -FAR, far_odd);
  out[5] = add_scaled(add_scaled(in[5], -(NEAR_2 + FAR_2), in[3]), NEAR_2 * FAR_2, in[1]);
}

/* Each point's scale is applied here, where it costs next to nothing. */
FER_INLINE void gather_outputs(const fer_vector* in, fer_vector* out) {
  const fer_vector near_even = in[1] + in[2];
  const fer_vector near_odd = in[1] - in[2];
  const fer_vector far_even = in[3] + in[4];
  const fer_vector far_odd = in[3] - in[4];
  out[0] = add_scaled(add_scaled(in[0] * ZERO_SCALE, NEAR_SCALE, near_even), FAR_SCALE, far_even);
  out[1] = add_scaled(near_odd * (NEAR_SCALE * NEAR), FAR_SCALE * FAR, far_odd);
  out[2] = add_scaled(near_even * (NEAR_SCALE * NEAR_2), FAR_SCALE * FAR_2, far_even);
  out[3] = add_scaled(add_scaled(in[5], NEAR_SCALE * NEAR_2 * NEAR, near_odd),
                      FAR_SCALE * FAR_2 * FAR, far_odd);
}

/* `whole` says that every pixel and every lane exists. */
FER_INLINE void transform_channels(const float* from, fer_patch patch, int64_t count, bool whole,
                                   float* to, int64_t position_step) {
  fer_vector rows[SIDE][SIDE];
  for (int y = 0; y < SIDE; y++) {
    const bool exists = y >= patch.top && y < patch.bottom;
    fer_vector pixels[SIDE];
#pragma GCC unroll 6
    for (int x = 0; x < SIDE; x++) {
      const int64_t index =
          ((y - patch.top) * patch.row_step) + ((x - patch.left) * patch.pixel_step);
      pixels[x] = whole || (exists && x >= patch.left && x < patch.right)
                      ? fer_vector_load_up_to(from + index, whole ? FER_LANES : count)
                      : fer_vector_zero();
    }
    spread_inputs(pixels, rows[y]);
  }
  for (int x = 0; x < SIDE; x++) {
    const fer_vector column[SIDE] = {rows[0][x], rows[1][x], rows[2][x],
                                     rows[3][x], rows[4][x], rows[5][x]};
    fer_vector spread[SIDE];
    spread_inputs(column, spread);
#pragma GCC unroll 6
    for (int y = 0; y < SIDE; y++) {
      fer_vector_store(to + (((y * SIDE) + x) * position_step), spread[y]);
    }
  }
}

static void transform_patch(const float* image, const fer_patch* patch, float* to,
                            int64_t position_step) {
  const bool inside = patch->bottom - patch->top == SIDE && patch->right - patch->left == SIDE;
  for (int64_t channel = 0; channel < patch->channels; channel += FER_LANES) {
    const float* from = image + patch->first + channel;
    const int64_t count = patch->channels - channel;
    if (inside && count >= FER_LANES) {
      transform_channels(from, *patch, count, true, to + channel, position_step);
    } else {
      transform_channels(from, *patch, count, false, to + channel, position_step);
    }
  }
}

/* Horner's form takes two more steps than sharing the even terms, and fewer registers. */
FER_INLINE void spread_taps(const fer_vector* taps, fer_vector* out) {
  out[0] = taps[0];
  out[1] = add_scaled(taps[0], NEAR, add_scaled(taps[1], NEAR, taps[2]));
  out[2] = add_scaled(taps[0], NEAR, add_scaled(-taps[1], NEAR, taps[2]));
  out[3] = add_scaled(taps[0], FAR, add_scaled(taps[1], FAR, taps[2]));
  out[4] = add_scaled(taps[0], FAR, add_scaled(-taps[1], FAR, taps[2]));
  out[5] = taps[2];
}

/* At 0 a filter's polynomial is its first row, and at infinity its last. */
static bool is_one_row(int row) { return row == 0 || row == SIDE - 1; }

static const float* first_tap(const float* filters, int64_t width, int row) {
  return row == SIDE - 1 ? filters + (6 * width) : filters;
}

/* The six positions of a row, for one vector of a filter whose taps are `width` apart. */
FER_INLINE void transform_filter(const float* from, int64_t width, bool one_row, float point,
                                 fer_vector* out) {
  fer_vector taps[3];
#pragma GCC unroll 3
  for (int x = 0; x < 3; x++) {
    const float* tap = from + (x * width);
    taps[x] = fer_vector_load(tap);
    if (!one_row) {
      const fer_vector rest =
          add_scaled(fer_vector_load(tap + (3 * width)), point, fer_vector_load(tap + (6 * width)));
      taps[x] = add_scaled(taps[x], point, rest);
    }
  }
  spread_taps(taps, out);
}

FER_INLINE void transform_row(const float* from, int64_t channels, int64_t width, bool one_row,
                              float point, float* to, int64_t position_step) {
  for (int64_t channel = 0; channel < channels; channel++) {
    for (int64_t column = 0; column < width; column += FER_LANES) {
      fer_vector positions[SIDE];
      transform_filter(from + column, width, one_row, point, positions);
#pragma GCC unroll 6
      for (int x = 0; x < SIDE; x++) {
        fer_vector_store(to + column + (x * position_step), positions[x]);
      }
    }
    from += FER_FILTER_TAPS * width;
    to += width;
  }
}

FER_INLINE void transform_filters(const float* filters, int64_t channels, int64_t width, int row,
                                  float* to, int64_t position_step) {
  const float* from = first_tap(filters, width, row);
  if (is_one_row(row)) {
    transform_row(from, channels, width, true, 0, to, position_step);
  } else {
    transform_row(from, channels, width, false, points[row], to, position_step);
  }
}

#if FER_VECTOR_REGISTERS >= 32
enum { ROW_FLOATS = SIDE * FER_GROUP_TILES * FER_GROUP_CHANNELS };

FER_INLINE void multiply_row(const fer_tile_group* group, int row, bool one_row, int tiles) {
  fer_vector sums[SIDE * FER_GROUP_TILES];
#pragma GCC unroll 24
  for (int at = 0; at < SIDE * tiles; at++) {
    sums[at] = fer_vector_zero();
  }
  const float point = points[row];
  const float* filter = first_tap(group->filters, FER_LANES, row);
  const float* patches = group->patches + (row * ROW_FLOATS);
  const float* next_patches = patches + ROW_FLOATS;
  const char* upcoming =
      (const char*)group->upcoming + (row * group->channels * group->upcoming_step);
  for (const float* end = patches + group->channels; patches < end; patches++) {
    fer_vector positions[SIDE];
    transform_filter(filter, FER_LANES, one_row, point, positions);
    __builtin_prefetch(upcoming, 0, 2);
    __builtin_prefetch(next_patches, 0, 3);
#pragma GCC unroll 24
    for (int at = 0; at < SIDE * tiles; at++) {
      const int line = (at / tiles * FER_GROUP_TILES) + (at % tiles);
      sums[at] = add_scaled(sums[at], patches[line * FER_GROUP_CHANNELS], positions[at / tiles]);
    }
    filter += FER_FILTER_TAPS * FER_LANES;
    next_patches += ROW_FLOATS / FER_GROUP_CHANNELS;
    upcoming += group->upcoming_step;
  }
  float* to = group->sums + (row * SIDE * FER_GROUP_TILES * FER_LANES);
  const bool adds = group->adds;
#pragma GCC unroll 24
  for (int at = 0; at < SIDE * tiles; at++) {
    float* sum = to + (((at / tiles * FER_GROUP_TILES) + (at % tiles)) * FER_LANES);
    fer_vector_store(sum, (adds ? fer_vector_load(sum) : fer_vector_zero()) + sums[at]);
  }
}

FER_INLINE void multiply_rows(const fer_tile_group* group, int tiles) {
#pragma GCC unroll 1
  for (int row = 0; row < SIDE; row++) {
    if (is_one_row(row)) {
      multiply_row(group, row, true, tiles);
    } else {
      multiply_row(group, row, false, tiles);
    }
  }
}

static void multiply_group(const fer_tile_group* group) {
  if (group->tiles == 1) {
    multiply_rows(group, 1);
  } else if (group->tiles == 2) {
    multiply_rows(group, 2);
  } else if (group->tiles == 3) {
    multiply_rows(group, 3);
  } else {
    multiply_rows(group, FER_GROUP_TILES);
  }
}
#define MULTIPLY_GROUP multiply_group
#else
#define MULTIPLY_GROUP NULL
#endif

enum {
  MOST_TILES = 6,
  VECTORS = FER_VECTOR_REGISTERS >= 32 ? 4 : 2,
  WIDTH = VECTORS * FER_LANES,
  UNROLLED = 4,
  FETCH_AHEAD = 512,
};

/* The way through the tiles of one position. */
typedef struct sweep {
  const float* patches;
  int64_t tile_step;
  int64_t channels; /* a multiple of UNROLLED */
  const float* filters;
  float* sums;
  bool adds;
  uintptr_t upcoming; /* not a pointer, since it may pass the end of its array */
  uintptr_t upcoming_step;
} sweep;

FER_INLINE void fetch(uintptr_t address, bool soon) {
  const void* pointer = (const void*)address;  // NOLINT(performance-no-int-to-ptr)
  if (soon) {
    __builtin_prefetch(pointer, 0, 3);
  } else {
    __builtin_prefetch(pointer, 0, 2);
  }
}

FER_INLINE void add_channel(fer_vector* sums, const float* patches, int64_t tile_step,
                            const float* filters, int tiles) {
  fer_vector filter[VECTORS];
#pragma GCC unroll 4
  for (int j = 0; j < VECTORS; j++) {
    filter[j] = fer_vector_load(filters + (j * FER_LANES));
  }
#pragma GCC unroll 24
  for (int at = 0; at < VECTORS * tiles; at++) {
    sums[at] = add_scaled(sums[at], patches[at / VECTORS * tile_step], filter[at % VECTORS]);
  }
}

FER_INLINE void add_products(sweep* self, fer_vector* sums, int tiles) {
  const float* filters = self->filters;
  const int64_t step = self->tile_step;
  uintptr_t next_patches = (uintptr_t)self->patches + (FETCH_AHEAD * sizeof(float));
  uintptr_t upcoming = self->upcoming;
  const float* end = self->patches + self->channels;
  for (const float* patches = self->patches; patches < end; patches += UNROLLED) {
#pragma GCC unroll 4
    for (int k = 0; k < UNROLLED; k++, filters += WIDTH) {
      if (k % 2 == 0) {
        fetch(upcoming, false);
        upcoming += self->upcoming_step;
      } else if (k == 1 || tiles * UNROLLED > LINE_FLOATS) {
        fetch(next_patches + (k / 2 * LINE_FLOATS * sizeof(float)), true);
      }
      add_channel(sums, patches + k, step, filters, tiles);
    }
    next_patches += tiles * UNROLLED * sizeof(float);
  }
  self->upcoming = upcoming;
}

FER_INLINE void multiply_tiles(sweep* self, int64_t count, int tiles) {
  for (int64_t done = 0; done < count; done++) {
    fer_vector sums[VECTORS * MOST_TILES];
    float* to = self->sums;
#pragma GCC unroll 24
    for (int at = 0; at < VECTORS * tiles; at++) {
      sums[at] = fer_vector_zero();
      if (at * FER_LANES % LINE_FLOATS == 0) {
        __builtin_prefetch(to + (at * FER_LANES));
      }
    }
    add_products(self, sums, tiles);
    if (self->adds) {
#pragma GCC unroll 24
      for (int at = 0; at < VECTORS * tiles; at++) {
        sums[at] += fer_vector_load(to + (at * FER_LANES));
      }
    }
#pragma GCC unroll 24
    for (int at = 0; at < VECTORS * tiles; at++) {
      fer_vector_store(to + (at * FER_LANES), sums[at]);
    }
    self->patches += tiles * self->tile_step;
    self->sums += tiles * WIDTH;
  }
}

#define DEFINE_TILES(tiles) \
  static void multiply_##tiles(sweep* self, int64_t count) { multiply_tiles(self, count, tiles); }

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)

static void (*const multipliers[MOST_TILES + 1])(sweep* self, int64_t count) = {
    NULL, multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6};

/* The tiles are dealt evenly into as few runs as hold them. */
static void multiply_slice(const fer_tile_slice* slice) {
  const int runs = ((int)slice->tiles + MOST_TILES - 1) / MOST_TILES;
  const int shorter = (int)slice->tiles / runs;
  const int longer_runs = (int)slice->tiles % runs;
  const int channels = ((int)slice->channels + UNROLLED - 1) / UNROLLED * UNROLLED;
  const int fetches = FER_POSITIONS * runs * channels / 2;
  const int64_t filter_step = (slice->tile_step + 1) * WIDTH;
  sweep self = {.tile_step = slice->tile_step,
                .channels = channels,
                .adds = slice->adds,
                .upcoming = (uintptr_t)slice->upcoming,
                .upcoming_step = ((int)slice->upcoming_bytes + fetches - 1) / fetches};
  for (int column = 0; column < SIDE && channels > slice->channels; column++) {
    memset(slice->room + (column * filter_step) + (slice->channels * WIDTH), 0,
           (size_t)(channels - slice->channels) * WIDTH * sizeof(float));
  }
  for (int row = 0; row < SIDE; row++) {
    transform_filters(slice->filters, slice->channels, WIDTH, row, slice->room, filter_step);
    for (int column = 0; column < SIDE; column++) {
      self.patches = slice->patches + (((row * SIDE) + column) * slice->patch_step);
      self.sums = slice->sums + (((row * SIDE) + column) * slice->sum_step);
      self.filters = slice->room + (column * filter_step);
      if (longer_runs > 0) {
        multipliers[shorter + 1](&self, longer_runs);
      }
      multipliers[shorter](&self, runs - longer_runs);
    }
  }
}

FER_INLINE void finish_channels(const float* sums, int64_t position_step, fer_patch tile,
                                fer_tile_results results, int64_t channel, int64_t count) {
  const fer_bounds bounds = fer_bounds_of(&results.activation);
  const fer_vector bias = results.bias != NULL
                              ? fer_vector_load_up_to(results.bias + channel, count)
                              : fer_vector_zero();
  fer_vector columns[SIDE][FER_TILE_SIDE];
  for (int x = 0; x < SIDE; x++) {
    fer_vector column[SIDE];
#pragma GCC unroll 6
    for (int y = 0; y < SIDE; y++) {
      column[y] = fer_vector_load(sums + (((y * SIDE) + x) * position_step) + channel);
    }
    gather_outputs(column, columns[x]);
  }
  for (int y = 0; y < tile.bottom; y++) {
    const fer_vector row[SIDE] = {columns[0][y], columns[1][y], columns[2][y],
                                  columns[3][y], columns[4][y], columns[5][y]};
    fer_vector pixels[FER_TILE_SIDE];
    gather_outputs(row, pixels);
#pragma GCC unroll 4
    for (int x = 0; x < FER_TILE_SIDE; x++) {
      const int64_t index = tile.first + (y * tile.row_step) + (x * tile.pixel_step) + channel;
      if (x < tile.right) {
        fer_vector sum = pixels[x] + bias;
        if (results.residual != NULL) {
          sum += fer_vector_load_up_to(results.residual + index, count);
        }
        fer_vector_store_up_to(results.output + index, fer_vector_bound(sum, bounds), count);
      }
    }
  }
}

/* Fetches the tile after the next, which may be outside the image. */
FER_INLINE void fetch_ahead(const float* image, const fer_patch* tile) {
  for (int y = 0; y < FER_TILE_SIDE; y++) {
#pragma GCC unroll 4
    for (int x = 2 * FER_TILE_SIDE; x < 3 * FER_TILE_SIDE; x++) {
      const int64_t pixel = tile->first + (y * tile->row_step) + (x * tile->pixel_step);
      for (int64_t channel = 0; channel < tile->channels; channel += LINE_FLOATS) {
        __builtin_prefetch(fer_float_at(image, pixel + channel), 1);
      }
    }
  }
}

static void transform_sums(const float* sums, int64_t position_step, const fer_patch* tile,
                           const fer_tile_results* results) {
  fetch_ahead(results->output, tile);
  int64_t channel = 0;
  for (; channel + FER_LANES <= tile->channels; channel += FER_LANES) {
    finish_channels(sums, position_step, *tile, *results, channel, FER_LANES);
  }
  if (channel < tile->channels) {
    finish_channels(sums, position_step, *tile, *results, channel, tile->channels - channel);
  }
  for (int y = 0; y < tile->bottom; y++) {
    fer_finish_rows(&results->activation, results->output + tile->first + (y * tile->row_step),
                    tile->right, tile->channels, tile->pixel_step);
  }
}

const fer_winograd_routines FER_SIMD(fer_winograd) = {
    transform_patch, transform_filters, transform_sums, MULTIPLY_GROUP, multiply_slice, WIDTH};
