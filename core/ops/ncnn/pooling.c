/* Pooling and Reduction. */
#include <float.h>

#include "core/ops/ncnn/window.h"

enum {
  AVERAGES = 0,
  KERNEL = 1,
  STRIDE = 2,
  GLOBAL = 4,
  PAD_MODE = 5,
  COUNTS_PADDING = 6,
  ADAPTIVE = 7,
  OUTPUT_WIDTH = 8,
  OUTPUT_HEIGHT = 18,
};

static fer_edge* reduce_axis(fer_layer* layer, const char* type, fer_edge* edge, int64_t axis) {
  fer_builder* builder = &layer->builder;
  fer_edge* reduced = fer_build(builder, type, edge, fer_build_list(builder, axis));
  return fer_with_integer(builder, reduced, "keepdims", 0);
}

/* Each of `count` cells gathers as many positions as the widest, and repeats its last one. */
static fer_edge* pool_adaptively(fer_layer* layer, fer_edge* image, int axis, int64_t count,
                                 bool averages) {
  fer_builder* builder = &layer->builder;
  fer_edge* size = fer_compose_size(builder, image, axis);
  fer_edge* cells = fer_build_list(builder, count);
  fer_edge* one = fer_build_list(builder, 1);
  fer_edge* cell = fer_layer_reshape(layer, fer_compose_positions(builder, cells), -1, 1);
  fer_edge* start = fer_build(builder, "Mul", cell, size);
  fer_edge* stop = fer_build(builder, "Sub", fer_build(builder, "Add", start, size), one);
  fer_edge* first = fer_build(builder, "Div", start, cells);
  fer_edge* last = fer_build(builder, "Div", stop, cells);
  fer_edge* widest =
      fer_build(builder, "Add", fer_build(builder, "Div", size, cells), fer_build_list(builder, 2));
  fer_edge* positions = fer_build(builder, "Add", first, fer_compose_positions(builder, widest));
  fer_edge* gathered =
      fer_build(builder, "Gather", image, fer_build(builder, "Min", positions, last));
  fer_with_integer(builder, gathered, "axis", axis);
  if (!averages) {
    return reduce_axis(layer, "ReduceMax", gathered, axis + 1);
  }
  fer_edge* inside = fer_build(builder, "LessOrEqual", positions, last);
  fer_edge* members = fer_build(builder, "Add", fer_build(builder, "Sub", last, first), one);
  fer_edge* shares = fer_build(builder, "Div", fer_build_cast(builder, inside, FER_FLOAT32),
                               fer_build_cast(builder, members, FER_FLOAT32));
  shares = fer_layer_add_axes(layer, shares, 2, 3 - axis);
  return reduce_axis(layer, "ReduceSum", fer_build(builder, "Mul", gathered, shares), axis + 1);
}

static fer_edge* lower_adaptive(fer_layer* layer, fer_edge* image, bool averages) {
  const int64_t width = fer_layer_integer(layer, OUTPUT_WIDTH, 0);
  const int64_t height = fer_layer_integer(layer, OUTPUT_HEIGHT, width);
  if (width == 1 && height == 1) {
    return fer_build(&layer->builder, averages ? "GlobalAveragePool" : "GlobalMaxPool", image);
  }
  if (height != FER_NCNN_AUTOMATIC) {
    image =
        pool_adaptively(layer, image, 2, fer_layer_positive(layer, OUTPUT_HEIGHT, width), averages);
  }
  if (width != FER_NCNN_AUTOMATIC) {
    image = pool_adaptively(layer, image, 3, fer_layer_positive(layer, OUTPUT_WIDTH, 0), averages);
  }
  return image;
}

static fer_layer_window read_window(fer_layer* layer) {
  static const fer_padding_rule rules[] = {FER_PAD_TO_ROUND_UP, FER_PAD_AS_GIVEN,
                                           FER_PAD_SAME_UPPER, FER_PAD_SAME_LOWER};
  fer_layer_window window = {.rank = 2, .dilation = {1, 1}};
  fer_layer_read_pair(layer, 2, KERNEL, 0, window.kernel);
  fer_layer_read_pair(layer, 2, STRIDE, 1, window.stride);
  fer_layer_read_pads(layer, (const int[]){3, 14, 13, 15}, &window);
  window.rule = rules[fer_layer_within(layer, PAD_MODE, 0, 0, 3)];
  return window;
}

/* ncnn keeps a window that lies in the padding alone, and ONNX does not. */
static bool may_miss_input(const fer_layer_window* window) {
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t tail = window->rule == FER_PAD_TO_ROUND_UP ? window->stride[axis] - 1 : 0;
    if (window->begin[axis] >= window->kernel[axis] ||
        window->end[axis] + tail >= window->kernel[axis] ||
        (window->rule >= FER_PAD_SAME_UPPER && window->stride[axis] > window->kernel[axis])) {
      return true;
    }
  }
  return false;
}

