/* The last layers of SSD and YOLO. Each gives a row for each object, the surest first: its label,
 * its score, and its left, top, right and bottom. */
#include <inttypes.h>
#include <math.h>

#include "core/ops/ncnn/layer.h"

enum { BOX_VALUES = 4 };

static fer_edge* columns(fer_layer* layer, fer_edge* table, int64_t begin, int64_t end) {
  fer_builder* builder = &layer->builder;
  return fer_compose_slice(builder, table, -1, fer_build_list(builder, begin),
                           fer_build_list(builder, end));
}

static fer_edge* corners_of(fer_layer* layer, fer_edge* centres, fer_edge* sizes) {
  fer_builder* builder = &layer->builder;
  fer_edge* halves = fer_build(builder, "Mul", sizes, fer_layer_scalar(layer, 0.5f));
  return fer_compose_join(builder, -1, fer_build(builder, "Sub", centres, halves),
                          fer_build(builder, "Add", centres, halves));
}

/* Of boxes [lists, count, 4] and scores [lists, count], gives rows of (list, 0, position). */
static fer_edge* suppress(fer_layer* layer, fer_edge* boxes, fer_edge* scores, float overlap,
                          float threshold) {
  fer_builder* builder = &layer->builder;
  return fer_build(builder, "NonMaxSuppression", boxes, fer_layer_add_axes(layer, scores, 1, 1),
                   fer_build_list(builder, INT32_MAX),
                   fer_layer_floats(layer, &(float){fminf(fmaxf(overlap, 0), 1)}, 1),
                   fer_layer_floats(layer, &threshold, 1));
}

/* Labels count from 1, after the background. */
static fer_edge* rows_of(fer_layer* layer, fer_edge* classes, fer_edge* scores, fer_edge* boxes) {
  fer_builder* builder = &layer->builder;
  fer_edge* labels = fer_build(builder, "Add", fer_build_cast(builder, classes, FER_FLOAT32),
                               fer_layer_scalar(layer, 1));
  return fer_compose_join(builder, 1, labels, scores, boxes);
}

/* ---- YOLO ---- */

enum {
  YOLO_CLASSES = 0,
  YOLO_ANCHORS = 1,
  YOLO_THRESHOLD = 2,
  YOLO_OVERLAP = 3,
  YOLO_SIZES = 4,
  YOLO_MASK = 5,
  YOLO_STRIDES = 6,
};

/* An anchor predicts its box, whether it holds an object, and then each class. */
enum { OBJECT_COLUMN = BOX_VALUES, FIRST_CLASS_COLUMN };

static bool is_version_3(const fer_layer* layer) { return layer->kind->detail != NULL; }

/* As [anchors, 2]. */
static fer_edge* anchor_sizes(fer_layer* layer, int blob, size_t anchors) {
  const fer_floats sizes = fer_layer_reals(layer, YOLO_SIZES);
  const fer_floats mask = is_version_3(layer) ? fer_layer_reals(layer, YOLO_MASK) : (fer_floats){0};
  if (is_version_3(layer) ? mask.count < anchors * ((size_t)blob + 1) : sizes.count < 2 * anchors) {
    return fer_layer_reject(layer, "lists too few anchors for %zu in each blob", anchors);
  }
  fer_edge* table = fer_build_blank(&layer->builder, FER_FLOAT32, &FER_SHAPE((int64_t)anchors, 2));
  for (size_t anchor = 0; table != NULL && anchor < anchors; anchor++) {
    const float chosen =
        mask.count > 0 ? mask.items[((size_t)blob * anchors) + anchor] : (float)anchor;
    if (!(chosen >= 0 && (2 * (double)chosen) + 2 <= (double)sizes.count)) {
      return fer_layer_reject(layer, "its mask names anchor %d, which parameter 4 lacks",
                              (int)fminf(fmaxf(chosen, -1), INT16_MAX));
    }
    float* pair = (float*)table->constant->data + (2 * anchor);
    pair[0] = sizes.items[2 * (size_t)chosen];
    pair[1] = sizes.items[(2 * (size_t)chosen) + 1];
  }
  return table;
}

