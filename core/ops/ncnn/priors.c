/* PriorBox: the corners of the same few boxes around each position of a feature map. */
#include <math.h>

#include "core/ops/ncnn/layer.h"

enum {
  LEAST_SIZES = 0,
  GREATEST_SIZES = 1,
  RATIOS = 2,
  VARIANCES = 3,
  FLIPS = 7,
  CLIPS = 8,
  IMAGE_SIZE = 9, /* the width, and then the height */
  STEP = 11,      /* likewise */
  OFFSET = 13,
  ROUNDS_STEP_UP = 14,
  CENTRES_ON_PIXELS = 15,
};

enum { X, Y, CORNER_VALUES = 4, MOST_BOXES = 4096 };

/* The corners of boxes around the origin. */
typedef struct box_list {
  float* corners;
  int64_t count;
} box_list;

static box_list make_room(fer_layer* layer, size_t most) {
  if (most > MOST_BOXES || fer_layer_reals(layer, LEAST_SIZES).count == 0) {
    fer_layer_reject(layer, "its sizes and ratios must make 1 to %d boxes", MOST_BOXES);
  }
  return (box_list){fer_layer_allocate(layer, most * CORNER_VALUES, sizeof(float)), 0};
}

static void add_box(box_list* boxes, float width, float height) {
  float* corners = boxes->corners + (CORNER_VALUES * boxes->count++);
  corners[0] = -width / 2;
  corners[1] = -height / 2;
  corners[2] = width / 2;
  corners[3] = height / 2;
}

static fer_edge* as_constant(fer_layer* layer, const box_list* boxes) {
  return fer_build_constant(&layer->builder, FER_FLOAT32, &FER_SHAPE(boxes->count, CORNER_VALUES),
                            boxes->corners);
}

static fer_edge* caffe_boxes(fer_layer* layer) {
  const fer_floats least = fer_layer_reals(layer, LEAST_SIZES);
  const fer_floats greatest = fer_layer_reals(layer, GREATEST_SIZES);
  const fer_floats ratios = fer_layer_reals(layer, RATIOS);
  const bool flips = fer_layer_integer(layer, FLIPS, 1) != 0;
  if (greatest.count > 0 && greatest.count != least.count) {
    return fer_layer_reject(layer, "has %zu least sizes, but %zu greatest ones", least.count,
                            greatest.count);
  }
  box_list boxes = make_room(layer, least.count * 2 * (1 + ratios.count));
  for (size_t index = 0; boxes.corners != NULL && index < least.count; index++) {
    const float size = least.items[index];
    add_box(&boxes, size, size);
    if (greatest.count > 0) {
      add_box(&boxes, sqrtf(size * greatest.items[index]), sqrtf(size * greatest.items[index]));
    }
    for (size_t ratio = 0; ratio < ratios.count; ratio++) {
      const float root = sqrtf(ratios.items[ratio]);
      add_box(&boxes, size * root, size / root);
      if (flips) {
        add_box(&boxes, size / root, size * root);
      }
    }
  }
  return as_constant(layer, &boxes);
}

static fer_edge* mxnet_boxes(fer_layer* layer) {
  const fer_floats sizes = fer_layer_reals(layer, LEAST_SIZES);
  const fer_floats ratios = fer_layer_reals(layer, RATIOS);
  box_list boxes = make_room(layer, sizes.count + ratios.count);
  for (size_t index = 0; boxes.corners != NULL && index < sizes.count; index++) {
    add_box(&boxes, sizes.items[index], sizes.items[index]);
  }
  for (size_t index = 1; boxes.count > 0 && index < ratios.count; index++) {
    const float root = sqrtf(ratios.items[index]);
    add_box(&boxes, sizes.items[0] * root, sizes.items[0] / root);
  }
  return as_constant(layer, &boxes);
}

static fer_edge* real_size(fer_layer* layer, int blob, int side) {
  return fer_build_cast(&layer->builder, fer_layer_size_named(layer, blob, "wh"[side]),
                        FER_FLOAT32);
}

static fer_edge* for_corners(fer_layer* layer, fer_edge* x, fer_edge* y) {
  return fer_compose_join(&layer->builder, 0, x, y, x, y);
}

