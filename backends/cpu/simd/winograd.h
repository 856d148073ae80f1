/* The transforms of Winograd's F(4x4, 3x3), across channels. A 4x4 tile of results comes from 36
 * products, one for each "position", in place of 144. Steps count floats. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_WINOGRAD_H_
#define FERRULE_BACKENDS_CPU_SIMD_WINOGRAD_H_

#include "backends/cpu/isa.h"
#include "core/ops/activation.h"

enum { FER_TILE_SIDE = 4, FER_PATCH_SIDE = 6, FER_POSITIONS = 36, FER_FILTER_TAPS = 9 };

/* The pixels of a channels-last image that a patch or a tile covers. Those in rows [top, bottom)
 * and columns [left, right) of it exist, and `first` is the index of the first such pixel. */
typedef struct fer_patch {
  int64_t first;
  int64_t row_step;
  int64_t pixel_step;
  int64_t channels;
  int top;
  int bottom;
  int left;
  int right;
} fer_patch;

/* result = activation(transformed sums + bias + residual). The first two may be NULL. */
typedef struct fer_tile_results {
  const float* bias;
  const float* residual;
  fer_activation activation;
  float* output;
} fer_tile_results;

enum { FER_GROUP_TILES = 4, FER_GROUP_CHANNELS = 32 };

/* The products of every position, for a few tiles, a few channels and one vector of outputs. */
typedef struct fer_tile_group {
  int tiles;
  int64_t channels;
  const float* patches;  /* [positions][FER_GROUP_TILES][FER_GROUP_CHANNELS] */
  const float* filters;  /* [channels][9][one vector], not transformed */
  const void* upcoming;  /* fetched into the cache meanwhile, `upcoming_step` bytes at a time */
  int64_t upcoming_step; /* there are FER_PATCH_SIDE * `channels` fetches */
  bool adds;             /* to the sums, rather than setting them */
  float* sums;           /* [positions][FER_GROUP_TILES][one vector] */
} fer_tile_group;

/* The products of every position, for many tiles, a slice of the channels and `slice_width`
 * outputs. */
typedef struct fer_tile_slice {
  int64_t tiles;
  int64_t channels;
  const float* patches; /* [positions][tiles][tile_step], with zeros up to a whole vector */
  int64_t patch_step;   /* from position to position */
  int64_t tile_step;
  const float* filters;   /* [channels][9][width], not transformed */
  float* room;            /* for FER_PATCH_SIDE times [tile_step + 1][width] */
  const void* upcoming;   /* fetched into the cache meanwhile */
  int64_t upcoming_bytes; /* at most those of the filters */
  bool adds;              /* to the sums, rather than setting them */
  float* sums;            /* [positions][tiles][width] */
  int64_t sum_step;
} fer_tile_slice;

typedef struct fer_winograd_routines {
  /* Writes whole vectors of channels for each position, `position_step` apart. */
  void (*transform_patch)(const float* image, const fer_patch* patch, float* to,
                          int64_t position_step);

  /* From filters as [channels][9][width], writes the six positions of one `row` of the patch, each
   * as [channels][width]. `width` is whole vectors. */
  void (*transform_filters)(const float* filters, int64_t channels, int64_t width, int row,
                            float* to, int64_t position_step);

  /* Reads whole vectors of channels for each position. The tile's `top` and `left` are 0. */
  void (*transform_sums)(const float* sums, int64_t position_step, const fer_patch* tile,
                         const fer_tile_results* results);

  /* These transform the filters as they use them. The first does it in registers, again for each
   * group, and is NULL where those are too few. The second does it once, in the cache. */
  void (*multiply_group)(const fer_tile_group* group);
  void (*multiply_slice)(const fer_tile_slice* slice);
  int slice_width;
} fer_winograd_routines;

FER_SIMD_DECLARE(fer_winograd_routines, fer_winograd);

#endif
