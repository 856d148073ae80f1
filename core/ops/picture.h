/* Between a picture, which is uint8[height, width, 4], and a model's tensor of one or three
 * channels with a batch of one. Both operators resize bilinearly, with half-pixel centres.
 *
 *   ferrule.PictureToTensor   tensor = (byte - mean) * scale
 *   ferrule.TensorToPicture   byte = tensor / scale + mean, clamped and rounded; alpha is 255
 *
 * `height` and `width` are the output's. `mean` and `scale` have an item for each of the tensor's
 * channels. With `reversed`, its channels run against the picture's bytes; for grey, blue is first.
 */
#ifndef FERRULE_CORE_OPS_PICTURE_H_
#define FERRULE_CORE_OPS_PICTURE_H_

#include "core/ops/op.h"

/* Positions are then exact in 32-bit integers. */
enum { FER_LARGEST_PICTURE_SIDE = 32767, FER_COLOUR_COUNT = 3, FER_PIXEL_BYTES = 4 };

typedef struct fer_picture_conversion {
  uint32_t source_size[2]; /* height and width */
  uint32_t target_size[2];
  uint32_t channels;
  uint32_t channel_step; /* in the tensor, in elements */
  uint32_t pixel_step;
  uint32_t channel_of_byte[FER_COLOUR_COUNT];
  float byte_weights[FER_COLOUR_COUNT * FER_COLOUR_COUNT]; /* a row for each channel */
  float mean[FER_COLOUR_COUNT];
  float scale[FER_COLOUR_COUNT];
} fer_picture_conversion;

/* For a node of either operator, and an input shape that its rule has passed. */
fer_picture_conversion fer_picture_conversion_of(const fer_node* node, const fer_shape* input);

/* Checks an output size and the factors for `channels` channels. Fails with `status`. */
FER_MUST_CHECK fer_status fer_picture_check_settings(fer_status status, int64_t height,
                                                     int64_t width, const float* mean,
                                                     const float* scale, size_t channels);

#endif
