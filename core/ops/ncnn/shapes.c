/* Layers that hand blobs on, or only rearrange their values. */
#include <inttypes.h>
#include <string.h>

#include "core/ops/ncnn/layer.h"

static fer_edge* lower_input(fer_layer* layer) { return fer_layer_input(layer, 0); }

static void list_memory_weights(fer_layer* layer) {
  enum { IS_UNTAGGED = 21 };
  const fer_shape shape = fer_layer_declared_shape(layer);
  if (shape.rank > 0) {
    fer_layer_list_tagged(layer, shape);
    layer->weights[0].tagged = fer_layer_within(layer, IS_UNTAGGED, 1, 0, 1) == 0;
  }
}

static fer_edge* lower_memory(fer_layer* layer) {
  return layer->weight_count > 0 ? fer_layer_weight(layer, 0)
                                 : fer_layer_floats(layer, &(float){0}, 1);
}

static fer_edge* lower_split(fer_layer* layer) {
  fer_edge* blob = fer_layer_input(layer, 0);
  for (int index = 1; index < layer->node->output_count; index++) {
    layer->results[index] = blob;
  }
  return blob;
}

static fer_edge* lower_noop(fer_layer* layer) {
  if (layer->node->output_count > layer->input_count) {
    return fer_layer_reject(layer, "has more output blobs than input blobs");
  }
  for (int index = 1; index < layer->node->output_count; index++) {
    layer->results[index] = fer_layer_input(layer, index);
  }
  return fer_layer_input(layer, 0);
}

static fer_edge* lower_flatten(fer_layer* layer) {
  return fer_build(&layer->builder, "Flatten", fer_layer_input(layer, 0));
}

/* Gives the sizes that Reshape's parameters list, from the width on, and returns their number. */
static int listed_sizes(fer_layer* layer, fer_edge** out_sizes) {
  enum { WIDTH = 0, HEIGHT = 1, CHANNELS = 2, DEPTH = 11 };
  static const int ids[] = {WIDTH, HEIGHT, CHANNELS, DEPTH};
  int rank = 0;
  while (rank < FER_NCNN_MAX_RANK &&
         fer_layer_integer(layer, ids[rank], FER_NCNN_AUTOMATIC) != FER_NCNN_AUTOMATIC) {
    rank++;
  }
  fer_symbols* symbols = &layer->node->graph->module->symbols;
  const fer_dim count = fer_layer_count(layer, 0, 0);
  fer_dim fixed = 1;
  bool is_open = false;
  for (int index = 0; index < rank; index++) {
    const int64_t size = fer_layer_within(layer, ids[index], 0, -1, INT32_MAX);
    const char letter = "whcd"[index];
    out_sizes[rank - 1 - fer_ncnn_axis_named(letter, rank)] =
        size == 0 ? fer_layer_size_named(layer, 0, letter) : fer_build_list(&layer->builder, size);
    fixed = size > 0 ? fer_dim_multiply(symbols, fixed, size) : fixed;
    is_open = is_open || size <= 0;
  }
  if (rank == 0) {
    fer_layer_reject(layer, "it has no shape; give the width as parameter 0");
  } else if (fer_dim_is_known(count) && fer_dim_is_known(fixed) &&
             (is_open ? count % fixed != 0 : count != fixed)) {
    fer_layer_misfit(layer, 0, "takes %s%" PRId64 " values", is_open ? "a multiple of " : "",
                     fixed);
  }
  return rank;
}

static fer_edge* lower_reshape(fer_layer* layer) {
  enum { EXPRESSION = 6, INPUT_BATCH_AXIS = 12, OUTPUT_BATCH_AXIS = 13, NO_BATCH = 233 };
  if (fer_layer_integer(layer, INPUT_BATCH_AXIS, NO_BATCH) != NO_BATCH ||
      fer_layer_integer(layer, OUTPUT_BATCH_AXIS, NO_BATCH) != NO_BATCH) {
    return fer_layer_refuse(layer, "a batch of blobs (parameters 12 and 13)");
  }
  fer_edge* sizes[FER_NCNN_MAX_RANK] = {0};
  const char* expression = fer_layer_text(layer, EXPRESSION);
  const int rank = expression != NULL ? fer_layer_evaluate(layer, expression, sizes)
                                      : listed_sizes(layer, sizes);
  fer_edge* parts[FER_NCNN_MAX_RANK + 1] = {fer_build_list(&layer->builder, 1)};
  for (int index = 0; index < rank; index++) {
    parts[rank - index] = sizes[index];
  }
  return fer_build(&layer->builder, "Reshape", fer_layer_input(layer, 0),
                   fer_layer_join(layer, parts, rank + 1, 0));
}

/* Only axes of size 1 go. One whose size is not known must be 1 on every run. */
static fer_edge* lower_squeeze(fer_layer* layer) {
  enum { AXES = 3 };
  static const int flag_ids[] = {0, 1, 11, 2};
  const fer_shape* shape = fer_layer_shape(layer, 0);
  const fer_integers listed = fer_layer_integers(layer, AXES);
  bool chosen[FER_NCNN_MAX_RANK] = {false};
  for (size_t index = 0; index < listed.count; index++) {
    chosen[fer_layer_axis(layer, listed.items[index], shape->rank)] = true;
  }
  for (int index = 0; listed.count == 0 && index < FER_NCNN_MAX_RANK; index++) {
    const int axis = fer_ncnn_axis_named("whdc"[index], shape->rank);
    if (axis >= 0) {
      chosen[axis] = fer_layer_flag(layer, flag_ids[index]);
    }
  }
  int64_t axes[FER_NCNN_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (chosen[axis] && !fer_dims_conflict(shape->dims[axis], 1)) {
      axes[count++] = axis + 1;
    }
  }
  count -= count == shape->rank;
  fer_builder* builder = &layer->builder;
  fer_edge* x = fer_layer_input(layer, 0);
  return count == 0
             ? x
             : fer_build(builder, "Squeeze", x, fer_build_integers(builder, axes, (size_t)count));
}

