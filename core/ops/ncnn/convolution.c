/* Convolutions and deconvolutions, plain and in groups, over one or two axes. */
#include <inttypes.h>

#include "core/ops/ncnn/window.h"

enum {
  OUTPUTS = 0,
  KERNEL = 1,
  DILATION = 2,
  STRIDE = 3,
  HAS_BIAS = 5,
  WEIGHT_COUNT = 6,
  GROUPS = 7,
  INT8_SCALES = 8,
  PAD_VALUE = 18,
  WEIGHTS_ARE_BLOBS = 19,
  /* Of deconvolutions. Those for the height follow the first two. */
  OUTPUT_PADDING = 18,
  OUTPUT_SIZE = 20,
  TRANSPOSED_WEIGHTS_ARE_BLOBS = 28,
};

/* INT8_SCALES is above this if the result is rounded too. */
enum { REQUANTISES = 100 };

typedef struct flavour {
  int rank;
  bool grouped;
  bool transposed;
} flavour;

typedef struct convolution {
  flavour flavour;
  fer_layer_window window;
  int64_t outputs;
  int64_t groups;
  int64_t int8_scales;
  bool has_bias;
  bool weights_are_blobs;
} convolution;

static convolution read_convolution(fer_layer* layer) {
  convolution self = {.flavour = *(const flavour*)layer->kind->detail};
  const int rank = self.flavour.rank;
  self.weights_are_blobs = fer_layer_flag(
      layer, self.flavour.transposed ? TRANSPOSED_WEIGHTS_ARE_BLOBS : WEIGHTS_ARE_BLOBS);
  self.window = (fer_layer_window){.rank = rank, .kernel = {1, 1}, .dilation = {1, 1}};
  if (!self.weights_are_blobs) {
    self.outputs = fer_layer_positive(layer, OUTPUTS, 0);
    fer_layer_read_pair(layer, rank, KERNEL, 0, self.window.kernel);
  }
  fer_layer_read_pair(layer, rank, DILATION, 1, self.window.dilation);
  fer_layer_read_pair(layer, rank, STRIDE, 1, self.window.stride);
  fer_layer_read_pads(layer, (const int[]){4, 15, 14, 16}, &self.window);
  self.groups = self.flavour.grouped ? fer_layer_positive(layer, GROUPS, 1) : 1;
  self.has_bias = fer_layer_flag(layer, HAS_BIAS);
  if (rank == 2 && !self.flavour.transposed && !self.weights_are_blobs) {
    self.int8_scales = fer_layer_within(layer, INT8_SCALES, 0, 0, REQUANTISES + 2);
  }
  if (self.outputs % self.groups != 0) {
    fer_layer_reject(layer, "its %" PRId64 " outputs do not divide into %" PRId64 " groups",
                     self.outputs, self.groups);
  }
  return self;
}

static void list_weights(fer_layer* layer) {
  const convolution self = read_convolution(layer);
  if (self.weights_are_blobs) {
    return;
  }
  const int64_t* kernel = self.window.kernel;
  const int64_t share =
      fer_layer_weight_share(layer, WEIGHT_COUNT, self.outputs, kernel[0], kernel[1]);
  fer_layer_list_tagged(
      layer, (fer_shape){2 + self.flavour.rank, {self.outputs, share, kernel[0], kernel[1]}});
  if (self.has_bias) {
    fer_layer_list_plain(layer, self.outputs);
  }
  if (self.int8_scales == 0) {
    return;
  }
  const int64_t by_group = self.int8_scales % REQUANTISES == 1 ? self.groups : 1;
  fer_layer_list_plain(layer, self.flavour.grouped ? by_group : self.outputs);
  fer_layer_list_plain(layer, 1);
  if (self.int8_scales > REQUANTISES) {
    fer_layer_list_plain(layer, 1);
  }
}

/* A vector meets a 1x1 kernel as the channels of one pixel. */
static bool takes_vector(const fer_layer* layer, const convolution* self) {
  return fer_layer_shape(layer, 0)->rank == 1 && self->flavour.rank == 2 &&
         !self->weights_are_blobs && self->window.kernel[0] == 1 && self->window.kernel[1] == 1;
}

