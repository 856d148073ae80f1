#include "core/ops/convolution.h"

#include <inttypes.h>

#include "core/ops/activation.h"
#include "core/ops/families.h"
#include "core/ops/rules.h"

/* Weights are [whole, share, kernel...]: `whole` spans all groups, and `share` only one. */
static fer_status read_channels(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                                const fer_shape* weights, fer_convolution* convolution) {
  const int64_t groups = convolution->groups;
  const fer_dim whole = weights->dims[0];
  const fer_dim shares = fer_dim_multiply(symbols, weights->dims[1], groups);
  const fer_dim wanted = convolution->transposed ? whole : shares;
  const fer_dim channels = fer_shape_channels(x, fer_reads_channels_last(convolution));
  const bool overflows = fer_dim_is_known(weights->dims[1]) && !fer_dim_is_known(shares);
  if (overflows || fer_dims_conflict(channels, wanted) ||
      (fer_dim_is_known(whole) && whole % groups != 0)) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "the channels of input %s do not fit weights %s in %" PRId64 " group(s)",
                         fer_shape_text(x).chars, fer_shape_text(weights).chars, groups);
  }
  convolution->input_channels = fer_dims_merge(channels, wanted);
  convolution->output_channels = convolution->transposed ? shares : whole;
  return FER_OK;
}

fer_status fer_convolution_of(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                              const fer_shape* weights, fer_convolution* out_convolution) {
  if (x->rank < 3 || weights->rank != x->rank) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "input %s and weights %s must have the same rank, of at least 3",
                         fer_shape_text(x).chars, fer_shape_text(weights).chars);
  }
  const int64_t groups = fer_node_integer(node, "group", 1);
  if (groups < 1 || groups > FER_MAX_ELEMENTS) {
    return fer_node_fail(node, FER_INVALID_MODEL, "group is %" PRId64 "; expected a positive count",
                         groups);
  }
  const bool deconvolution = fer_node_is(node, "ferrule.Deconvolution");
  *out_convolution = (fer_convolution){
      .transposed = deconvolution || fer_node_is(node, "ConvTranspose"),
      .channels_last = deconvolution || fer_node_is(node, "ferrule.Convolution") ||
                       fer_node_is(node, "ferrule.CompactConvolution") ||
                       fer_node_is(node, "ferrule.Bfloat16Convolution") ||
                       fer_node_is(node, "ferrule.ConvolutionChain") ||
                       (fer_node_is(node, "ferrule.IntegerConv") &&
                        fer_node_integer(node, "channels_last", 0) != 0),
      .planar_input = fer_node_integer(node, "planar_input", 0) != 0,
      .groups = groups,
      .batch = x->dims[0],
  };
  FER_TRY(read_channels(node, symbols, x, weights, out_convolution));
  const int rank = x->rank - 2;
  const fer_dim* input = fer_shape_spatial(x, fer_reads_channels_last(out_convolution));
  const fer_dim* kernel = &weights->dims[2];
  fer_window* window = &out_convolution->window;
  return out_convolution->transposed
             ? fer_transposed_window_of(node, symbols, rank, input, kernel, window)
             : fer_window_of(node, symbols, rank, input, kernel, window);
}

fer_shape fer_convolution_output_shape(const fer_convolution* convolution) {
  return fer_window_output_shape(&convolution->window, convolution->batch,
                                 convolution->output_channels, convolution->channels_last);
}

double fer_convolution_operations(const fer_convolution* convolution) {
  const fer_window* window = &convolution->window;
  const int64_t positions =
      convolution->transposed ? fer_window_input_count(window) : fer_window_output_count(window);
  const int64_t group_channels = convolution->input_channels / convolution->groups;
  return 2.0 * (double)convolution->batch * (double)positions *
         (double)fer_window_tap_count(window) * (double)group_channels *
         (double)convolution->output_channels;
}

static fer_status convolution_shape(const fer_inference* inference) {
  fer_convolution convolution;
  FER_TRY(fer_convolution_of(inference->node, inference->symbols, fer_input_shape(inference, 0),
                             fer_input_shape(inference, 1), &convolution));
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(inference->node, &activation));
  const fer_shape output = fer_convolution_output_shape(&convolution);
  FER_TRY(fer_require_shape(inference, 2, "the bias", &FER_SHAPE(convolution.output_channels)));
  FER_TRY(fer_require_shape(inference, 3, "the residual", &output));
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

#define CONVOLUTION_ATTRIBUTES FER_WINDOW_ATTRIBUTES "group:int kernel_shape:ints"
#define TRANSPOSED_ATTRIBUTES CONVOLUTION_ATTRIBUTES " output_padding:ints output_shape:ints"

const fer_op fer_convolution_ops[] = {
    {"Conv", "T T T?", "T", FER_FLOATS, CONVOLUTION_ATTRIBUTES, .shape = convolution_shape},
    {"ConvTranspose", "T T T?", "T", FER_FLOATS, TRANSPOSED_ATTRIBUTES, .shape = convolution_shape},
    {"ferrule.Convolution", "T T T? T?", "T", FER_FLOATS,
     CONVOLUTION_ATTRIBUTES " planar_input:int " FER_ACTIVATION_ATTRIBUTES,
     .shape = convolution_shape},
    {"ferrule.Deconvolution", "T T T? T?", "T", FER_FLOATS,
     TRANSPOSED_ATTRIBUTES " " FER_ACTIVATION_ATTRIBUTES, .shape = convolution_shape},
    {0},
};
