/* The geometry of a window that slides over the spatial axes of a tensor: convolution, pooling and
 * their relatives. The same functions serve symbolic and concrete shapes. */
#ifndef FERRULE_CORE_OPS_WINDOW_H_
#define FERRULE_CORE_OPS_WINDOW_H_

#include "core/graph/attribute.h"

enum { FER_MAX_SPATIAL = FER_MAX_RANK - 2 };

/* The attributes that every window has, for an operator's row. */
#define FER_WINDOW_ATTRIBUTES "auto_pad:string dilations:ints pads:ints strides:ints "

/* Tap `t` of output position `o` reads input position o * stride + t * dilation - pad_begin. In a
 * transposed window, input and output swap roles in that formula, and pads may be negative. */
typedef struct fer_window_axis {
  fer_dim input;
  fer_dim output;
  fer_dim kernel;
  int64_t stride;
  int64_t dilation;
  fer_dim pad_begin;
  fer_dim pad_end; /* as declared: with ceil_mode the last window may reach past it */
} fer_window_axis;

typedef struct fer_window {
  int rank;
  fer_window_axis axes[FER_MAX_SPATIAL];
} fer_window;

/* Each reads and checks the node's auto_pad, dilations, kernel_shape, pads and strides, and fails
 * with FER_INVALID_MODEL. `input` and `kernel` hold `rank` spatial sizes; `kernel` is NULL if only
 * kernel_shape gives it. `symbols` may be NULL for concrete shapes, for which every field is then
 * known and the formula above cannot overflow. */

/* Also reads ceil_mode. */
FER_MUST_CHECK fer_status fer_window_of(const fer_node* node, fer_symbols* symbols, int rank,
                                        const fer_dim* input, const fer_dim* kernel,
                                        fer_window* out_window);

/* Also reads output_padding and output_shape. */
FER_MUST_CHECK fer_status fer_transposed_window_of(const fer_node* node, fer_symbols* symbols,
                                                   int rank, const fer_dim* input,
                                                   const fer_dim* kernel, fer_window* out_window);

/* [batch, channels, outputs...], or [batch, outputs..., channels]. */
fer_shape fer_window_output_shape(const fer_window* window, fer_dim batch, fer_dim channels,
                                  bool channels_last);

/* Products over the axes of a concrete window, whose tensors are within the limits. The count of
 * taps, which no tensor need hold, stops at INT64_MAX. */
int64_t fer_window_input_count(const fer_window* window);
int64_t fer_window_output_count(const fer_window* window);
int64_t fer_window_tap_count(const fer_window* window);

/* For a concrete window: the row-major input position that the row-major `tap` of the row-major
 * output `position` reads, or -1 if it falls on padding. */
int64_t fer_window_source(const fer_window* window, int64_t position, int64_t tap);

/* The channels and the spatial sizes of a shape of rank 2 or more. */
static inline fer_dim fer_shape_channels(const fer_shape* shape, bool channels_last) {
  return shape->dims[channels_last ? shape->rank - 1 : 1];
}

static inline const fer_dim* fer_shape_spatial(const fer_shape* shape, bool channels_last) {
  return &shape->dims[channels_last ? 1 : 2];
}

#endif
