/* Depthwise convolution and maximum pooling of channels-last float32 rows. Steps count floats. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_DEPTHWISE_H_
#define FERRULE_BACKENDS_CPU_SIMD_DEPTHWISE_H_

#include "backends/cpu/isa.h"
#include "core/ops/activation.h"
#include "core/ops/window.h"

/* output = activation(convolution + bias + residual), for some rows and channels of one image. */
typedef struct fer_depthwise_rows {
  fer_window_axis down;
  fer_window_axis across;
  int64_t channels;
  int64_t first_row; /* of the output */
  int64_t rows;

  const float* input;
  int64_t input_step; /* from pixel to pixel */
  int64_t ring;       /* row y of the image is row y % ring of `input` */

  const float* weights; /* [taps][weight_step]; NULL for the maxima, which ignore NaNs */
  int64_t weight_step;
  const float* bias;     /* or NULL */
  const float* residual; /* or NULL; laid out as `output`, which it may be */
  fer_activation activation;
  float* output; /* at `first_row` */
  int64_t output_step;
} fer_depthwise_rows;

/* y % ring. Dividing 64 bits takes as long as a short row on some processors. */
static inline int64_t fer_ring_slot(int64_t y, int64_t ring) {
  if (y < ring) {
    return y;
  }
  return y <= UINT32_MAX ? (uint32_t)y % (uint32_t)ring : y % ring;
}

typedef struct fer_depthwise_routines {
  void (*slide)(const fer_depthwise_rows* rows);
} fer_depthwise_routines;

FER_SIMD_DECLARE(fer_depthwise_routines, fer_depthwise);

#endif
