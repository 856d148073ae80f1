/* 3x3 convolution by Winograd's F(4x4, 3x3).
 *
 * Transformed filters are four times as large as plain ones. So they are transformed on every run,
 * which takes about as long as fetching them from memory would, and costs neither memory nor
 * loading time. Only small ones are kept transformed. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_WINOGRAD_H_
#define FERRULE_BACKENDS_CPU_DENSE_WINOGRAD_H_

#include "backends/cpu/dense/plane.h"
#include "backends/cpu/simd/winograd.h"
#include "core/base/checked.h"

/* Where the filters are transformed. */
typedef enum fer_filter_method {
  FER_FILTERS_KEPT,
  FER_FILTERS_IN_CACHE,
  FER_FILTERS_IN_REGISTERS,
} fer_filter_method;

typedef struct fer_winograd_plan {
  fer_plane plane;
  fer_filter_method method;
  fer_strips weights;
  int64_t tiles;
  fer_partition partition; /* its rows are tiles; for filters in registers, groups */
  int64_t slice;           /* the input channels that are multiplied at once */
  int64_t group_tiles;     /* and the tiles */
  int64_t groups;          /* in a block, at most */
  int64_t patch_step;      /* from position to position, in each workspace */
  int64_t sum_step;
  bool shares_patches;    /* if so they are each block's, not each thread's, and are filled first */
  fer_workspace patches;  /* [slices][groups][positions][tiles][slice] */
  fer_workspace filters;  /* [one row of positions][slice][strip width] */
  fer_workspace expanded; /* a slice of compact filters */
  fer_workspace sums;     /* [groups][positions][tiles][strip width] */
  fer_workspace marks;
} fer_winograd_plan;

static inline int64_t fer_tiles_along(const fer_window_axis* axis) {
  return fer_divide_up(axis->output, FER_TILE_SIDE);
}

/* Whether it applies, and is expected to beat the direct method. */
bool fer_winograd_pays(const fer_convolution* geometry);

fer_status fer_winograd_reshape(fer_call* call, fer_winograd_plan* plan);
void fer_winograd_run(const fer_call* call, fer_winograd_plan* plan);

#endif