static fer_edge* lower_expand_dims(fer_layer* layer) {
  enum { AXES = 3 };
  const fer_integers listed = fer_layer_integers(layer, AXES);
  const size_t rank = (size_t)fer_layer_shape(layer, 0)->rank + listed.count;
  if (listed.count == 0) {
    return fer_layer_reject(layer,
                            "it lists no axes in parameter 3; if it is from an old converter, "
                            "convert the model again");
  }
  if (rank > FER_NCNN_MAX_RANK) {
    return fer_layer_misfit(layer, 0, "adds %zu axes, of at most 4 in all", listed.count);
  }
  int64_t axes[FER_NCNN_MAX_RANK];
  for (size_t index = 0; index < listed.count; index++) {
    axes[index] = fer_layer_axis(layer, listed.items[index], (int)rank) + 1;
  }
  return fer_build(&layer->builder, "Unsqueeze", fer_layer_input(layer, 0),
                   fer_build_integers(&layer->builder, axes, listed.count));
}

static fer_edge* lower_permute(fer_layer* layer) {
  /* For each rank, the orders by number: where the new width, height and so on come from. */
  static const char* const orders[] = {
      "",
      "w ",
      "wh hw ",
      "whc hwc wch cwh hcw chw ",
      ("whdc hwdc wdhc dwhc hdwc dhwc whcd hwcd wchd cwhd hcwd chwd "
       "wdch dwch wcdh cwdh dcwh cdwh hdcw dhcw hcdw chdw dchw cdhw "),
  };
  const int rank = fer_layer_shape(layer, 0)->rank;
  const int64_t number = rank > 1 ? fer_layer_within(layer, 0, 0, 0, INT32_MAX) : 0;
  if ((size_t)number * ((size_t)rank + 1) >= strlen(orders[rank])) {
    return fer_layer_misfit(layer, 0, "order %" PRId64 " is for more axes", number);
  }
  const char* letters = orders[rank] + (number * (rank + 1));
  int64_t order[FER_NCNN_MAX_RANK + 1] = {0};
  for (int index = 0; index < rank; index++) {
    order[rank - index] = fer_ncnn_axis_named(letters[index], rank) + 1;
  }
  return fer_build_transpose(&layer->builder, fer_layer_input(layer, 0), order, (size_t)rank + 1);
}

static void require_channel_multiple(fer_layer* layer, int64_t factor) {
  const fer_shape* shape = fer_layer_shape(layer, 0);
  if (shape->rank < 3 || (fer_dim_is_known(shape->dims[0]) && shape->dims[0] % factor != 0)) {
    fer_layer_misfit(layer, 0, "takes an image with a multiple of %" PRId64 " channels", factor);
  }
}

static fer_edge* lower_shuffle_channel(fer_layer* layer) {
  enum { GROUPS = 0, REVERSES = 1 };
  fer_builder* builder = &layer->builder;
  const int64_t groups = fer_layer_positive(layer, GROUPS, 1);
  require_channel_multiple(layer, groups);
  fer_edge* channels = fer_compose_positions(builder, fer_layer_size(layer, 0, 0));
  fer_edge* grid = fer_layer_flag(layer, REVERSES) ? fer_layer_reshape(layer, channels, -1, groups)
                                                   : fer_layer_reshape(layer, channels, groups, -1);
  fer_edge* order = fer_layer_reshape(layer, fer_compose_permute(builder, grid, 1, 0), -1);
  return fer_with_integer(builder, fer_build(builder, "Gather", fer_layer_input(layer, 0), order),
                          "axis", 1);
}

static fer_edge* lower_pixel_shuffle(fer_layer* layer) {
  enum { FACTOR = 0, CHANNELS_ARE_INNERMOST = 1 };
  fer_builder* builder = &layer->builder;
  const int64_t factor = fer_layer_positive(layer, FACTOR, 1);
  require_channel_multiple(layer, factor * factor);
  fer_edge* result = fer_build(builder, "DepthToSpace", fer_layer_image(layer, 2));
  fer_set_string(builder, fer_built(result), "mode",
                 fer_layer_flag(layer, CHANNELS_ARE_INNERMOST) ? "DCR" : "CRD");
  return fer_with_integer(builder, result, "blocksize", factor);
}

const fer_op fer_ncnn_shape_ops[] = {
    FER_UNARY_LAYER("Input", .lower = lower_input, .keeps_shape = true),
    FER_LAYER("MemoryData", 0, 0, 1, .lower = lower_memory, .list_weights = list_memory_weights,
              .unbatched = true),
    FER_LAYER("Split", 1, 1, FER_MAX_ARITY, .lower = lower_split, .keeps_shape = true),
    FER_LAYER("Noop", 1, FER_MAX_ARITY, FER_MAX_ARITY, .lower = lower_noop),
    FER_UNARY_LAYER("Flatten", .lower = lower_flatten),
    FER_LAYER("Reshape", 1, FER_MAX_ARITY, 1, .lower = lower_reshape),
    FER_UNARY_LAYER("Squeeze", .lower = lower_squeeze),
    FER_UNARY_LAYER("ExpandDims", .lower = lower_expand_dims),
    FER_UNARY_LAYER("Permute", .lower = lower_permute, .keeps_rank = true),
    FER_UNARY_LAYER("ShuffleChannel", .lower = lower_shuffle_channel, .keeps_shape = true),
    FER_UNARY_LAYER("PixelShuffle", .lower = lower_pixel_shuffle, .usual_rank = 3),
    {0},
};
