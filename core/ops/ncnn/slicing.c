/* Layers that join, cut and pad blobs. */
#include <inttypes.h>

#include "core/ops/ncnn/layer.h"

#define TO_THE_END ((int64_t)INT32_MAX)

static fer_edge* lower_concat(fer_layer* layer) {
  fer_shape wanted = *fer_layer_shape(layer, 0);
  const int axis = fer_layer_axis(layer, fer_layer_integer(layer, 0, 0), wanted.rank);
  wanted.dims[axis] = FER_DIM_UNKNOWN;
  fer_edge** parts =
      (fer_edge**)fer_layer_allocate(layer, (size_t)layer->input_count, sizeof *parts);
  for (int index = 0; parts != NULL && index < layer->input_count; index++) {
    const fer_shape* shape = fer_layer_shape(layer, index);
    if (wanted.rank > shape->rank) {
      return fer_layer_misfit(layer, 0, "joins blobs of %d axes", shape->rank);
    }
    if (fer_shapes_conflict(&wanted, shape)) {
      return fer_layer_misfit(layer, index, "joins blobs of the shape %s",
                              fer_shape_text(&wanted).chars);
    }
    parts[index] = fer_layer_input(layer, index);
  }
  return fer_layer_join(layer, parts, layer->input_count, axis + 1);
}

/* ---- Slice ---- */

enum { SLICE_SIZES = 0, SLICE_AXIS = 1, SLICE_ENDS = 2 };

/* The size of one part, where `rest` is what the earlier ones have left of `whole`. */
static fer_edge* part_size(fer_layer* layer, int index, fer_edge* whole, fer_edge* rest) {
  fer_builder* builder = &layer->builder;
  const int later = layer->node->output_count - 1 - index;
  const fer_integers ends = fer_layer_integers(layer, SLICE_ENDS);
  if (ends.count == 0) {
    const int64_t size = fer_layer_integers(layer, SLICE_SIZES).items[index];
    return size != FER_NCNN_AUTOMATIC
               ? fer_build_list(builder, size)
               : fer_build(builder, "Div", rest, fer_build_list(builder, later + 1));
  }
  if (later == 0) {
    return rest;
  }
  fer_edge* end = fer_build_list(builder, ends.items[index]);
  fer_edge* after = ends.items[index] < 0 ? fer_build_list(builder, -ends.items[index])
                                          : fer_build(builder, "Sub", whole, end);
  return fer_build(builder, "Sub", rest, after);
}

/* Returns whether the parts are sure to use up the axis. */
static bool check_parts(fer_layer* layer, int axis) {
  const size_t count = (size_t)layer->node->output_count;
  const fer_integers ends = fer_layer_integers(layer, SLICE_ENDS);
  const fer_integers sizes = fer_layer_integers(layer, SLICE_SIZES);
  if (ends.count > 0 ? ends.count + 1 < count : sizes.count < count) {
    fer_layer_reject(layer, "lists too few sizes for its %zu output blobs", count);
  }
  if (ends.count > 0 || sizes.count < count) {
    return true;
  }
  int64_t fixed = 0;
  for (size_t index = 0; index < count; index++) {
    fixed += sizes.items[index] != FER_NCNN_AUTOMATIC ? sizes.items[index] : 0;
  }
  const fer_dim whole = fer_layer_shape(layer, 0)->dims[axis];
  if (fer_dim_is_known(whole) && fixed > whole) {
    fer_layer_misfit(layer, 0, "takes %" PRId64 " values along axis %d", fixed, axis);
  }
  return sizes.items[count - 1] == FER_NCNN_AUTOMATIC || fixed == whole;
}

static fer_edge* lower_slice(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const int count = layer->node->output_count;
  const int axis = fer_layer_axis(layer, fer_layer_integer(layer, SLICE_AXIS, 0),
                                  fer_layer_shape(layer, 0)->rank);
  const int part_count = count + !check_parts(layer, axis);
  fer_edge** sizes = (fer_edge**)fer_layer_allocate(layer, (size_t)count + 1, sizeof *sizes);
  if (sizes == NULL) {
    return NULL;
  }
  fer_edge* whole = fer_layer_size(layer, 0, axis);
  sizes[count] = whole;
  for (int index = 0; index < count && !fer_layer_failed(layer); index++) {
    sizes[index] = part_size(layer, index, whole, sizes[count]);
    sizes[count] = fer_build(builder, "Sub", sizes[count], sizes[index]);
  }
  fer_edge* inputs[] = {fer_layer_input(layer, 0), fer_layer_join(layer, sizes, part_count, 0)};
  fer_node* split = fer_build_node(builder, "Split", inputs, 2, part_count);
  fer_set_integer(builder, split, "axis", axis + 1);
  for (int index = 0; split != NULL && index < count; index++) {
    layer->results[index] = split->outputs[index];
  }
  return layer->results[0];
}

/* ---- Crop ---- */

enum {
  CROP_STARTS = 9,
  CROP_ENDS = 10,
  CROP_AXES = 11,
  CROP_EXPRESSIONS = 19, /* the starts, the ends and the axes */
};

