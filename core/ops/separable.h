/* A depthwise convolution of one or two axes, with the pointwise convolutions around it:
 *
 *   ferrule.SeparableConvolution(x, weights, bias?, residual?,
 *                                expansion?, expansion_bias?, projection?, projection_bias?)
 *
 * `x` passes through three stages, each a ferrule.Convolution with an activation of its own. The
 * first and the last are pointwise, and are left out if their weights are. The last stage that
 * there is adds `residual`. The window's attributes and `activation` are the depthwise stage's. */
#ifndef FERRULE_CORE_OPS_SEPARABLE_H_
#define FERRULE_CORE_OPS_SEPARABLE_H_

#include "core/ops/activation.h"
#include "core/ops/convolution.h"

enum {
  FER_EXPANSION_INPUT = 4,
  FER_EXPANSION_BIAS_INPUT,
  FER_PROJECTION_INPUT,
  FER_PROJECTION_BIAS_INPUT,
  FER_SEPARABLE_INPUT_COUNT,
};

extern const fer_activation_names fer_expansion_activation_names;
extern const fer_activation_names fer_projection_activation_names;

typedef struct fer_separable {
  fer_convolution depthwise;
  int64_t expanded_channels;  /* those of `x`, or 0 without an expansion */
  int64_t projected_channels; /* those of the result, or 0 without a projection */
  fer_activation expansion_activation;
  fer_activation activation;
  fer_activation projection_activation;
} fer_separable;

/* Checks the attributes against the shapes. The last two are NULL for omitted stages. */
FER_MUST_CHECK fer_status fer_separable_of(const fer_node* node, fer_symbols* symbols,
                                           const fer_shape* x, const fer_shape* weights,
                                           const fer_shape* expansion, const fer_shape* projection,
                                           fer_separable* out_separable);

/* Multiplications and additions in one run of a concrete one. */
double fer_separable_operations(const fer_separable* separable);

#endif
