/* Interp. It resizes an image's height and width, a matrix's width, and spreads each value of a
 * vector over a channel. */
#include "core/ops/ncnn/layer.h"

enum {
  METHOD = 0,
  SCALES = 1, /* of the height, and then of the width */
  SIZES = 3,  /* likewise */
  FOLLOWS_BLOB = 5,
  ALIGNS_CORNERS = 6,
  EXPRESSION = 9,
};

enum { NEAREST = 1, LINEAR, CUBIC };
enum { HEIGHT, WIDTH };

/* Gives the new height and width, unless only scales say what they are. */
static bool given_sizes(fer_layer* layer, fer_edge** out_sizes) {
  const char* expression = fer_layer_text(layer, EXPRESSION);
  if (expression != NULL) {
    fer_edge* listed[FER_NCNN_MAX_RANK] = {0};
    const int count = fer_layer_evaluate(layer, expression, listed);
    if (count > 2) {
      fer_layer_reject(layer, "its expression must give a width, and may give a height");
    }
    out_sizes[WIDTH] = listed[0];
    out_sizes[HEIGHT] = count > 1 ? listed[1] : fer_layer_size_named(layer, 0, 'h');
    return true;
  }
  const bool follows = fer_layer_flag(layer, FOLLOWS_BLOB);
  if (follows && layer->input_count < 2) {
    fer_layer_reject(layer, "`5=1` takes the size from a second blob, which it lacks");
    return true;
  }
  const bool listed = fer_layer_flag(layer, SIZES + HEIGHT) && fer_layer_flag(layer, SIZES + WIDTH);
  for (int side = HEIGHT; side <= WIDTH && (follows || listed); side++) {
    out_sizes[side] =
        follows ? fer_layer_size_named(layer, 1, "hw"[side])
                : fer_build_list(&layer->builder, fer_layer_positive(layer, SIZES + side, 0));
  }
  return follows || listed;
}

static fer_edge* scaled_size(fer_layer* layer, int side, float scale) {
  fer_builder* builder = &layer->builder;
  fer_edge* size = fer_layer_shape(layer, 0)->rank == 1
                       ? fer_build_list(builder, 1)
                       : fer_layer_size_named(layer, 0, "hw"[side]);
  fer_edge* real = fer_build_cast(builder, size, FER_FLOAT32);
  return fer_build_cast(builder, fer_build(builder, "Mul", real, fer_layer_scalar(layer, scale)),
                        FER_INT64);
}

static void set_method(fer_layer* layer, fer_node* resize, int64_t method) {
  static const char* const modes[] = {
      [NEAREST] = "nearest", [LINEAR] = "linear", [CUBIC] = "cubic"};
  fer_builder* builder = &layer->builder;
  const char* mapping = fer_layer_flag(layer, ALIGNS_CORNERS) ? "align_corners" : "half_pixel";
  fer_set_string(builder, resize, "mode", modes[method]);
  fer_set_string(builder, resize, "coordinate_transformation_mode",
                 method == NEAREST ? "asymmetric" : mapping);
  fer_set_string(builder, resize, "nearest_mode", "floor");
  fer_set_integers(builder, resize, "axes", (int64_t[]){2, 3}, 2);
}

static fer_edge* lower_interp(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const int rank = fer_layer_shape(layer, 0)->rank;
  const int64_t method = fer_layer_within(layer, METHOD, 0, rank == 1 ? 0 : NEAREST, CUBIC);
  const float scales[] = {rank == 2 ? 1 : fer_layer_real(layer, SCALES + HEIGHT, 1),
                          fer_layer_real(layer, SCALES + WIDTH, 1)};
  fer_edge* sizes[2] = {0};
  const bool is_sized = given_sizes(layer, sizes);
  /* Corners are aligned by the rounded sizes. */
  const bool by_scale =
      !is_sized && rank > 1 && (method == NEAREST || !fer_layer_flag(layer, ALIGNS_CORNERS));
  for (int side = HEIGHT; side <= WIDTH && !is_sized && !by_scale; side++) {
    sizes[side] = scaled_size(layer, side, scales[side]);
  }
  if (rank == 1) {
    return fer_build(builder, "Expand", fer_layer_add_axes(layer, fer_layer_input(layer, 0), 2, 2),
                     fer_layer_join(layer, sizes, 2, 0));
  }
  if (rank == 2) {
    sizes[HEIGHT] = fer_layer_size(layer, 0, 0);
  }
  fer_edge* image = fer_layer_image(layer, 2);
  fer_edge* result =
      by_scale
          ? fer_build(builder, "Resize", image, NULL, fer_layer_floats(layer, scales, 2))
          : fer_build(builder, "Resize", image, NULL, NULL, fer_layer_join(layer, sizes, 2, 0));
  set_method(layer, fer_built(result), method);
  return rank == 2 ? fer_build(builder, "Squeeze", result, fer_build_list(builder, 1)) : result;
}

const fer_op fer_ncnn_resize_ops[] = {
    FER_LAYER("Interp", 1, FER_MAX_ARITY, 1, .lower = lower_interp, .keeps_rank = true),
    {0},
};