/* The column and the row of each cell, as [height, width, 1, 2]. */
static fer_edge* cell_positions(fer_layer* layer, fer_edge* width, fer_edge* height) {
  fer_builder* builder = &layer->builder;
  fer_edge* across = fer_layer_reshape(layer, fer_compose_positions(builder, width), -1, 1, 1);
  fer_edge* down = fer_layer_reshape(layer, fer_compose_positions(builder, height), -1, 1, 1, 1);
  fer_edge* cells =
      fer_build(builder, "Add", fer_build(builder, "Mul", across, fer_build_list(builder, 1, 0)),
                fer_build(builder, "Mul", down, fer_build_list(builder, 0, 1)));
  return fer_build_cast(builder, cells, FER_FLOAT32);
}

/* Of predictions [height, width, anchors, values], gives [count, 4]. */
static fer_edge* yolo_boxes(fer_layer* layer, int blob, fer_edge* predictions, int64_t anchors) {
  fer_builder* builder = &layer->builder;
  fer_edge* width = fer_layer_size_named(layer, blob, 'w');
  fer_edge* height = fer_layer_size_named(layer, blob, 'h');
  fer_edge* grid =
      fer_build_cast(builder, fer_compose_join(builder, 0, width, height), FER_FLOAT32);
  fer_edge* unit = grid;
  if (is_version_3(layer)) {
    const fer_floats strides = fer_layer_reals(layer, YOLO_STRIDES);
    if (strides.count <= (size_t)blob) {
      return fer_layer_reject(layer, "parameter 6 must have a scale for each blob");
    }
    fer_edge* stride = fer_layer_scalar(layer, strides.items[blob]);
    unit = fer_build(builder, "Floor", fer_build(builder, "Mul", grid, stride));
  }
  fer_edge* within = fer_build(builder, "Sigmoid", columns(layer, predictions, 0, 2));
  fer_edge* centres =
      fer_build(builder, "Div",
                fer_build(builder, "Add", within, cell_positions(layer, width, height)), grid);
  fer_edge* usual = fer_build(builder, "Div", anchor_sizes(layer, blob, (size_t)anchors), unit);
  fer_edge* factors = fer_build(builder, "Exp", columns(layer, predictions, 2, BOX_VALUES));
  fer_edge* corners = corners_of(layer, centres, fer_build(builder, "Mul", factors, usual));
  return fer_layer_reshape(layer, corners, -1, BOX_VALUES);
}

static fer_edge* yolo_scores(fer_layer* layer, fer_edge* objects, fer_edge* classes) {
  fer_builder* builder = &layer->builder;
  fer_edge* last = fer_build_list(builder, -1);
  if (!is_version_3(layer)) {
    fer_edge* best = fer_build(builder, "ReduceMax", fer_build(builder, "Softmax", classes), last);
    return fer_build(builder, "Mul", fer_build(builder, "Sigmoid", objects), best);
  }
  /* ncnn's 1 / (1 + exp(-object) * (1 + exp(-class))), which is not the product of two sigmoids. */
  fer_edge* best = fer_build(builder, "ReduceMax", classes, last);
  fer_edge* doubt = fer_build(builder, "Softplus", fer_build(builder, "Neg", best));
  return fer_build(builder, "Sigmoid", fer_build(builder, "Sub", objects, doubt));
}

/* Adds a blob's rows to a table, which is NULL at first. */
static fer_edge* append(fer_layer* layer, fer_edge* table, fer_edge* rows) {
  return table == NULL ? rows : fer_compose_join(&layer->builder, 0, table, rows);
}

