#include "core/ops/separable.h"

#include "core/ops/families.h"
#include "core/ops/rules.h"

const fer_activation_names fer_expansion_activation_names = {"expansion_activation",
                                                             "expansion_alpha", "expansion_beta"};
const fer_activation_names fer_projection_activation_names = {
    "projection_activation", "projection_alpha", "projection_beta"};

static bool is_filled(const fer_shape* weights, int rank) {
  bool filled = weights->rank == rank;
  for (int axis = 0; filled && axis < rank; axis++) {
    filled = fer_dim_is_known(weights->dims[axis]) && weights->dims[axis] > 0;
  }
  return filled;
}

static bool is_pointwise_for(const fer_shape* weights, int rank, fer_dim channels) {
  return weights == NULL ||
         (is_filled(weights, rank) && weights->dims[2] == 1 && weights->dims[rank - 1] == 1 &&
          !fer_dims_conflict(weights->dims[1], channels));
}

fer_status fer_separable_of(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                            const fer_shape* weights, const fer_shape* expansion,
                            const fer_shape* projection, fer_separable* out_separable) {
  const int rank = x->rank;
  if (rank < 3 || rank > 4 || !is_filled(weights, rank) || weights->dims[1] != 1 ||
      fer_node_integer(node, "group", 1) != weights->dims[0] ||
      !is_pointwise_for(expansion, rank, x->dims[rank - 1]) ||
      !is_pointwise_for(projection, rank, weights->dims[0])) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "input %s does not fit depthwise weights %s and the pointwise ones",
                         fer_shape_text(x).chars, fer_shape_text(weights).chars);
  }
  fer_shape expanded = *x;
  expanded.dims[rank - 1] = expansion != NULL ? expansion->dims[0] : x->dims[rank - 1];
  out_separable->expanded_channels = expansion != NULL ? expansion->dims[1] : 0;
  out_separable->projected_channels = projection != NULL ? projection->dims[0] : 0;
  FER_TRY(fer_convolution_of(node, symbols, &expanded, weights, &out_separable->depthwise));
  FER_TRY(fer_node_named_activation(node, &fer_expansion_activation_names,
                                    &out_separable->expansion_activation));
  FER_TRY(fer_node_named_activation(node, &fer_projection_activation_names,
                                    &out_separable->projection_activation));
  return fer_node_fused_activation(node, &out_separable->activation);
}

double fer_separable_operations(const fer_separable* separable) {
  const fer_convolution* depthwise = &separable->depthwise;
  const double expansion =
      (double)fer_window_input_count(&depthwise->window) * (double)separable->expanded_channels;
  const double projection =
      (double)fer_window_output_count(&depthwise->window) * (double)separable->projected_channels;
  return fer_convolution_operations(depthwise) +
         (2 * (double)depthwise->batch * (double)depthwise->groups * (expansion + projection));
}

static const fer_shape* optional_shape(const fer_inference* inference, int index) {
  return fer_input(inference, index) != NULL ? fer_input_shape(inference, index) : NULL;
}

static fer_status separable_shape(const fer_inference* inference) {
  fer_separable separable;
  FER_TRY(fer_separable_of(inference->node, inference->symbols, fer_input_shape(inference, 0),
                           fer_input_shape(inference, 1),
                           optional_shape(inference, FER_EXPANSION_INPUT),
                           optional_shape(inference, FER_PROJECTION_INPUT), &separable));
  const fer_shape channels = FER_SHAPE(separable.depthwise.groups);
  fer_shape output = fer_convolution_output_shape(&separable.depthwise);
  if (separable.projected_channels > 0) {
    output.dims[output.rank - 1] = separable.projected_channels;
  }
  FER_TRY(fer_require_shape(inference, 2, "the bias", &channels));
  FER_TRY(fer_require_shape(inference, 3, "the residual", &output));
  FER_TRY(
      fer_require_shape(inference, FER_EXPANSION_BIAS_INPUT, "the expansion's bias", &channels));
  FER_TRY(fer_require_shape(inference, FER_PROJECTION_BIAS_INPUT, "the projection's bias",
                            &FER_SHAPE(separable.projected_channels)));
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

const fer_op fer_separable_ops[] = {
    {"ferrule.SeparableConvolution", "T T T? T? T? T? T? T?", "T", FER_FLOATS,
     FER_WINDOW_ATTRIBUTES
     "group:int kernel_shape:ints " FER_ACTIVATION_ATTRIBUTES
     " expansion_activation:string expansion_alpha:float expansion_beta:float"
     " projection_activation:string projection_alpha:float projection_beta:float",
     .shape = separable_shape},
    {0},
};
