#include "core/ops/picture.h"

#include <inttypes.h>
#include <math.h>

#include "core/ops/families.h"
#include "core/ops/rules.h"

static bool is_side(int64_t size) { return size >= 1 && size <= FER_LARGEST_PICTURE_SIDE; }

fer_status fer_picture_check_settings(fer_status status, int64_t height, int64_t width,
                                      const float* mean, const float* scale, size_t channels) {
  if (!is_side(height) || !is_side(width)) {
    return fer_fail(status, "height and width must be from 1 to %d, got %" PRId64 " and %" PRId64,
                    FER_LARGEST_PICTURE_SIDE, height, width);
  }
  for (size_t channel = 0; channel < channels; channel++) {
    if (!isfinite(mean[channel]) || !isnormal(scale[channel])) {
      return fer_fail(status, "mean and scale must be finite, and scale not zero; got %g and %g",
                      (double)mean[channel], (double)scale[channel]);
    }
  }
  return FER_OK;
}

static fer_status check_attributes(const fer_inference* inference, fer_dim* out_channels) {
  const fer_node* node = inference->node;
  const fer_floats mean = fer_node_floats(node, "mean");
  const fer_floats scale = fer_node_floats(node, "scale");
  if ((mean.count != 1 && mean.count != FER_COLOUR_COUNT) || scale.count != mean.count) {
    return fer_reject(inference, "mean and scale must both have 1 or 3 items, got %zu and %zu",
                      mean.count, scale.count);
  }
  *out_channels = (fer_dim)mean.count;
  if (fer_picture_check_settings(FER_INVALID_MODEL, fer_node_integer(node, "height", 0),
                                 fer_node_integer(node, "width", 0), mean.items, scale.items,
                                 mean.count) != FER_OK) {
    return fer_fail_within(FER_INVALID_MODEL, "%s", fer_node_text(node).chars);
  }
  return FER_OK;
}

static bool has_channels_last(const fer_node* node) {
  return fer_node_integer(node, "channels_last", 0) != 0;
}

static fer_shape tensor_shape(const fer_node* node, fer_dim channels, fer_dim height,
                              fer_dim width) {
  return has_channels_last(node) ? FER_SHAPE(1, height, width, channels)
                                 : FER_SHAPE(1, channels, height, width);
}

static bool gives_picture(const fer_node* node) {
  return fer_node_is(node, "ferrule.TensorToPicture");
}

static int height_axis_of_input(const fer_node* node) {
  if (!gives_picture(node)) {
    return 0;
  }
  return has_channels_last(node) ? 1 : 2;
}

static fer_status conversion_shape(const fer_inference* inference) {
  const fer_node* node = inference->node;
  const fer_dim any = FER_DIM_UNKNOWN;
  fer_dim channels = 0;
  FER_TRY(check_attributes(inference, &channels));
  const fer_shape expected = gives_picture(node) ? tensor_shape(node, channels, any, any)
                                                 : FER_SHAPE(any, any, FER_PIXEL_BYTES);
  FER_TRY(fer_require_shape(inference, 0, "the input", &expected));
  const fer_shape* input = fer_input_shape(inference, 0);
  for (int axis = height_axis_of_input(node); axis < height_axis_of_input(node) + 2; axis++) {
    if (fer_dim_is_known(input->dims[axis]) && !is_side(input->dims[axis])) {
      return fer_reject(inference, "the input's height and width must be from 1 to %d, got %s",
                        FER_LARGEST_PICTURE_SIDE, fer_shape_text(input).chars);
    }
  }
  const fer_dim height = fer_node_integer(node, "height", 0);
  const fer_dim width = fer_node_integer(node, "width", 0);
  const fer_shape output = gives_picture(node) ? FER_SHAPE(height, width, FER_PIXEL_BYTES)
                                               : tensor_shape(node, channels, height, width);
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static void pair_colours(fer_picture_conversion* conversion, bool reversed) {
  static const float luma[FER_COLOUR_COUNT] = {0.299F, 0.587F, 0.114F}; /* ITU-R BT.601 */
  const bool is_grey = conversion->channels == 1;
  for (uint32_t byte = 0; byte < FER_COLOUR_COUNT; byte++) {
    const uint32_t colour = reversed ? FER_COLOUR_COUNT - 1 - byte : byte;
    const uint32_t channel = is_grey ? 0 : colour;
    conversion->channel_of_byte[byte] = channel;
    conversion->byte_weights[(channel * FER_COLOUR_COUNT) + byte] = is_grey ? luma[colour] : 1;
  }
}

fer_picture_conversion fer_picture_conversion_of(const fer_node* node, const fer_shape* input) {
  const fer_dim* sides = input->dims + height_axis_of_input(node);
  const fer_floats mean = fer_node_floats(node, "mean");
  fer_picture_conversion conversion = {
      .source_size = {(uint32_t)sides[0], (uint32_t)sides[1]},
      .target_size = {(uint32_t)fer_node_integer(node, "height", 0),
                      (uint32_t)fer_node_integer(node, "width", 0)},
      .channels = (uint32_t)mean.count};
  const uint32_t* size = gives_picture(node) ? conversion.source_size : conversion.target_size;
  conversion.channel_step = has_channels_last(node) ? 1 : size[0] * size[1];
  conversion.pixel_step = has_channels_last(node) ? conversion.channels : 1;
  for (size_t channel = 0; channel < mean.count; channel++) {
    conversion.mean[channel] = mean.items[channel];
    conversion.scale[channel] = fer_node_floats(node, "scale").items[channel];
  }
  pair_colours(&conversion, fer_node_integer(node, "reversed", 0) != 0);
  return conversion;
}

#define ATTRIBUTES \
  "height:int! width:int! mean:floats! scale:floats! channels_last:int reversed:int"

const fer_op fer_picture_ops[] = {
    {.type = "ferrule.PictureToTensor",
     .inputs = "uint8",
     .outputs = "float32",
     .attributes = ATTRIBUTES,
     .shape = conversion_shape},
    {.type = "ferrule.TensorToPicture",
     .inputs = "float32",
     .outputs = "uint8",
     .attributes = ATTRIBUTES,
     .shape = conversion_shape},
    {0},
};
