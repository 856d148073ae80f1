/* The attributes and geometry of operators that sample images or pick regions of them. */
#ifndef FERRULE_CORE_OPS_SAMPLING_H_
#define FERRULE_CORE_OPS_SAMPLING_H_

#include "core/ops/convolution.h"

typedef enum fer_grid_mode { FER_GRID_LINEAR, FER_GRID_NEAREST, FER_GRID_CUBIC } fer_grid_mode;

typedef enum fer_grid_padding {
  FER_GRID_ZEROS,
  FER_GRID_BORDER,
  FER_GRID_REFLECTION,
} fer_grid_padding;

/* Interpolation reads up to 4^rank elements for each result. */
enum { FER_MAX_SAMPLED_RANK = 6 };

typedef struct fer_grid_sampling {
  int mode;    /* a fer_grid_mode */
  int padding; /* a fer_grid_padding */
  bool align_corners;
} fer_grid_sampling;

FER_MUST_CHECK fer_status fer_grid_sampling_of(const fer_node* node,
                                               fer_grid_sampling* out_sampling);

typedef struct fer_roi_alignment {
  bool take_largest;
  bool half_pixel;
  int64_t sampling_ratio; /* 0 to follow each region's size */
  float scale;
} fer_roi_alignment;

FER_MUST_CHECK fer_status fer_roi_alignment_of(const fer_node* node,
                                               fer_roi_alignment* out_alignment);

#endif