typedef struct region {
  int count;
  fer_edge* starts[FER_NCNN_MAX_RANK];
  fer_edge* ends[FER_NCNN_MAX_RANK];
  fer_edge* axes[FER_NCNN_MAX_RANK];
} region;

static region listed_region(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const int rank = fer_layer_shape(layer, 0)->rank;
  const fer_integers starts = fer_layer_integers(layer, CROP_STARTS);
  const fer_integers ends = fer_layer_integers(layer, CROP_ENDS);
  const fer_integers axes = fer_layer_integers(layer, CROP_AXES);
  region cut = {0};
  if (starts.count > (size_t)rank || ends.count != starts.count ||
      (axes.count > 0 && axes.count != starts.count)) {
    fer_layer_misfit(layer, 0, "has %zu starts, %zu ends and %zu axes", starts.count, ends.count,
                     axes.count);
    return cut;
  }
  for (; cut.count < (int)starts.count; cut.count++) {
    const int64_t start = starts.items[cut.count];
    const int64_t end = ends.items[cut.count];
    const int64_t axis = axes.count > 0 ? axes.items[cut.count] : cut.count;
    cut.starts[cut.count] = fer_build_list(builder, start == FER_NCNN_AUTOMATIC ? 0 : start);
    cut.ends[cut.count] =
        fer_build_list(builder, end == FER_NCNN_AUTOMATIC || end == 0 ? TO_THE_END : end);
    cut.axes[cut.count] = fer_build_list(builder, fer_layer_axis(layer, axis, rank) + 1);
  }
  return cut;
}

static fer_edge* substitute(fer_layer* layer, fer_edge* size, int64_t from, int64_t to) {
  fer_builder* builder = &layer->builder;
  fer_edge* matches = fer_build(builder, "Equal", size, fer_build_list(builder, from));
  return fer_build(builder, "Where", matches, fer_build_list(builder, to), size);
}

static region computed_region(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const char* axes = fer_layer_text(layer, CROP_EXPRESSIONS + 2);
  region cut = {0};
  cut.count = fer_layer_evaluate(layer, fer_layer_text(layer, CROP_EXPRESSIONS), cut.starts);
  if (fer_layer_evaluate(layer, fer_layer_text(layer, CROP_EXPRESSIONS + 1), cut.ends) !=
          cut.count ||
      (axes != NULL && fer_layer_evaluate(layer, axes, cut.axes) != cut.count)) {
    fer_layer_reject(layer, "its expressions must list as many ends and axes as starts");
  }
  fer_edge* rank = fer_build_list(builder, fer_layer_shape(layer, 0)->rank);
  for (int index = 0; index < cut.count; index++) {
    cut.starts[index] = substitute(layer, cut.starts[index], FER_NCNN_AUTOMATIC, 0);
    cut.ends[index] =
        substitute(layer, substitute(layer, cut.ends[index], FER_NCNN_AUTOMATIC, 0), 0, TO_THE_END);
    fer_edge* axis = axes != NULL ? fer_build(builder, "Mod", cut.axes[index], rank)
                                  : fer_build_list(builder, index);
    cut.axes[index] = fer_build(builder, "Add", axis, fer_build_list(builder, 1));
  }
  return cut;
}

typedef struct margin_ids {
  char letter;
  int offset;
  int size;
  int offset_at_end;
} margin_ids;

static fer_edge* end_by_reference(fer_layer* layer, char letter, int axis, int64_t offset) {
  fer_builder* builder = &layer->builder;
  const fer_shape* own = fer_layer_shape(layer, 0);
  const fer_shape* reference = fer_layer_shape(layer, 1);
  if (letter == 'c' && reference->rank != own->rank) {
    return fer_build_list(builder, TO_THE_END);
  }
  const int reference_axis = fer_ncnn_axis_named(letter, reference->rank);
  const fer_dim size = reference_axis >= 0 ? reference->dims[reference_axis] : 1;
  if (fer_dim_is_known(size) && fer_dim_is_known(own->dims[axis]) &&
      offset + size > own->dims[axis]) {
    return fer_layer_misfit(layer, 0, "crops %c from %" PRId64 " to %" PRId64, letter, offset,
                            offset + size);
  }
  return fer_build(builder, "Add", fer_layer_size(layer, 1, reference_axis),
                   fer_build_list(builder, offset));
}

static fer_edge* end_by_margin(fer_layer* layer, const margin_ids* ids, int axis, int64_t offset) {
  fer_builder* builder = &layer->builder;
  const int64_t size = fer_layer_integer(layer, ids->size, 0);
  const int64_t margin = fer_layer_within(layer, ids->offset_at_end, 0, 0, INT32_MAX);
  if (size <= 0) {
    return fer_build_list(builder, margin > 0 ? -margin : TO_THE_END);
  }
  fer_edge* end = fer_build_list(builder, offset + size);
  if (margin == 0) {
    return end;
  }
  return fer_build(
      builder, "Min", end,
      fer_build(builder, "Sub", fer_layer_size(layer, 0, axis), fer_build_list(builder, margin)));
}