/* The centres along one side, as [positions, 4] with zeros for the other side. */
static fer_edge* centres(fer_layer* layer, int side, fer_edge* extent, bool is_caffe) {
  fer_builder* builder = &layer->builder;
  const float given = fer_layer_real(layer, STEP + side, FER_NCNN_AUTOMATIC);
  fer_edge* step = fer_layer_scalar(layer, given);
  if (given == FER_NCNN_AUTOMATIC) {
    step = fer_build(builder, "Div", extent, real_size(layer, 0, side));
    step =
        is_caffe && fer_layer_flag(layer, ROUNDS_STEP_UP) ? fer_build(builder, "Ceil", step) : step;
  }
  const float offset = fer_layer_real(layer, OFFSET, 0);
  const float shift = is_caffe && fer_layer_flag(layer, CENTRES_ON_PIXELS) ? offset : 0;
  fer_edge* indices = fer_compose_positions(builder, fer_layer_size_named(layer, 0, "wh"[side]));
  fer_edge* positions = fer_build(builder, "Add", fer_build_cast(builder, indices, FER_FLOAT32),
                                  fer_layer_scalar(layer, offset));
  positions = fer_build(builder, "Sub", fer_build(builder, "Mul", positions, step),
                        fer_layer_scalar(layer, shift));
  static const float masks[2][CORNER_VALUES] = {{1, 0, 1, 0}, {0, 1, 0, 1}};
  return fer_build(builder, "Mul", fer_layer_reshape(layer, positions, -1, 1),
                   fer_layer_floats(layer, masks[side], CORNER_VALUES));
}

/* As [height, width, boxes, 4]. */
static fer_edge* place(fer_layer* layer, fer_edge* boxes, fer_edge* const* extents, bool is_caffe) {
  fer_builder* builder = &layer->builder;
  fer_edge* columns = fer_layer_add_axes(layer, centres(layer, X, extents[X], is_caffe), 1, 1);
  fer_edge* rows = fer_layer_add_axes(layer, centres(layer, Y, extents[Y], is_caffe), 1, 2);
  fer_edge* corners = fer_build(builder, "Add", fer_build(builder, "Add", rows, columns), boxes);
  corners = fer_build(builder, "Div", corners, for_corners(layer, extents[X], extents[Y]));
  if (!fer_layer_flag(layer, CLIPS)) {
    return corners;
  }
  return fer_build(builder, "Clip", corners, fer_layer_scalar(layer, 0),
                   fer_layer_scalar(layer, 1));
}

static fer_edge* lower_mxnet_style(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  fer_edge* one = fer_layer_floats(layer, &(float){1}, 1);
  fer_edge* aspect = fer_build(builder, "Div", real_size(layer, 0, Y), real_size(layer, 0, X));
  fer_edge* boxes = fer_build(builder, "Mul", mxnet_boxes(layer), for_corners(layer, aspect, one));
  return fer_layer_reshape(layer, place(layer, boxes, (fer_edge*[]){one, one}, false), 1, -1);
}

static fer_edge* image_extent(fer_layer* layer, int side) {
  if (fer_layer_integer(layer, IMAGE_SIZE + side, 0) != FER_NCNN_AUTOMATIC) {
    return fer_layer_floats(layer, &(float){(float)fer_layer_positive(layer, IMAGE_SIZE + side, 0)},
                            1);
  }
  return layer->input_count > 1 ? real_size(layer, 1, side)
                                : fer_layer_reject(layer, "needs the image as a second blob");
}

/* In Caffe's style, the first row has the boxes and the second their variances. */
static fer_edge* lower_prior_box(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  if (layer->input_count == 1 && fer_layer_reals(layer, GREATEST_SIZES).count == 0 &&
      fer_layer_integer(layer, IMAGE_SIZE + X, 0) == FER_NCNN_AUTOMATIC &&
      fer_layer_integer(layer, IMAGE_SIZE + Y, 0) == FER_NCNN_AUTOMATIC) {
    return lower_mxnet_style(layer);
  }
  fer_edge* extents[] = {image_extent(layer, X), image_extent(layer, Y)};
  fer_edge* corners = place(layer, caffe_boxes(layer), extents, true);
  float variances[CORNER_VALUES];
  for (int index = 0; index < CORNER_VALUES; index++) {
    variances[index] = fer_layer_real(layer, VARIANCES + index, index < 2 ? 0.1f : 0.2f);
  }
  fer_edge* spread = fer_build(builder, "Expand", fer_layer_floats(layer, variances, CORNER_VALUES),
                               fer_build(builder, "Shape", corners));
  return fer_layer_reshape(layer, fer_compose_join(builder, 0, corners, spread), 1, 2, -1);
}

const fer_op fer_ncnn_prior_ops[] = {
    FER_LAYER("PriorBox", 1, 2, 1, .lower = lower_prior_box, .usual_rank = 3),
    {0},
};