static fer_edge* checked_image(fer_layer* layer, const convolution* self) {
  const int blobs = self->weights_are_blobs ? 2 + self->has_bias : 1;
  if (layer->input_count != blobs) {
    return fer_layer_reject(layer, "has %d input blobs, but its parameters call for %d",
                            layer->input_count, blobs);
  }
  const bool is_vector = takes_vector(layer, self);
  fer_edge* image = is_vector ? fer_layer_add_axes(layer, fer_layer_input(layer, 0), 2, 2)
                              : fer_layer_image(layer, self->flavour.rank);
  const fer_shape* shape = fer_layer_shape(layer, 0);
  const fer_dim channels = is_vector || shape->rank > self->flavour.rank ? shape->dims[0] : 1;
  const int64_t wanted = layer->weights[0].shape.dims[1] * self->groups;
  if (!self->weights_are_blobs && fer_dims_conflict(channels, wanted)) {
    return fer_layer_misfit(layer, 0, "its weights are for %" PRId64 " input channels", wanted);
  }
  return image;
}

static fer_edge* bias_of(fer_layer* layer, const convolution* self) {
  if (!self->has_bias) {
    return NULL;
  }
  return self->weights_are_blobs ? fer_layer_reshape(layer, fer_node_input(layer->node, 2), -1)
                                 : fer_layer_weight(layer, 1);
}

static fer_edge* weights_of(fer_layer* layer, const convolution* self) {
  if (self->weights_are_blobs) {
    return fer_node_input(layer->node, 1);
  }
  if (self->int8_scales == 0) {
    return fer_layer_weight(layer, 0);
  }
  fer_builder* builder = &layer->builder;
  const int position = 1 + self->has_bias;
  const int64_t count = layer->weights[position].shape.dims[0];
  fer_edge* column = fer_layer_reshape(layer, fer_layer_weight(layer, position), -1, 1);
  fer_edge* scales =
      fer_build(builder, "Expand", column, fer_build_list(builder, count, self->outputs / count));
  return fer_layer_quantised_weight(layer, 0, fer_layer_reshape(layer, scales, -1));
}

static fer_edge* build(fer_layer* layer, const convolution* self, fer_edge* image,
                       fer_edge* weights) {
  fer_builder* builder = &layer->builder;
  fer_edge* inputs[] = {image, weights, bias_of(layer, self)};
  fer_edge* result = fer_build_single(builder, self->flavour.transposed ? "ConvTranspose" : "Conv",
                                      inputs, 2 + self->has_bias);
  fer_set_integers(builder, fer_built(result), "dilations", self->window.dilation,
                   (size_t)self->window.rank);
  fer_with_integer(builder, result, "group", self->groups);
  return fer_layer_set_window(layer, result, &self->window);
}

static fer_edge* lower_convolution(fer_layer* layer) {
  convolution self = read_convolution(layer);
  fer_edge* image = checked_image(layer, &self);
  const float pad_value = fer_layer_real(layer, PAD_VALUE, 0);
  const int scales = 1 + self.has_bias;
  if (self.int8_scales != 0) {
    image = fer_layer_round_to_int8(layer, image, fer_layer_weight(layer, scales + 1));
  }
  if (self.int8_scales != 0 && pad_value != 0) {
    return fer_layer_refuse(layer, "a pad value in an int8 layer");
  }
  if (!self.weights_are_blobs) {
    fer_layer_settle_pads(layer, &self.window);
  }
  /* ONNX Runtime does not combine automatic padding with dilation. */
  const bool dilates = self.window.dilation[0] > 1 || self.window.dilation[1] > 1;
  const bool is_automatic = self.window.rule != FER_PAD_AS_GIVEN;
  if (pad_value != 0 && is_automatic && self.weights_are_blobs) {
    return fer_layer_refuse(layer, "a pad value with automatic padding and weights in a blob");
  }
  if (pad_value != 0 || (is_automatic && dilates && !self.weights_are_blobs)) {
    image = fer_layer_pad_window(layer, image, &self.window, pad_value);
  }
  fer_edge* result =
      fer_layer_activate(layer, build(layer, &self, image, weights_of(layer, &self)));
  if (self.int8_scales > REQUANTISES) {
    result = fer_layer_round_to_int8(layer, result, fer_layer_weight(layer, scales + 2));
  }
  return takes_vector(layer, &self) ? fer_layer_reshape(layer, result, 1, -1) : result;
}

