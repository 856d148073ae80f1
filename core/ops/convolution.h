/* Conv and ConvTranspose, and their fused, channels-last forms:
 *
 *   ferrule.Convolution(x, weights, bias?, residual?)
 *   ferrule.Deconvolution(x, weights, bias?, residual?)
 *
 * These give activation(convolution + bias + residual). `x`, `residual` and the result are
 * [batch, spatial..., channels], and `residual` has just the result's shape. The weights and the
 * attributes are ONNX's, plus those of activation.h. If ferrule.Convolution has `planar_input`,
 * which a backend's rewrites set, its `x` is [batch, channels, spatial...]. */
#ifndef FERRULE_CORE_OPS_CONVOLUTION_H_
#define FERRULE_CORE_OPS_CONVOLUTION_H_

#include "core/ops/window.h"

typedef struct fer_convolution {
  bool transposed;
  bool channels_last;
  bool planar_input; /* `x` is channels-first, though the result is not */
  int64_t groups;
  fer_dim batch;
  fer_dim input_channels; /* over all groups */
  fer_dim output_channels;
  fer_window window;
} fer_convolution;

/* Checks the attributes against the shapes of `x` and the weights, whose ranks must be known.
 * Operators other than the four above and those of chain.h and compact.h are read as Conv is.
 */
FER_MUST_CHECK fer_status fer_convolution_of(const fer_node* node, fer_symbols* symbols,
                                             const fer_shape* x, const fer_shape* weights,
                                             fer_convolution* out_convolution);

static inline bool fer_reads_channels_last(const fer_convolution* convolution) {
  return convolution->channels_last && !convolution->planar_input;
}

/* Whether each of several groups has one input and one output. */
static inline bool fer_is_depthwise(const fer_convolution* convolution) {
  return convolution->groups > 1 && convolution->groups == convolution->input_channels &&
         convolution->groups == convolution->output_channels;
}

fer_shape fer_convolution_output_shape(const fer_convolution* convolution);

/* Multiplications and additions in one run of a concrete convolution. */
double fer_convolution_operations(const fer_convolution* convolution);

#endif
