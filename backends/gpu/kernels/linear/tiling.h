/* Choosing how a product is cut into work groups, from its shape and the device's limits. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_LINEAR_TILING_H_
#define FERRULE_BACKENDS_GPU_KERNELS_LINEAR_TILING_H_

#include "backends/gpu/launch.h"

/* A group's workers are invocations, or with cooperative matrices, subgroups. They stand `down` by
 * `across` in a tile, `slices` deep. Each holds `rows_each` by `columns_each` fragments, and takes
 * `steps_each` of them along the depth between barriers. A fragment is a cooperative matrix, or
 * one row by four columns, four deep. */
typedef struct fer_tile {
  uint32_t down;
  uint32_t across;
  uint32_t slices;
  uint32_t rows_each;
  uint32_t columns_each;
  uint32_t steps_each;
} fer_tile;

typedef struct fer_tiled_shape {
  bool uses_matrices;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth; /* in chunks: eight halves for cooperative matrices, and else four elements */
} fer_tiled_shape;

typedef struct fer_tiling {
  fer_tile tile;
  uint32_t group_size;
  uint32_t shared_quads; /* of 16 bytes */
  int64_t group_count;
  int64_t parts;      /* of the depth, for groups of their own; a second dispatch adds them up */
  int64_t part_depth; /* in chunks */
  double cost;
} fer_tiling;

/* Whether the place may multiply in cooperative matrices, and the device's suit our shaders. */
bool fer_place_takes_matrices(const fer_place* place);

/* Gives the tilings that a rule expects most of, the best first. Returns their count, which is from
 * 1 to `most`. */
int fer_rank_tilings(const fer_gpu_limits* limits, const fer_tiled_shape* shape, int most,
                     fer_tiling* out_tilings);

#endif
