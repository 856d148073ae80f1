/* Resize as a filter along each axis: which input positions an output position reads, and with what
 * weights. Kernels make tables of these. */
#ifndef FERRULE_CORE_OPS_RESIZE_H_
#define FERRULE_CORE_OPS_RESIZE_H_

#include "core/ops/op.h"

typedef enum fer_resize_mode {
  FER_RESIZE_NEAREST,
  FER_RESIZE_LINEAR,
  FER_RESIZE_CUBIC,
} fer_resize_mode;

typedef enum fer_resize_mapping {
  FER_MAP_HALF_PIXEL,
  FER_MAP_HALF_PIXEL_SYMMETRIC,
  FER_MAP_PYTORCH_HALF_PIXEL,
  FER_MAP_ALIGN_CORNERS,
  FER_MAP_ASYMMETRIC,
  FER_MAP_CROP,
  FER_MAP_HALF_PIXEL_FOR_NEAREST,
} fer_resize_mapping;

typedef enum fer_resize_rounding {
  FER_ROUND_HALF_DOWN,
  FER_ROUND_HALF_UP,
  FER_ROUND_DOWN,
  FER_ROUND_UP,
  FER_ROUND_UP_IF_SHRINKING, /* the meaning before opset 11 */
} fer_resize_rounding;

typedef struct fer_resize_axis {
  fer_dim input;
  fer_dim output;
  double scale;
  double crop_start;
  double crop_end;
} fer_resize_axis;

typedef struct fer_resize {
  fer_resize_mode mode;
  fer_resize_mapping mapping;
  fer_resize_rounding rounding;
  bool antialias;
  bool exclude_outside;
  bool double_precision;
  double cubic_coefficient;
  double extrapolation_value;
  fer_resize_axis axes[FER_MAX_RANK];
} fer_resize;

/* The position of a tap beyond a crop's input, where the output is the extrapolation value. */
enum { FER_RESIZE_OUTSIDE = -1 };

/* Output sizes that cannot be known yet are FER_DIM_UNKNOWN. */
fer_status fer_read_resize(const fer_inference* inference, fer_resize* out_resize);

/* The rest is for concrete shapes, with an output that is not empty. */

bool fer_resize_changes_axis(const fer_resize* resize, int axis);

/* The input position that nearest mode takes. */
int64_t fer_resize_nearest(const fer_resize* resize, int axis, int64_t position);

/* How many input positions the other modes blend into one. */
int64_t fer_resize_tap_count(const fer_resize* resize, int axis);

/* Writes that many positions and weights. */
void fer_resize_taps(const fer_resize* resize, int axis, int64_t position, int64_t* out_positions,
                     double* out_weights);

#endif