static fer_edge* pool(fer_layer* layer, const char* type, fer_edge* image,
                      const fer_layer_window* window) {
  fer_edge* result = fer_build(&layer->builder, type, image);
  fer_set_integers(&layer->builder, fer_built(result), "kernel_shape", window->kernel, 2);
  return fer_layer_set_window(layer, result, window);
}

static fer_edge* pad_and_pool(fer_layer* layer, const char* type, fer_edge* image,
                              fer_layer_window window, float value) {
  fer_edge* padded = fer_layer_pad_window(layer, image, &window, value);
  return pool(layer, type, padded, &window);
}

static fer_edge* lower_sliding(fer_layer* layer, fer_edge* image, bool averages) {
  fer_builder* builder = &layer->builder;
  fer_layer_window window = read_window(layer);
  /* ncnn counts automatic padding whatever the layer says. */
  if (averages && (fer_layer_flag(layer, COUNTS_PADDING) || window.rule >= FER_PAD_SAME_UPPER)) {
    return pad_and_pool(layer, "AveragePool", image, window, 0);
  }
  fer_layer_settle_pads(layer, &window);
  if (!may_miss_input(&window)) {
    return pool(layer, averages ? "AveragePool" : "MaxPool", image, &window);
  }
  if (!averages) {
    return pad_and_pool(layer, "MaxPool", image, window, -FLT_MAX);
  }
  fer_edge* ones =
      fer_build(builder, "Expand", fer_layer_scalar(layer, 1), fer_build(builder, "Shape", image));
  return fer_build(builder, "Div", pad_and_pool(layer, "AveragePool", image, window, 0),
                   pad_and_pool(layer, "AveragePool", ones, window, 0));
}

static fer_edge* lower_pooling(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const bool averages = fer_layer_within(layer, AVERAGES, 0, 0, 1) != 0;
  fer_edge* image = fer_layer_image(layer, 2);
  if (fer_layer_flag(layer, GLOBAL)) {
    fer_edge* pooled = fer_build(builder, averages ? "GlobalAveragePool" : "GlobalMaxPool", image);
    return fer_build(builder, "Flatten", pooled);
  }
  return fer_layer_flag(layer, ADAPTIVE) ? lower_adaptive(layer, image, averages)
                                         : lower_sliding(layer, image, averages);
}

/* Gives the axes with the batch counted in, and returns their number. */
static int reduced_axes(fer_layer* layer, int64_t* out_axes) {
  enum { ALL = 1, AXES = 3, IS_CURRENT = 5 };
  const int rank = fer_layer_shape(layer, 0)->rank;
  const fer_integers listed = fer_layer_integers(layer, AXES);
  if (listed.count > 0 && !fer_layer_flag(layer, IS_CURRENT)) {
    fer_layer_reject(layer,
                     "it has axes but no `5=1`, so it is from a converter that counted them "
                     "differently; convert the model again");
  }
  const bool all = fer_layer_integer(layer, ALL, 1) != 0 || rank == 1;
  bool chosen[FER_NCNN_MAX_RANK] = {false};
  for (size_t index = 0; !all && index < listed.count; index++) {
    chosen[fer_layer_axis(layer, listed.items[index], rank)] = true;
  }
  int count = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (all || chosen[axis]) {
      out_axes[count++] = axis + 1;
    }
  }
  if (count == 0) {
    fer_layer_reject(layer, "it reduces no axis; list some in parameter 3, or set `1=1`");
  }
  return count;
}

static fer_edge* lower_reduction(fer_layer* layer) {
  enum { OPERATION = 0, FACTOR = 2, KEEPS_AXES = 4 };
  static const char* const types[] = {
      "ReduceSum",  "ReduceL1", "ReduceSumSquare", "ReduceMean",   "ReduceMax",       "ReduceMin",
      "ReduceProd", "ReduceL1", "ReduceL2",        "ReduceLogSum", "ReduceLogSumExp",
  };
  fer_builder* builder = &layer->builder;
  const char* type = types[fer_layer_within(layer, OPERATION, 0, 0, FER_COUNT_OF(types) - 1)];
  int64_t axes[FER_NCNN_MAX_RANK];
  const int count = reduced_axes(layer, axes);
  const bool keeps = fer_layer_flag(layer, KEEPS_AXES);
  fer_edge* result = fer_build(builder, type, fer_layer_input(layer, 0),
                               fer_build_integers(builder, axes, (size_t)count));
  fer_with_integer(builder, result, "keepdims", keeps);
  if (!keeps && count == fer_layer_shape(layer, 0)->rank) {
    result = fer_layer_add_axes(layer, result, 1, 1);
  }
  const float factor = fer_layer_real(layer, FACTOR, 1);
  return factor == 1 ? result : fer_build(builder, "Mul", result, fer_layer_scalar(layer, factor));
}

const fer_op fer_ncnn_pooling_ops[] = {
    FER_UNARY_LAYER("Pooling", .lower = lower_pooling, .usual_rank = 3),
    FER_UNARY_LAYER("Reduction", .lower = lower_reduction),
    {0},
};