static fer_edge* lower_yolo(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const int64_t values = FIRST_CLASS_COLUMN + fer_layer_positive(layer, YOLO_CLASSES, 20);
  const int64_t anchors = fer_layer_positive(layer, YOLO_ANCHORS, 5);
  fer_edge* boxes = NULL;
  fer_edge* objects = NULL;
  fer_edge* classes = NULL;
  for (int blob = 0; blob < layer->input_count; blob++) {
    const fer_shape* shape = fer_layer_shape(layer, blob);
    if (shape->rank != 3 || fer_dims_conflict(shape->dims[0], anchors * values)) {
      return fer_layer_misfit(layer, blob,
                              "takes %" PRId64 " channels for each of %" PRId64 " anchors", values,
                              anchors);
    }
    fer_edge* by_cell = fer_compose_permute(builder, fer_layer_input(layer, blob), 0, 2, 3, 1);
    fer_edge* predictions = fer_compose_reshape(builder, by_cell, fer_layer_size(layer, blob, 1),
                                                fer_layer_size(layer, blob, 2),
                                                fer_build_list(builder, anchors, values));
    fer_edge* rows = fer_layer_reshape(layer, by_cell, -1, values);
    boxes = append(layer, boxes, yolo_boxes(layer, blob, predictions, anchors));
    objects = append(layer, objects, columns(layer, rows, OBJECT_COLUMN, FIRST_CLASS_COLUMN));
    classes = append(layer, classes, columns(layer, rows, FIRST_CLASS_COLUMN, values));
  }
  fer_edge* scores = yolo_scores(layer, objects, classes);
  /* A score that equals the threshold counts. */
  const float threshold = nextafterf(fer_layer_real(layer, YOLO_THRESHOLD, 0.01f), -INFINITY);
  fer_edge* chosen = suppress(layer, fer_layer_add_axes(layer, boxes, 0, 1),
                              fer_layer_reshape(layer, scores, 1, -1),
                              fer_layer_real(layer, YOLO_OVERLAP, 0.45f), threshold);
  fer_edge* kept = fer_compose_pick(builder, chosen, 1, 2);
  fer_edge* best = fer_build(builder, "ArgMax", fer_build(builder, "Gather", classes, kept));
  fer_edge* rows = rows_of(layer, fer_with_integer(builder, best, "axis", 1),
                           fer_build(builder, "Gather", scores, kept),
                           fer_build(builder, "Gather", boxes, kept));
  return fer_layer_add_axes(layer, rows, 0, 1);
}

/* ---- SSD ---- */

enum {
  SSD_CLASSES = 0,
  SSD_OVERLAP = 1,
  SSD_MOST_OF_A_CLASS = 2,
  SSD_MOST = 3,
  SSD_THRESHOLD = 4,
  SSD_VARIANCES = 5,
};

enum { LOCATIONS, CONFIDENCES, PRIORS };

/* MXNet's models have a row for each class and for each prior, and no variances in a blob. */
static bool is_mxnet_style(fer_layer* layer) {
  return fer_layer_integer(layer, SSD_CLASSES, 0) == FER_NCNN_AUTOMATIC;
}

/* As [priors, 4]. */
static fer_edge* ssd_boxes(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  fer_edge* priors = fer_node_input(layer->node, PRIORS);
  fer_edge* variances = NULL;
  if (is_mxnet_style(layer)) {
    float given[BOX_VALUES];
    for (int index = 0; index < BOX_VALUES; index++) {
      given[index] = fer_layer_real(layer, SSD_VARIANCES + index, index < 2 ? 0.1f : 0.2f);
    }
    variances = fer_layer_floats(layer, given, BOX_VALUES);
    priors = fer_layer_reshape(layer, priors, -1, BOX_VALUES);
  } else {
    fer_edge* both = fer_layer_reshape(layer, priors, 2, -1, BOX_VALUES);
    priors = fer_compose_pick(builder, both, 0, 0);
    variances = fer_compose_pick(builder, both, 0, 1);
  }
  fer_edge* locations = fer_build(builder, "Reshape", fer_node_input(layer->node, LOCATIONS),
                                  fer_build(builder, "Shape", priors));
  fer_edge* moves = fer_build(builder, "Mul", locations, variances);
  fer_edge* low = columns(layer, priors, 0, 2);
  fer_edge* high = columns(layer, priors, 2, BOX_VALUES);
  fer_edge* sizes = fer_build(builder, "Sub", high, low);
  fer_edge* centres = fer_build(builder, "Mul", fer_build(builder, "Add", low, high),
                                fer_layer_scalar(layer, 0.5f));
  fer_edge* shifts = fer_build(builder, "Mul", columns(layer, moves, 0, 2), sizes);
  fer_edge* factors = fer_build(builder, "Exp", columns(layer, moves, 2, BOX_VALUES));
  return corners_of(layer, fer_build(builder, "Add", centres, shifts),
                    fer_build(builder, "Mul", factors, sizes));
}