/* ncnn has the outputs of each group first, and ONNX its inputs. */
static fer_edge* transposed_weights(fer_layer* layer, const convolution* self) {
  if (self->weights_are_blobs) {
    return fer_node_input(layer->node, 1);
  }
  fer_builder* builder = &layer->builder;
  fer_shape shape = layer->weights[0].shape;
  const int64_t inputs = shape.dims[1];
  const int64_t outputs = self->outputs / self->groups;
  fer_edge* grouped =
      fer_layer_reshape(layer, fer_layer_weight(layer, 0), self->groups, outputs, inputs, -1);
  shape.dims[0] = self->groups * inputs;
  shape.dims[1] = outputs;
  return fer_build(builder, "Reshape", fer_compose_permute(builder, grouped, 0, 2, 1, 3),
                   fer_build_integers(builder, shape.dims, (size_t)shape.rank));
}

/* Returns whether all are positive. */
static bool read_sizes(fer_layer* layer, int rank, int id, int64_t* out_sizes) {
  out_sizes[rank - 1] = fer_layer_within(layer, id, 0, 0, INT32_MAX);
  if (rank == 2) {
    out_sizes[0] = fer_layer_within(layer, id + 1, out_sizes[1], 0, INT32_MAX);
  }
  return out_sizes[0] > 0 && out_sizes[rank - 1] > 0;
}

static fer_edge* lower_deconvolution(fer_layer* layer) {
  convolution self = read_convolution(layer);
  const int rank = self.flavour.rank;
  int64_t extra[2];
  int64_t sizes[2];
  read_sizes(layer, rank, OUTPUT_PADDING, extra);
  /* Automatic padding only says where to cut for the size of the output. */
  const bool is_sized =
      read_sizes(layer, rank, OUTPUT_SIZE, sizes) && self.window.rule != FER_PAD_AS_GIVEN;
  if (!is_sized) {
    self.window.rule = FER_PAD_AS_GIVEN;
  }
  fer_edge* image = checked_image(layer, &self);
  fer_edge* result = build(layer, &self, image, transposed_weights(layer, &self));
  fer_set_integers(&layer->builder, fer_built(result), "output_padding", extra, (size_t)rank);
  if (is_sized) {
    fer_set_integers(&layer->builder, fer_built(result), "output_shape", sizes, (size_t)rank);
  }
  return fer_layer_activate(layer, result);
}

#define CONVOLUTION(name, function, rank, grouped, transposed)                \
  FER_LAYER(name, 1, 3, 1, .lower = (function), .list_weights = list_weights, \
            .usual_rank = (rank) + 1, .detail = &(const flavour){(rank), (grouped), (transposed)})

const fer_op fer_ncnn_convolution_ops[] = {
    CONVOLUTION("Convolution", lower_convolution, 2, false, false),
    CONVOLUTION("Convolution1D", lower_convolution, 1, false, false),
    CONVOLUTION("ConvolutionDepthWise", lower_convolution, 2, true, false),
    CONVOLUTION("ConvolutionDepthWise1D", lower_convolution, 1, true, false),
    CONVOLUTION("Deconvolution", lower_deconvolution, 2, false, true),
    CONVOLUTION("Deconvolution1D", lower_deconvolution, 1, false, true),
    CONVOLUTION("DeconvolutionDepthWise", lower_deconvolution, 2, true, true),
    CONVOLUTION("DeconvolutionDepthWise1D", lower_deconvolution, 1, true, true),
    {0},
};