static region region_by_offsets(fer_layer* layer) {
  static const margin_ids sides[] = {
      {'w', 0, 3, 6}, {'h', 1, 4, 7}, {'d', 13, 14, 15}, {'c', 2, 5, 8}};
  region cut = {0};
  if (fer_layer_integer(layer, sides[0].offset, 0) == FER_NCNN_AUTOMATIC) {
    fer_layer_refuse(layer, "a region that is read from a blob");
  }
  for (const margin_ids* ids = sides; ids < sides + FER_COUNT_OF(sides); ids++) {
    const int axis = fer_ncnn_axis_named(ids->letter, fer_layer_shape(layer, 0)->rank);
    if (axis < 0) {
      continue;
    }
    const int64_t offset = fer_layer_within(layer, ids->offset, 0, 0, INT32_MAX);
    cut.starts[cut.count] = fer_build_list(&layer->builder, offset);
    cut.ends[cut.count] = layer->input_count > 1
                              ? end_by_reference(layer, ids->letter, axis, offset)
                              : end_by_margin(layer, ids, axis, offset);
    cut.axes[cut.count++] = fer_build_list(&layer->builder, axis + 1);
  }
  return cut;
}

static region region_of(fer_layer* layer) {
  if (fer_layer_text(layer, CROP_EXPRESSIONS) != NULL &&
      fer_layer_text(layer, CROP_EXPRESSIONS + 1) != NULL) {
    return computed_region(layer);
  }
  return fer_layer_integers(layer, CROP_STARTS).count > 0 ? listed_region(layer)
                                                          : region_by_offsets(layer);
}

static fer_edge* lower_crop(fer_layer* layer) {
  const region cut = region_of(layer);
  return fer_build(&layer->builder, "Slice", fer_layer_input(layer, 0),
                   fer_layer_join(layer, cut.starts, cut.count, 0),
                   fer_layer_join(layer, cut.ends, cut.count, 0),
                   fer_layer_join(layer, cut.axes, cut.count, 0));
}

/* ---- Padding ---- */

enum { PADDING_MODE = 4, PADDING_VALUE = 5, PADDING_CHANNELS = 6 };

static void list_padding_weights(fer_layer* layer) {
  if (fer_layer_flag(layer, PADDING_CHANNELS)) {
    fer_layer_list_plain(layer, fer_layer_positive(layer, PADDING_CHANNELS, 0));
  }
}

/* The third pair of pads is for the channels of an image, and for the depth of a volume. */
static fer_edge* read_pads(fer_layer* layer) {
  static const int first_ids[] = {2, 0, 7};
  const int rank = fer_layer_shape(layer, 0)->rank + 1;
  int64_t pads[2 * (FER_NCNN_MAX_RANK + 1)] = {0};
  for (int back = 0; back < (int)FER_COUNT_OF(first_ids) && back < rank - 1; back++) {
    pads[rank - 1 - back] = fer_layer_within(layer, first_ids[back], 0, 0, INT32_MAX);
    pads[(2 * rank) - 1 - back] = fer_layer_within(layer, first_ids[back] + 1, 0, 0, INT32_MAX);
  }
  return fer_build_integers(&layer->builder, pads, 2 * (size_t)rank);
}

static fer_edge* lower_padding(fer_layer* layer) {
  static const char* const modes[] = {"constant", "edge", "reflect"};
  fer_builder* builder = &layer->builder;
  const int rank = fer_layer_shape(layer, 0)->rank;
  const int64_t mode = fer_layer_within(layer, PADDING_MODE, 0, 0, FER_COUNT_OF(modes) - 1);
  const bool by_channel = layer->weight_count > 0 && rank >= 3 && mode == 0;
  fer_edge* x = fer_layer_input(layer, 0);
  fer_edge* pads = read_pads(layer);
  const float value = by_channel ? 0 : fer_layer_real(layer, PADDING_VALUE, 0);
  fer_edge* result = fer_build(builder, "Pad", x, pads, fer_layer_scalar(layer, value));
  fer_set_string(builder, fer_built(result), "mode", modes[mode]);
  if (!by_channel) {
    return result;
  }
  fer_edge* zeros =
      fer_build(builder, "Expand", fer_layer_scalar(layer, 0), fer_build(builder, "Shape", x));
  fer_edge* border = fer_build(builder, "Pad", zeros, pads, fer_layer_scalar(layer, 1));
  fer_edge* values = fer_layer_add_axes(layer, fer_layer_weight(layer, 0), 1, rank - 1);
  return fer_build(builder, "Add", result, fer_build(builder, "Mul", border, values));
}

const fer_op fer_ncnn_slicing_ops[] = {
    FER_LAYER("Concat", 1, FER_MAX_ARITY, 1, .lower = lower_concat, .keeps_rank = true),
    FER_LAYER("Slice", 1, 1, FER_MAX_ARITY - 1, .lower = lower_slice, .keeps_rank = true),
    FER_LAYER("Crop", 1, FER_MAX_ARITY, 1, .lower = lower_crop, .keeps_rank = true),
    FER_UNARY_LAYER("Padding", .lower = lower_padding, .list_weights = list_padding_weights,
                    .keeps_rank = true),
    {0},
};
