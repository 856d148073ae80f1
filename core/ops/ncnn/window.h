/* The sliding window of a convolution or a pooling layer. */
#ifndef FERRULE_CORE_OPS_NCNN_WINDOW_H_
#define FERRULE_CORE_OPS_NCNN_WINDOW_H_

#include "core/ops/ncnn/layer.h"

typedef enum fer_padding_rule {
  FER_PAD_AS_GIVEN,
  FER_PAD_TO_ROUND_UP, /* as given, and then at the end until the last window is whole */
  FER_PAD_SAME_UPPER,
  FER_PAD_SAME_LOWER,
} fer_padding_rule;

/* The axes are the height and the width, or the width alone. */
typedef struct fer_layer_window {
  int rank;
  fer_padding_rule rule;
  int64_t kernel[2];
  int64_t stride[2];
  int64_t dilation[2];
  int64_t begin[2];
  int64_t end[2];
} fer_layer_window;

/* Reads a positive setting that has the parameter `id` for the width, and `id + 10` for the height.
 */
void fer_layer_read_pair(fer_layer* layer, int rank, int id, int64_t fallback, int64_t* out_pair);

/* Reads the pads from the parameters for the left, the right, the top and the bottom. */
void fer_layer_read_pads(fer_layer* layer, const int ids[4], fer_layer_window* window);

/* The size of a spatial axis of the layer's first input. */
fer_dim fer_layer_window_input(const fer_layer* layer, const fer_layer_window* window, int axis);

/* Turns the rule into given pads, if the sizes that it depends on are known. */
void fer_layer_settle_pads(const fer_layer* layer, fer_layer_window* window);

/* Pads an image as the window says, which then has no padding left. */
fer_edge* fer_layer_pad_window(fer_layer* layer, fer_edge* image, fer_layer_window* window,
                               float value);

/* Gives the producer of `edge` the window's strides and padding, and returns `edge`. */
fer_edge* fer_layer_set_window(fer_layer* layer, fer_edge* edge, const fer_layer_window* window);

#endif
