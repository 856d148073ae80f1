/* Folds what scales and shifts each channel after a Conv or a ConvTranspose into its weights and
 * bias: BatchNormalization, and Add, Sub, Mul and Div by a constant.
 *
 * The weights and bias must be float32 or float64 constants. Each step must be the only reader of
 * the one before, must not enlarge it, and must give finite factors. */
#include <math.h>

#include "core/graph/builder.h"
#include "core/graph/convert.h"
#include "core/passes/linear.h"

enum { WEIGHTS_INPUT = 1, BIAS_INPUT };

typedef struct chain {
  fer_node* convolution;
  const fer_tensor* weights;
  int64_t channels;
  fer_affine* affines; /* one for each channel; `shift` includes the bias */
  bool scales;
} chain;

static bool varies_only_by_channel(const chain* chain, const fer_tensor* constant) {
  const int channel_axis = constant->shape.rank - chain->weights->shape.rank + 1;
  return channel_axis <= 1 &&
         (constant->count == 1 || (channel_axis >= 0 && constant->count == chain->channels &&
                                   constant->shape.dims[channel_axis] == chain->channels));
}

/* Which input of an arithmetic node is a foldable constant; -1 if neither. */
static int constant_side(const chain* chain, const fer_node* node) {
  const bool commutes = fer_node_is(node, "Add") || fer_node_is(node, "Mul");
  if (!commutes && !fer_node_is(node, "Sub") && !fer_node_is(node, "Div")) {
    return -1;
  }
  const int side = commutes && fer_node_constant(node, 0) != NULL ? 0 : 1;
  const fer_tensor* constant = fer_node_constant(node, side);
  return constant != NULL && varies_only_by_channel(chain, constant) ? side : -1;
}

/* `side` is -1 for a BatchNormalization. */
static fer_affine affine_of(const fer_node* node, int side, int64_t channel) {
  if (side < 0) {
    return fer_batch_norm_affine(node, channel);
  }
  const fer_tensor* constant = fer_node_constant(node, side);
  const double value =
      fer_load_double(constant->dtype, constant->data, constant->count == 1 ? 0 : channel);
  if (fer_node_is(node, "Add") || fer_node_is(node, "Sub")) {
    return (fer_affine){1, fer_node_is(node, "Add") ? value : -value};
  }
  return (fer_affine){fer_node_is(node, "Mul") ? value : 1 / value, 0};
}

static fer_affine compose(fer_affine first, fer_affine second) {
  return (fer_affine){first.scale * second.scale, (first.shift * second.scale) + second.shift};
}

static bool is_step(const chain* chain, const fer_node* node) {
  return node != NULL &&
         (fer_is_constant_batch_norm(node, chain->channels) || constant_side(chain, node) >= 0);
}

/* Takes the convolution's reader into the chain and out of the graph, if it can. */
static bool absorb_reader(chain* chain) {
  fer_node* node = fer_joinable_reader(chain->convolution);
  if (!is_step(chain, node)) {
    return false;
  }
  const int side = constant_side(chain, node);
  for (int64_t channel = 0; channel < chain->channels; channel++) {
    const fer_affine total = compose(chain->affines[channel], affine_of(node, side, channel));
    if (!isfinite((float)total.scale) || !isfinite((float)total.shift)) {
      return false;
    }
  }
  for (int64_t channel = 0; channel < chain->channels; channel++) {
    chain->affines[channel] = compose(chain->affines[channel], affine_of(node, side, channel));
    chain->scales = chain->scales || chain->affines[channel].scale != 1;
  }
  fer_edge_replace(node->outputs[0], chain->convolution->outputs[0]);
  fer_node_remove(node);
  return true;
}

/* The factors, shaped to broadcast over the weights. */
static fer_edge* build_scales(fer_builder* builder, const chain* chain) {
  const bool transposed = fer_node_is(chain->convolution, "ConvTranspose");
  fer_shape shape = chain->weights->shape;
  for (int axis = transposed ? 2 : 1; axis < shape.rank; axis++) {
    shape.dims[axis] = 1;
  }
  const int64_t rows_per_group = shape.dims[0] / (chain->channels / shape.dims[1]);
  fer_edge* scales = fer_build_blank(builder, chain->weights->dtype, &shape);
  for (int64_t i = 0; scales != NULL && i < scales->constant->count; i++) {
    const int64_t group = i / shape.dims[1] / rows_per_group;
    const int64_t channel = (group * shape.dims[1]) + (i % shape.dims[1]);
    fer_store_double(chain->weights->dtype, scales->constant->data, i,
                     chain->affines[channel].scale);
  }
  return scales;
}

static fer_status fold_chain(chain* chain) {
  fer_node* node = chain->convolution;
  const fer_dtype dtype = chain->weights->dtype;
  const fer_tensor* bias = fer_node_constant(node, BIAS_INPUT);
  for (int64_t channel = 0; channel < chain->channels; channel++) {
    chain->affines[channel] =
        (fer_affine){1, bias != NULL ? fer_load_double(dtype, bias->data, channel) : 0};
  }
  if (!absorb_reader(chain)) {
    return FER_OK;
  }
  while (absorb_reader(chain)) {
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* shifts = fer_build_blank(&builder, dtype, &FER_SHAPE(chain->channels));
  for (int64_t channel = 0; shifts != NULL && channel < chain->channels; channel++) {
    fer_store_double(dtype, shifts->constant->data, channel, chain->affines[channel].shift);
  }
  fer_set_input(&builder, node, BIAS_INPUT, shifts);
  if (chain->scales) {
    fer_edge* weights = fer_node_input(node, WEIGHTS_INPUT);
    fer_edge* scaled = fer_build(&builder, "Mul", weights, build_scales(&builder, chain));
    fer_set_input(&builder, node, WEIGHTS_INPUT, scaled);
  }
  return builder.status;
}

static fer_status fold(fer_node* node) {
  const fer_shape* output = fer_edge_shape(node->outputs[0]);
  chain chain = {.convolution = node, .weights = fer_node_constant(node, WEIGHTS_INPUT)};
  if (chain.weights == NULL || chain.weights->count == 0 || output->rank < 3 ||
      !fer_dtype_in(chain.weights->dtype, FER_WIDE_FLOATS) ||
      (fer_node_input(node, BIAS_INPUT) != NULL && fer_node_constant(node, BIAS_INPUT) == NULL)) {
    return FER_OK;
  }
  chain.channels = output->dims[1];
  if (chain.channels <= 0 || !is_step(&chain, fer_joinable_reader(node))) {
    return FER_OK;
  }
  FER_TRY(fer_allocate(node->graph->module->pool, (size_t)chain.channels * sizeof(fer_affine),
                       FER_FOR_GRAPH, (void*)&chain.affines));
  const fer_status status = fold_chain(&chain);
  fer_free(chain.affines);
  return status;
}

fer_status fer_fold_channel_affine(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "Conv") || fer_node_is(node, "ConvTranspose")) {
      FER_TRY(fold(node));
    }
  }
  return FER_OK;
}
