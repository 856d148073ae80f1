#include "core/ops/resize.h"

#include <inttypes.h>
#include <math.h>

#include "core/graph/convert.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"

enum { ROI = 1, SCALES = 2, SIZES = 3 };

typedef enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;

/* The last is Ferrule's own, for old nodes whose scales may both grow and shrink. */
static const char* const roundings[] = {
    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking", NULL};

static fer_status read_attributes(const fer_node* node, fer_resize* resize) {
  static const char* const modes[] = {"nearest", "linear", "cubic", NULL};
  static const char* const mappings[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",   "align_corners",
      "asymmetric", "tf_crop_and_resize",   "tf_half_pixel_for_nn", NULL};
  int mode = 0;
  int mapping = 0;
  int rounding = 0;
  FER_TRY(fer_node_choice(node, "mode", modes, &mode));
  FER_TRY(fer_node_choice(node, "coordinate_transformation_mode", mappings, &mapping));
  FER_TRY(fer_node_choice(node, "nearest_mode", roundings, &rounding));
  *resize = (fer_resize){.mode = (fer_resize_mode)mode,
                         .mapping = (fer_resize_mapping)mapping,
                         .rounding = (fer_resize_rounding)rounding,
                         .antialias = fer_node_integer(node, "antialias", 0) != 0,
                         .exclude_outside = fer_node_integer(node, "exclude_outside", 0) != 0,
                         .cubic_coefficient = fer_node_float(node, "cubic_coeff_a", -0.75F),
                         .extrapolation_value = fer_node_float(node, "extrapolation_value", 0)};
  return FER_OK;
}

/* An empty tensor stands for an omitted one. Gives -1 if the count is not known. */
static int64_t given_count(const fer_inference* inference, int index) {
  return fer_input(inference, index) != NULL ? fer_input_count(inference, index) : 0;
}

static fer_status require_count(const fer_inference* inference, int index, const char* what,
                                int expected) {
  const int64_t count = given_count(inference, index);
  if (count > 0 && count != expected) {
    return fer_reject(inference, "%s has %" PRId64 " entries, and needs %d", what, count, expected);
  }
  return FER_OK;
}

static void read_crop(const fer_fact* roi, const fer_axis_list* axes, fer_resize* resize) {
  for (int index = 0; roi->data != NULL && index < axes->count; index++) {
    fer_resize_axis* axis = &resize->axes[axes->items[index]];
    axis->crop_start = fer_load_double(roi->type.dtype, roi->data, index);
    axis->crop_end = fer_load_double(roi->type.dtype, roi->data, axes->count + index);
  }
}

/* The product is rounded as the scale was: 10 times 0.7 is 7, though that float is below 0.7. */
static fer_dim scaled_size(fer_symbols* symbols, fer_dim size, double scale) {
  if (scale == floor(scale)) {
    return fer_dim_multiply(symbols, size, (int64_t)scale);
  }
  if (!fer_dim_is_known(size)) {
    return FER_DIM_UNKNOWN;
  }
  const double product = (double)size * scale;
  if (product > (double)FER_MAX_ELEMENTS) {
    return FER_MAX_ELEMENTS + 1;
  }
  return product < (1 << 22) ? (int64_t)(float)product : (int64_t)product;
}

static fer_status read_scales(const fer_inference* inference, const fer_axis_list* axes,
                              fer_resize* resize) {
  const fer_fact* scales = fer_input(inference, SCALES);
  for (int index = 0; scales->data != NULL && index < axes->count; index++) {
    fer_resize_axis* axis = &resize->axes[axes->items[index]];
    axis->scale = fer_load_double(scales->type.dtype, scales->data, index);
    if (!(axis->scale > 0 && axis->scale <= (double)FER_MAX_ELEMENTS)) {
      return fer_reject(inference, "scales holds %g, and must be above 0 and at most 2^40",
                        axis->scale);
    }
    axis->output = scaled_size(inference->symbols, axis->input, axis->scale);
  }
  return FER_OK;
}

static void keep_aspect_ratio(aspect_policy policy, const fer_axis_list* axes, fer_resize* resize) {
  double scale = resize->axes[axes->items[0]].scale;
  bool known = true;
  for (int index = 0; index < axes->count; index++) {
    const fer_resize_axis* axis = &resize->axes[axes->items[index]];
    known = known && fer_dim_is_known(axis->input) && fer_dim_is_known(axis->output);
    scale = policy == NOT_LARGER ? fmin(scale, axis->scale) : fmax(scale, axis->scale);
  }
  for (int index = 0; index < axes->count; index++) {
    fer_resize_axis* axis = &resize->axes[axes->items[index]];
    const double size = fmin((scale * (double)axis->input) + 0.5, 2 * (double)FER_MAX_ELEMENTS);
    axis->scale = scale;
    axis->output = known ? (int64_t)size : FER_DIM_UNKNOWN;
  }
}

static fer_status read_sizes(const fer_inference* inference, const fer_axis_list* axes,
                             fer_resize* resize) {
  static const char* const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
  int policy = STRETCH;
  FER_TRY(fer_node_choice(inference->node, "keep_aspect_ratio_policy", policies, &policy));
  for (int index = 0; index < axes->count; index++) {
    fer_resize_axis* axis = &resize->axes[axes->items[index]];
    const fer_dim size = fer_input_element(inference, SIZES, index);
    FER_TRY(fer_size_from(inference, "sizes", size, &axis->output));
    if (axis->input == 0 && axis->output > 0) {
      return fer_reject(inference, "cannot resize the empty axis %d to %" PRId64,
                        axes->items[index], axis->output);
    }
    if (axis->input > 0 && axis->output >= 0) {
      axis->scale = (double)axis->output / (double)axis->input;
    }
  }
  if (policy != STRETCH) {
    keep_aspect_ratio((aspect_policy)policy, axes, resize);
  }
  return FER_OK;
}

fer_status fer_read_resize(const fer_inference* inference, fer_resize* out_resize) {
  const fer_shape* input = fer_input_shape(inference, 0);
  FER_TRY(read_attributes(inference->node, out_resize));
  out_resize->double_precision = fer_input_dtype(inference, 0) == FER_FLOAT64;
  const fer_integers listed = fer_node_integers(inference->node, "axes");
  fer_axis_list axes;
  FER_TRY(fer_resolve_axis_list(inference->node, listed.count != 0 ? listed.items : NULL,
                                listed.count != 0 ? listed.count : (size_t)input->rank, input->rank,
                                &axes));
  for (int axis = 0; axis < input->rank; axis++) {
    const fer_dim size = input->dims[axis];
    const fer_dim output = fer_axis_list_has(&axes, axis) ? FER_DIM_UNKNOWN : size;
    out_resize->axes[axis] =
        (fer_resize_axis){.input = size, .output = output, .scale = 1, .crop_end = 1};
  }
  if (out_resize->mapping == FER_MAP_CROP && given_count(inference, ROI) > 0) {
    FER_TRY(require_count(inference, ROI, "roi", 2 * axes.count));
    read_crop(fer_input(inference, ROI), &axes, out_resize);
  }
  FER_TRY(require_count(inference, SCALES, "scales", axes.count));
  FER_TRY(require_count(inference, SIZES, "sizes", axes.count));
  const int64_t scale_count = given_count(inference, SCALES);
  const int64_t size_count = given_count(inference, SIZES);
  if ((scale_count > 0 && size_count > 0) || (scale_count == 0 && size_count == 0)) {
    return fer_reject(inference, "exactly one of scales and sizes must be given");
  }
  if (scale_count > 0) {
    return read_scales(inference, &axes, out_resize);
  }
  return size_count > 0 ? read_sizes(inference, &axes, out_resize) : FER_OK;
}

static fer_status resize_shape(const fer_inference* inference) {
  fer_resize resize;
  FER_TRY(fer_read_resize(inference, &resize));
  fer_shape output = *fer_input_shape(inference, 0);
  for (int axis = 0; axis < output.rank; axis++) {
    output.dims[axis] = resize.axes[axis].output;
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status resize_types(const fer_inference* inference) {
  const fer_dtype dtype = fer_input_dtype(inference, 0);
  const char* mode = fer_node_string(inference->node, "mode", "nearest");
  if (!fer_text_equal(mode, "nearest") && !fer_dtype_in(dtype, FER_NUMBERS)) {
    return fer_reject(inference, "mode \"%s\" needs numbers, not %s", mode, fer_dtype_name(dtype));
  }
  if (fer_input(inference, ROI) != NULL &&
      !fer_dtype_in(fer_input_dtype(inference, ROI), FER_FLOATS)) {
    return fer_reject(inference, "roi must hold floating-point numbers, not %s",
                      fer_dtype_name(fer_input_dtype(inference, ROI)));
  }
  return FER_OK;
}

/* The standard mode that agrees with the old meaning, if the scales allow one. */
static fer_resize_rounding old_rounding(const fer_tensor* scales) {
  if (scales == NULL || scales->dtype != FER_FLOAT32) {
    return FER_ROUND_UP_IF_SHRINKING;
  }
  bool shrinks = false;
  bool grows = false;
  for (int64_t index = 0; index < scales->count; index++) {
    const double scale = fer_load_double(FER_FLOAT32, scales->data, index);
    shrinks = shrinks || scale < 1;
    grows = grows || scale > 1;
  }
  if (!shrinks) {
    return FER_ROUND_DOWN;
  }
  return grows ? FER_ROUND_UP_IF_SHRINKING : FER_ROUND_UP;
}

static fer_status replace_old_resize(fer_node* node, fer_resize_rounding rounding) {
  fer_builder builder = fer_builder_before(node);
  const char* mode = fer_node_string(node, "mode", "nearest");
  fer_edge* result =
      fer_build(&builder, "Resize", fer_node_input(node, 0), NULL, fer_node_input(node, 1));
  fer_node* resize = fer_built(result);
  fer_set_string(&builder, resize, "mode", fer_text_equal(mode, "bilinear") ? "linear" : mode);
  fer_set_string(&builder, resize, "coordinate_transformation_mode", "asymmetric");
  fer_set_string(&builder, resize, "nearest_mode", roundings[rounding]);
  return fer_builder_replace(&builder, result);
}

static fer_status resize_upgrade(fer_node* node) {
  return node->opset < 11 ? replace_old_resize(node, old_rounding(fer_node_constant(node, 1)))
                          : FER_OK;
}

static fer_status upsample_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const float planar[] = {1, 1, fer_node_float(node, "height_scale", 0),
                          fer_node_float(node, "width_scale", 0)};
  const fer_floats scales = node->opset < 7 ? (fer_floats){planar, FER_COUNT_OF(planar)}
                                            : fer_node_floats(node, "scales");
  if (node->opset < 9 && scales.count != 0) {
    const fer_shape shape = FER_SHAPE((fer_dim)scales.count);
    fer_set_input(&builder, node, 1,
                  fer_build_constant(&builder, FER_FLOAT32, &shape, scales.items));
    fer_node_remove_attribute(node, "scales");
    fer_node_remove_attribute(node, "height_scale");
    fer_node_remove_attribute(node, "width_scale");
  }
  return builder.status;
}

static fer_status upsample_expand(fer_node* node) {
  return replace_old_resize(node, FER_ROUND_DOWN);
}

const fer_op fer_resize_ops[] = {
    {.type = "Resize",
     .inputs = "T tensor? float32? int64?",
     .outputs = "T",
     .dtypes = FER_UNPACKED_DTYPES,
     .attributes = "antialias:int axes:ints coordinate_transformation_mode:string "
                   "cubic_coeff_a:float exclude_outside:int extrapolation_value:float "
                   "keep_aspect_ratio_policy:string mode:string nearest_mode:string",
     .shape_inputs = FER_INPUT(ROI) | FER_INPUT(SCALES) | FER_INPUT(SIZES),
     .upgrade = resize_upgrade,
     .types = resize_types,
     .shape = resize_shape},
    {.type = "Upsample",
     .inputs = "T float32",
     .outputs = "T",
     .attributes = "mode:string",
     .upgrade = upsample_upgrade,
     .expand = upsample_expand},
    {0},
};
