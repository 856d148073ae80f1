/* Joins ncnn layers. A layer takes in the only reader of its result if that
 *
 * - scales and shifts each channel, and the layer has float weights and no activation yet;
 * - is an activation that the layer can apply itself; or
 * - does nothing.
 *
 * It then gives that reader's blob, so the model's outputs keep their names. */
#include <float.h>
#include <math.h>

#include "core/graph/convert.h"
#include "core/ops/ncnn/layer.h"
#include "core/optimize/preparation.h"
#include "core/passes/linear.h"

enum { INT8_SCALES = 8, ACTIVATION = 9, ACTIVATION_SETTINGS = 10 };

static bool is_layer(const fer_node* node, const char* pattern) {
  return fer_layer_kind_of(node) != NULL &&
         fer_text_matches(pattern, node->type + sizeof FER_NCNN_DOMAIN);
}

static bool is_plain_product(fer_layer* layer) {
  return (is_layer(layer->node, "*onvolution*") || is_layer(layer->node, "InnerProduct")) &&
         layer->weight_count > 0 && !fer_layer_flag(layer, INT8_SCALES) &&
         !fer_layer_flag(layer, ACTIVATION);
}

/* For a layer with one blob, which its weights follow. */
static double weight_at(const fer_layer* layer, int position, int64_t index) {
  const fer_tensor* weight = fer_node_constant(layer->node, 1 + position);
  return fer_load_double(weight->dtype, weight->data, index);
}

/* ---- Scales and shifts ---- */

static bool is_affine(const fer_layer* layer, int64_t channels) {
  const fer_node* node = layer->node;
  return is_layer(node, "Dropout") ||
         ((is_layer(node, "BatchNorm") || is_layer(node, "Scale") || is_layer(node, "Bias")) &&
          layer->weight_count > 0 && layer->weights[0].shape.dims[0] == channels);
}

static fer_affine affine_of(fer_layer* layer, int64_t channel) {
  enum { SLOPE, MEAN, VARIANCE, BIAS };
  if (is_layer(layer->node, "Dropout")) {
    return (fer_affine){fer_layer_real(layer, 0, 1), 0};
  }
  const double first = weight_at(layer, 0, channel);
  if (is_layer(layer->node, "Bias")) {
    return (fer_affine){1, first};
  }
  if (is_layer(layer->node, "Scale")) {
    return (fer_affine){first, layer->weight_count > 1 ? weight_at(layer, 1, channel) : 0};
  }
  const double variance = weight_at(layer, VARIANCE, channel) + fer_layer_real(layer, 1, 0);
  const double scale = first / sqrt(variance != 0 ? variance : FER_NCNN_LEAST_VARIANCE);
  return (fer_affine){scale,
                      weight_at(layer, BIAS, channel) - (weight_at(layer, MEAN, channel) * scale)};
}

static bool has_finite_factors(fer_layer* reader, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel++) {
    const fer_affine affine = affine_of(reader, channel);
    if (!isfinite((float)affine.scale) || !isfinite((float)affine.shift)) {
      return false;
    }
  }
  return true;
}

/* Takes over the caller's reference to `tensor`. */
static fer_status set_weight(fer_job* job, fer_node* node, int index, fer_tensor* tensor) {
  fer_edge* edge = NULL;
  fer_status status = fer_job_spill(job, &tensor);
  if (status == FER_OK) {
    status = fer_edge_new_constant(node->graph->module, node->name, tensor, &edge);
  }
  fer_release(tensor);
  return status == FER_OK ? fer_node_set_input(node, index, edge) : status;
}

/* The first weight of a product or a BatchNorm has the channels first, and the last is its bias. */
static fer_status fold_affine(fer_job* job, fer_layer* layer, fer_layer* reader) {
  fer_node* node = layer->node;
  const int64_t channels = layer->weights[0].shape.dims[0];
  const int bias = layer->weight_count > 1 ? layer->weight_count - 1 : 1;
  fer_edge* shifts = fer_build_blank(&layer->builder, FER_FLOAT32, &FER_SHAPE(channels));
  FER_TRY(layer->builder.status);
  fer_tensor* scaled = NULL;
  FER_TRY(fer_job_floats(job, fer_node_constant(node, 1), &scaled));
  const int64_t share = scaled->count / channels;
  for (int64_t channel = 0; channel < channels; channel++) {
    const fer_affine affine = affine_of(reader, channel);
    float* weights = (float*)scaled->data + (channel * share);
    for (int64_t index = 0; index < share; index++) {
      weights[index] = (float)(weights[index] * affine.scale);
    }
    const double old = bias < layer->weight_count ? weight_at(layer, bias, channel) : 0;
    ((float*)shifts->constant->data)[channel] = (float)((old * affine.scale) + affine.shift);
  }
  FER_TRY(set_weight(job, node, 1, scaled));
  fer_set_input(&layer->builder, node, 1 + bias, shifts);
  if (!is_layer(node, "BatchNorm")) {
    const int has_bias = is_layer(node, "InnerProduct") ? 1 : 5;
    fer_set_integer(&layer->builder, node, fer_parameter_name(has_bias), 1);
  }
  return layer->builder.status;
}

