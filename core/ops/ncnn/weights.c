/* A layer's weights as float32, and the rounding of int8 layers. */
#include <float.h>

#include "core/ops/ncnn/layer.h"

enum { INT8_LIMIT = 127 };

static void list(fer_layer* layer, bool tagged, const fer_shape* shape) {
  int64_t count = 0;
  if (!fer_shape_checked_count(shape, &count) || count == 0 || count > INT32_MAX) {
    fer_layer_reject(layer, "weights of the shape %s are not possible; expected 1 to 2^31 values",
                     fer_shape_text(shape).chars);
  }
  layer->weights[layer->weight_count++] = (fer_weight_layout){tagged, *shape};
}

void fer_layer_list_tagged(fer_layer* layer, fer_shape shape) { list(layer, true, &shape); }

void fer_layer_list_plain(fer_layer* layer, int64_t count) {
  list(layer, false, &FER_SHAPE(count));
}

static fer_edge* stored_weight(const fer_layer* layer, int position) {
  return fer_node_input(layer->node, layer->input_count + position);
}

fer_edge* fer_layer_weight(fer_layer* layer, int position) {
  fer_edge* weight = stored_weight(layer, position);
  if (fer_edge_dtype(weight) == FER_INT8) {
    return fer_layer_reject(layer,
                            "the .bin holds int8 weights for it, but it has no int8 scales; "
                            "use the .param that was written with this .bin");
  }
  return fer_edge_dtype(weight) == FER_FLOAT32
             ? weight
             : fer_build_cast(&layer->builder, weight, FER_FLOAT32);
}

/* ncnn rounds halves away from zero. A nudge of one unit in the last place has Round do so. */
static fer_edge* quantise(fer_layer* layer, fer_edge* values, fer_edge* scales) {
  fer_builder* builder = &layer->builder;
  fer_edge* scaled = fer_build(builder, "Mul", values, scales);
  fer_edge* nudged = fer_build(builder, "Mul", scaled, fer_layer_scalar(layer, 1 + FLT_EPSILON));
  return fer_build(builder, "Clip", fer_build(builder, "Round", nudged),
                   fer_layer_scalar(layer, -INT8_LIMIT), fer_layer_scalar(layer, INT8_LIMIT));
}

/* A scale of 0 stands for a channel of zeros. */
static fer_edge* steps_of(fer_layer* layer, fer_edge* scales) {
  fer_builder* builder = &layer->builder;
  fer_edge* zero = fer_layer_scalar(layer, 0);
  return fer_build(builder, "Where", fer_build(builder, "Equal", scales, zero), zero,
                   fer_build(builder, "Reciprocal", scales));
}

fer_edge* fer_layer_quantised_weight(fer_layer* layer, int position, fer_edge* scales) {
  fer_builder* builder = &layer->builder;
  fer_edge* integers = stored_weight(layer, position);
  const fer_shape* shape = fer_edge_shape(integers);
  scales = fer_build(builder, "Expand", scales, fer_build_list(builder, shape->dims[0]));
  if (fer_edge_dtype(integers) != FER_INT8) {
    fer_edge* by_row = fer_layer_add_axes(layer, scales, 1, shape->rank - 1);
    fer_edge* rounded = quantise(layer, fer_layer_weight(layer, position), by_row);
    integers = fer_build_cast(builder, rounded, FER_INT8);
  }
  fer_edge* weight = fer_build(builder, "DequantizeLinear", integers, steps_of(layer, scales));
  return fer_with_integer(builder, weight, "axis", 0);
}

fer_edge* fer_layer_round_to_int8(fer_layer* layer, fer_edge* values, fer_edge* scale) {
  return fer_build(&layer->builder, "Mul", quantise(layer, values, scale), steps_of(layer, scale));
}
