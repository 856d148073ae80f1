#include "backends/gpu/kernels/linear/tiling.h"

#include <math.h>

#include "core/base/checked.h"

enum {
  QUAD_BYTES = 16,
  MOST_PARTS = 32,
  MOST_SPLIT_WAVES = 3, /* the depth is split only to fill the device */
  UNIT_REGISTERS = 65536,
  SPARE_REGISTERS = 64, /* that an invocation needs besides its sums and operands */
  ASSUMED_UNITS = 16,   /* where the driver does not say */
};

/* The first of each list fits every device that has use for the list. */
static const fer_tile register_tiles[] = {
    {8, 8, 2, 4, 1, 4},  /* 32 by 32 */
    {4, 4, 16, 4, 1, 4}, /* 16 by 16 */
    {4, 8, 8, 4, 1, 4},  /* 16 by 32 */
    {8, 8, 4, 4, 1, 4},  /* 32 by 32 */
    {16, 8, 1, 4, 1, 4}, /* 64 by 32 */
    {16, 8, 1, 8, 2, 4}, /* 128 by 64 */
};

/* With matrices of 16 by 16. */
static const fer_tile matrix_tiles[] = {
    {2, 2, 1, 1, 1, 2}, /* 32 by 32 */
    {1, 1, 8, 1, 1, 4}, /* 16 by 16 */
    {2, 2, 2, 1, 1, 8}, /* 32 by 32 */
    {2, 2, 2, 1, 2, 4}, /* 32 by 64 */
    {4, 1, 1, 1, 2, 2}, /* 64 by 32 */
    {2, 2, 1, 2, 2, 2}, /* 64 by 64 */
    {4, 2, 1, 1, 2, 8}, /* 64 by 64 */
    {2, 2, 2, 2, 3, 4}, /* 64 by 96 */
    {2, 2, 1, 4, 2, 2}, /* 128 by 64 */
    {2, 4, 1, 4, 2, 4}, /* 128 by 128 */
    {4, 2, 1, 2, 5, 4}, /* 128 by 160 */
};

/* A tile's measures on one device. */
typedef struct extent {
  int64_t rows;
  int64_t columns;
  int64_t chunks;
  int64_t group_size;
  int64_t shared_quads;
} extent;

static extent register_extent(const fer_tile* tile) {
  extent self = {(int64_t)tile->down * tile->rows_each,
                 (int64_t)tile->across * tile->columns_each * 4,
                 (int64_t)tile->slices * tile->steps_each,
                 .group_size = (int64_t)tile->down * tile->across * tile->slices};
  const int64_t sums = tile->slices > 1 ? tile->slices * self.rows * self.columns / 4 : 0;
  self.shared_quads = fer_max(self.chunks * (self.rows + self.columns + 1), sums);
  return self;
}

static extent matrix_extent(const fer_gpu_limits* limits, const fer_tile* tile) {
  const uint64_t* size = limits->matrix_size;
  extent self = {
      (int64_t)(size[0] * tile->down * tile->rows_each),
      (int64_t)(size[1] * tile->across * tile->columns_each),
      (int64_t)(size[2] / 8 * tile->slices * tile->steps_each),
      .group_size = (int64_t)(limits->subgroup_size * tile->down * tile->across * tile->slices)};
  const int64_t band = (int64_t)size[0] * tile->slices * tile->down * ((self.columns / 4) + 1);
  self.shared_quads = fer_max((self.rows + self.columns) * (self.chunks + 1), band);
  return self;
}

static bool fits(const fer_gpu_limits* limits, const extent* self) {
  return self->group_size <= (int64_t)limits->group_size && self->group_size >= self->chunks &&
         self->group_size >= self->columns / 4 &&
         self->shared_quads * QUAD_BYTES <= (int64_t)limits->shared_memory;
}

bool fer_place_takes_matrices(const fer_place* place) {
  const fer_gpu_limits* limits = fer_place_limits(place);
  const uint64_t needed =
      FER_GPU_NARROW_STORAGE | FER_GPU_HALF_ARITHMETIC | FER_GPU_SUBGROUPS | FER_GPU_MATRICES;
  bool takes = fer_place_takes_halves(place) && (limits->features & needed) == needed;
  for (int axis = 0; axis < 3; axis++) {
    takes = takes && (limits->matrix_size[axis] == 8 || limits->matrix_size[axis] == 16);
  }
  const extent least = matrix_extent(limits, &matrix_tiles[0]);
  return takes && fits(limits, &least);
}