/* As [classes, priors], without the background. */
static fer_edge* ssd_scores(fer_layer* layer, fer_edge* prior_count) {
  fer_builder* builder = &layer->builder;
  fer_edge* scores = fer_node_input(layer->node, CONFIDENCES);
  if (is_mxnet_style(layer)) {
    scores = fer_compose_reshape(builder, scores, fer_layer_size_named(layer, CONFIDENCES, 'h'),
                                 prior_count);
  } else {
    fer_edge* classes =
        fer_build_list(builder, fer_layer_within(layer, SSD_CLASSES, 0, 2, INT32_MAX));
    scores = fer_compose_permute(builder,
                                 fer_compose_reshape(builder, scores, prior_count, classes), 1, 0);
  }
  return fer_compose_slice(builder, scores, 0, fer_build_list(builder, 1),
                           fer_build_list(builder, INT32_MAX));
}

/* Gives the largest values along the last axis, at most as many as parameter `id` says, and then
 * their positions. */
static void best_of(fer_layer* layer, fer_edge* scores, int id, int64_t fallback,
                    fer_edge** out_results) {
  fer_builder* builder = &layer->builder;
  fer_edge* most = fer_build_list(builder, fer_layer_positive(layer, id, fallback));
  fer_edge* inputs[] = {scores,
                        fer_build(builder, "Min", fer_compose_size(builder, scores, -1), most)};
  const fer_node* top = fer_build_node(builder, "TopK", inputs, 2, 2);
  for (int index = 0; index < 2; index++) {
    out_results[index] = top != NULL ? top->outputs[index] : NULL;
  }
}

static fer_edge* lower_ssd(fer_layer* layer) {
  enum { VALUES, POSITIONS };
  fer_builder* builder = &layer->builder;
  fer_edge* boxes = ssd_boxes(layer);
  fer_edge* candidates[2];
  best_of(layer, ssd_scores(layer, fer_compose_size(builder, boxes, 0)), SSD_MOST_OF_A_CLASS, 300,
          candidates);
  boxes = fer_build(builder, "Gather", boxes, candidates[POSITIONS]);
  fer_edge* chosen =
      suppress(layer, boxes, candidates[VALUES], fer_layer_real(layer, SSD_OVERLAP, 0.05f),
               fer_layer_real(layer, SSD_THRESHOLD, 0.5f));
  fer_edge* places = fer_with_integer(
      builder, fer_build(builder, "Gather", chosen, fer_build_list(builder, 0, 2)), "axis", 1);
  fer_edge* kept[2];
  best_of(layer, fer_build(builder, "GatherND", candidates[VALUES], places), SSD_MOST, 100, kept);
  places = fer_build(builder, "Gather", places, kept[POSITIONS]);
  fer_edge* rows =
      rows_of(layer, columns(layer, places, 0, 1), fer_layer_add_axes(layer, kept[VALUES], 1, 1),
              fer_build(builder, "GatherND", boxes, places));
  return fer_layer_add_axes(layer, rows, 0, 1);
}

const fer_op fer_ncnn_detection_ops[] = {
    FER_LAYER("DetectionOutput", 3, 3, 1, .lower = lower_ssd),
    FER_LAYER("YoloDetectionOutput", 1, FER_MAX_ARITY, 1, .lower = lower_yolo, .usual_rank = 3),
    FER_LAYER("Yolov3DetectionOutput", 1, FER_MAX_ARITY, 1, .lower = lower_yolo, .usual_rank = 3,
              .detail = "version 3"),
    {0},
};
