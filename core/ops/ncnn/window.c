#include "core/ops/ncnn/window.h"

#include "core/base/checked.h"

enum { HEIGHT_ID_OFFSET = 10, PAD_SAME_LOWER = -234 };

void fer_layer_read_pair(fer_layer* layer, int rank, int id, int64_t fallback, int64_t* out_pair) {
  out_pair[rank - 1] = fer_layer_positive(layer, id, fallback);
  if (rank == 2) {
    out_pair[0] = fer_layer_positive(layer, id + HEIGHT_ID_OFFSET, out_pair[1]);
  }
}

void fer_layer_read_pads(fer_layer* layer, const int ids[4], fer_layer_window* window) {
  const int64_t left = fer_layer_integer(layer, ids[0], 0);
  if (left == FER_NCNN_AUTOMATIC || left == PAD_SAME_LOWER) {
    window->rule = left == PAD_SAME_LOWER ? FER_PAD_SAME_LOWER : FER_PAD_SAME_UPPER;
    return;
  }
  const int width = window->rank - 1;
  window->begin[width] = fer_layer_within(layer, ids[0], 0, 0, INT32_MAX);
  window->end[width] = fer_layer_within(layer, ids[1], left, 0, INT32_MAX);
  if (window->rank == 2) {
    window->begin[0] = fer_layer_within(layer, ids[2], left, 0, INT32_MAX);
    window->end[0] = fer_layer_within(layer, ids[3], window->begin[0], 0, INT32_MAX);
  }
}

static int blob_axis(const fer_layer* layer, const fer_layer_window* window, int axis) {
  return fer_layer_shape(layer, 0)->rank - window->rank + axis;
}

fer_dim fer_layer_window_input(const fer_layer* layer, const fer_layer_window* window, int axis) {
  const int position = blob_axis(layer, window, axis);
  return position < 0 ? 1 : fer_layer_shape(layer, 0)->dims[position];
}

static int64_t span_of(const fer_layer_window* window, int axis) {
  return ((window->kernel[axis] - 1) * window->dilation[axis]) + 1;
}

static bool is_same(fer_padding_rule rule) {
  return rule == FER_PAD_SAME_UPPER || rule == FER_PAD_SAME_LOWER;
}

void fer_layer_settle_pads(const fer_layer* layer, fer_layer_window* window) {
  fer_layer_window settled = *window;
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t stride = window->stride[axis];
    const fer_dim size = stride == 1 ? 1 : fer_layer_window_input(layer, window, axis);
    if (!fer_dim_is_known(size)) {
      return;
    }
    if (is_same(window->rule)) {
      const int64_t total = fer_max(span_of(window, axis) - 1 - ((size - 1) % stride), 0);
      settled.begin[axis] = (total + (window->rule == FER_PAD_SAME_LOWER)) / 2;
      settled.end[axis] = total - settled.begin[axis];
    } else if (window->rule == FER_PAD_TO_ROUND_UP) {
      const int64_t slack = size + window->begin[axis] + window->end[axis] - span_of(window, axis);
      settled.end[axis] += (stride - (slack % stride)) % stride;
    }
  }
  settled.rule = FER_PAD_AS_GIVEN;
  *window = settled;
}

/* What fer_layer_settle_pads() works out, for a size that only a run knows. */
static void compute_pads(fer_layer* layer, const fer_layer_window* window, int axis,
                         fer_edge** begin, fer_edge** end) {
  fer_builder* builder = &layer->builder;
  fer_edge* size = fer_layer_size(layer, 0, blob_axis(layer, window, axis));
  fer_edge* stride = fer_build_list(builder, window->stride[axis]);
  const int64_t span = span_of(window, axis);
  if (window->rule == FER_PAD_TO_ROUND_UP) {
    fer_edge* reach = fer_build_list(builder, span - window->begin[axis] - window->end[axis]);
    fer_edge* tail = fer_build(builder, "Mod", fer_build(builder, "Sub", reach, size), stride);
    *end = fer_build(builder, "Add", *end, tail);
    return;
  }
  fer_edge* last = fer_build(builder, "Sub", size, fer_build_list(builder, 1));
  fer_edge* wanted = fer_build(builder, "Sub", fer_build_list(builder, span - 1),
                               fer_build(builder, "Mod", last, stride));
  fer_edge* total = fer_build(builder, "Max", wanted, fer_build_list(builder, 0));
  fer_edge* half = fer_build(builder, "Div", total, fer_build_list(builder, 2));
  fer_edge* rest = fer_build(builder, "Sub", total, half);
  *begin = window->rule == FER_PAD_SAME_UPPER ? half : rest;
  *end = window->rule == FER_PAD_SAME_UPPER ? rest : half;
}

static bool has_padding(const fer_layer_window* window) {
  return window->rule != FER_PAD_AS_GIVEN || window->begin[0] > 0 || window->begin[1] > 0 ||
         window->end[0] > 0 || window->end[1] > 0;
}

fer_edge* fer_layer_pad_window(fer_layer* layer, fer_edge* image, fer_layer_window* window,
                               float value) {
  fer_layer_settle_pads(layer, window);
  if (!has_padding(window)) {
    return image;
  }
  fer_builder* builder = &layer->builder;
  const int rank = window->rank;
  fer_edge* pads[4] = {0};
  for (int axis = 0; axis < rank; axis++) {
    pads[axis] = fer_build_list(builder, window->begin[axis]);
    pads[rank + axis] = fer_build_list(builder, window->end[axis]);
    if (window->rule != FER_PAD_AS_GIVEN) {
      compute_pads(layer, window, axis, &pads[axis], &pads[rank + axis]);
    }
    window->begin[axis] = 0;
    window->end[axis] = 0;
  }
  window->rule = FER_PAD_AS_GIVEN;
  fer_edge* axes = fer_build_integers(builder, (int64_t[]){2, 3}, (size_t)rank);
  return fer_build(builder, "Pad", image, fer_layer_join(layer, pads, 2 * rank, 0),
                   fer_layer_scalar(layer, value), axes);
}

fer_edge* fer_layer_set_window(fer_layer* layer, fer_edge* edge, const fer_layer_window* window) {
  fer_builder* builder = &layer->builder;
  fer_node* node = fer_built(edge);
  const size_t rank = (size_t)window->rank;
  fer_set_integers(builder, node, "strides", window->stride, rank);
  if (is_same(window->rule)) {
    fer_set_string(builder, node, "auto_pad",
                   window->rule == FER_PAD_SAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
    return edge;
  }
  int64_t pads[4];
  for (size_t axis = 0; axis < rank; axis++) {
    pads[axis] = window->begin[axis];
    pads[rank + axis] = window->end[axis];
  }
  fer_set_integers(builder, node, "pads", pads, 2 * rank);
  if (window->rule == FER_PAD_TO_ROUND_UP) {
    fer_set_integer(builder, node, "ceil_mode", 1);
  }
  return edge;
}