static fer_tiling tiling_of(const fer_tiled_shape* shape, const fer_tile* tile, const extent* self,
                            int64_t parts) {
  const int64_t rounds = fer_max(fer_divide_up(shape->depth, self->chunks), 1);
  const int64_t part_rounds = fer_divide_up(rounds, parts);
  fer_tiling tiling = {*tile, (uint32_t)self->group_size, (uint32_t)self->shared_quads,
                       .parts = fer_divide_up(rounds, part_rounds),
                       .part_depth = part_rounds * self->chunks};
  tiling.group_count = shape->batches * tiling.parts * fer_divide_up(shape->rows, self->rows) *
                       fer_divide_up(shape->columns, self->columns);
  return tiling;
}

static int64_t units_of(const fer_gpu_limits* limits) {
  return limits->compute_units > 0 ? (int64_t)limits->compute_units : ASSUMED_UNITS;
}

/* How many groups a unit runs at once, if its registers are what limits that. */
static int64_t residents_of(const fer_tile* tile, const extent* self) {
  const int64_t sums = tile->slices * self->rows * self->columns;
  const int64_t fetched = (self->rows + self->columns) * self->chunks * QUAD_BYTES / 4;
  return fer_max(UNIT_REGISTERS / (sums + fetched + (SPARE_REGISTERS * self->group_size)), 1);
}

/* In nanoseconds, by a least-squares fit to the times of some 200 layers on an H200. */
typedef struct prices {
  double round;       /* that a wave of groups waits for memory */
  double own_result;  /* of an invocation, which a wave waits for too */
  double own_product; /* likewise, for a chunk */
  double load;        /* of a chunk; this and the next two keep a unit busy */
  double product;     /* for a result and a chunk */
  double result;
  double adding; /* the dispatch that adds up parts */
  double added_result;
} prices;

static const prices register_prices = {167, 8.5, 1.32, 0.35, 0.0132, 0.204, 4700, 0};
static const prices matrix_prices = {146, 15.5, 0.38, 0.4, 0.00023, 0.138, 4200, 0.134};

static double cost_of(const fer_gpu_limits* limits, const fer_tiled_shape* shape,
                      const extent* self, const fer_tiling* tiling) {
  const prices* price = shape->uses_matrices ? &matrix_prices : &register_prices;
  const int64_t queue = fer_divide_up(tiling->group_count, units_of(limits));
  const double waves = (double)fer_divide_up(queue, residents_of(&tiling->tile, self));
  const double depth = (double)tiling->part_depth;
  const double area = (double)(self->rows * self->columns);
  const double edges = (double)(self->rows + self->columns);
  const double own = price->own_result + (price->own_product * depth);
  const double waiting =
      (price->round * depth / (double)self->chunks) + (own * area / (double)self->group_size);
  const double working =
      (depth * ((price->load * edges) + (price->product * area))) + (price->result * area);
  const double adding = price->adding + (price->added_result * (double)queue * area);
  return (waves * waiting) + ((double)queue * working) + (tiling->parts > 1 ? adding : 0);
}

/* Returns the new count of a ranking that has room for `most`. */
static int insert(fer_tiling* ranking, int count, int most, const fer_tiling* tiling) {
  int place = count;
  for (; place > 0 && tiling->cost < ranking[place - 1].cost; place--) {
    if (place < most) {
      ranking[place] = ranking[place - 1];
    }
  }
  if (place < most) {
    ranking[place] = *tiling;
  }
  return count < most ? count + 1 : count;
}

int fer_rank_tilings(const fer_gpu_limits* limits, const fer_tiled_shape* shape, int most,
                     fer_tiling* out_tilings) {
  const fer_tile* tiles = shape->uses_matrices ? matrix_tiles : register_tiles;
  const size_t tile_count =
      shape->uses_matrices ? FER_COUNT_OF(matrix_tiles) : FER_COUNT_OF(register_tiles);
  const int64_t result_bytes = shape->batches * shape->rows * shape->columns * 4;
  const int64_t most_parts = fer_clamp((int64_t)limits->binding_size / result_bytes, 1, MOST_PARTS);
  int count = 0;
  for (size_t index = 0; index < tile_count; index++) {
    const fer_tile* tile = &tiles[index];
    const extent self = shape->uses_matrices ? matrix_extent(limits, tile) : register_extent(tile);
    int64_t previous_parts = 0;
    for (int64_t parts = 1; parts <= most_parts && (index == 0 || fits(limits, &self));
         parts += fer_divide_up(parts, 3)) {
      fer_tiling tiling = tiling_of(shape, tile, &self, parts);
      if (parts > 1 && tiling.group_count > MOST_SPLIT_WAVES * units_of(limits)) {
        break;
      }
      if (tiling.parts != previous_parts) {
        tiling.cost = cost_of(limits, shape, &self, &tiling);
        count = insert(out_tilings, count, most, &tiling);
      }
      previous_parts = tiling.parts;
    }
  }
  return count;
}