/* An InnerProduct of a matrix has its outputs last, where the readers take channels to be first. */
static bool can_fold_affine(const fer_survey* survey, fer_layer* layer, fer_layer* reader) {
  const bool gives_vector = survey->types[layer->node->outputs[0]->id].shape.rank == 1;
  const bool takes_factors =
      is_layer(layer->node, "BatchNorm") ||
      (is_plain_product(layer) && (gives_vector || !is_layer(layer->node, "InnerProduct")));
  const int64_t channels = layer->weights[0].shape.dims[0];
  return takes_factors && is_affine(reader, channels) && has_finite_factors(reader, channels);
}

/* ---- Activations ---- */

typedef struct activation {
  const char* layer;
  int code;
  int setting_count;
  float defaults[2];
} activation;

static const activation* activation_of(fer_layer* reader) {
  static const activation rectifier = {"ReLU", 1, 0, {0}};
  static const activation others[] = {
      {"ReLU", 2, 1, {0}}, {"Clip", 3, 2, {-FLT_MAX, FLT_MAX}}, {"Sigmoid", 4, 0, {0}},
      {"Mish", 5, 0, {0}}, {"HardSwish", 6, 2, {0.2f, 0.5f}},
  };
  if (is_layer(reader->node, rectifier.layer) && fer_layer_real(reader, 0, 0) == 0) {
    return &rectifier;
  }
  for (size_t index = 0; index < FER_COUNT_OF(others); index++) {
    if (is_layer(reader->node, others[index].layer)) {
      return &others[index];
    }
  }
  return NULL;
}

static fer_status fold_activation(fer_layer* layer, fer_layer* reader) {
  const activation* found = activation_of(reader);
  const float settings[] = {fer_layer_real(reader, 0, found->defaults[0]),
                            fer_layer_real(reader, 1, found->defaults[1])};
  fer_set_integer(&layer->builder, layer->node, fer_parameter_name(ACTIVATION), found->code);
  if (found->setting_count > 0) {
    fer_set_floats(&layer->builder, layer->node, fer_parameter_name(ACTIVATION_SETTINGS), settings,
                   (size_t)found->setting_count);
  }
  return layer->builder.status;
}

/* ---- The walk ---- */

static bool does_nothing(fer_layer* reader) {
  return is_layer(reader->node, "Noop") || is_layer(reader->node, "Split") ||
         (is_layer(reader->node, "Dropout") && fer_layer_real(reader, 0, 1) == 1);
}

static fer_status absorb_reader(fer_job* job, const fer_survey* survey, fer_node* node,
                                bool* out_absorbed) {
  *out_absorbed = false;
  fer_node* next = node->output_count == 1 ? fer_edge_only_reader(node->outputs[0]) : NULL;
  if (next == NULL || next->output_count != 1 || fer_layer_kind_of(next) == NULL) {
    return FER_OK;
  }
  fer_layer layer;
  fer_layer reader;
  FER_TRY(fer_layer_open(node, &layer));
  FER_TRY(fer_layer_open(next, &reader));
  if (next->input_count != 1 + reader.weight_count) {
    return FER_OK;
  }
  if (does_nothing(&reader)) {
    *out_absorbed = true;
  } else if (node->input_count != 1 + layer.weight_count) {
    return FER_OK;
  } else if (can_fold_affine(survey, &layer, &reader)) {
    FER_TRY(fold_affine(job, &layer, &reader));
    *out_absorbed = true;
  } else if (is_plain_product(&layer) && activation_of(&reader) != NULL) {
    FER_TRY(fold_activation(&layer, &reader));
    *out_absorbed = true;
  }
  if (*out_absorbed) {
    fer_node_remove(next);
    fer_node_set_output(node, 0, next->outputs[0]);
  }
  return FER_OK;
}

/* As in ncnn's own optimiser, weights are float32 unless halves are asked for. */
static fer_status widen_weights(fer_job* job, fer_node* node) {
  for (int index = 0; index < node->input_count && !job->settings->float16; index++) {
    const fer_tensor* weight = fer_node_constant(node, index);
    if (weight != NULL && weight->dtype == FER_FLOAT16) {
      fer_tensor* floats = NULL;
      FER_TRY(fer_job_floats(job, weight, &floats));
      FER_TRY(set_weight(job, node, index, floats));
    }
  }
  return FER_OK;
}

fer_status fer_rewrite_as_ncnn(fer_job* job, const fer_survey* survey, fer_document* document) {
  fer_module* module = document->module;
  FER_TRY(fer_job_begin(job, "rewriting", module->node_count));
  for (fer_node* node = module->main->first; node != NULL; node = node->next) {
    bool goes_on = fer_layer_kind_of(node) != NULL && !is_layer(node, "Input");
    while (goes_on) {
      FER_TRY(absorb_reader(job, survey, node, &goes_on));
      FER_TRY(fer_job_advance(job, 1));
    }
    FER_TRY(widen_weights(job, node));
  }
  fer_prune(module);
  return FER_OK;
}
