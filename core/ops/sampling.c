/* Detection and sampling: NonMaxSuppression, regions of interest, grids, DeformConv and Col2Im. */
#include "core/ops/sampling.h"

#include "core/ops/families.h"
#include "core/ops/rules.h"

enum { MAX_SAMPLING_RATIO = 1024 };

static fer_status suppression_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 0, "boxes", 3));
  const fer_dim* boxes = fer_input_shape(inference, 0)->dims;
  FER_TRY(fer_require_shape(inference, 0, "boxes", &FER_SHAPE(boxes[0], boxes[1], 4)));
  FER_TRY(
      fer_require_shape(inference, 1, "scores", &FER_SHAPE(boxes[0], FER_DIM_UNKNOWN, boxes[1])));
  for (int i = 2; i < inference->node->input_count; i++) {
    if (fer_input(inference, i) != NULL && fer_input_count(inference, i) > 1) {
      return fer_reject(inference, "input %d must be a scalar, not of shape %s", i,
                        fer_shape_text(fer_input_shape(inference, i)).chars);
    }
  }
  const int64_t format = fer_node_integer(inference->node, "center_point_box", 0);
  if (format != 0 && format != 1) {
    return fer_reject(inference, "center_point_box must be 0 or 1, not %lld", (long long)format);
  }
  fer_set_output_shape(inference, 0, &FER_SHAPE(FER_DIM_UNKNOWN, 3));
  return FER_OK;
}

/* ---- Regions of interest ---- */

fer_status fer_roi_alignment_of(const fer_node* node, fer_roi_alignment* out_alignment) {
  static const char* const modes[] = {"avg", "max", NULL};
  static const char* const coordinates[] = {"half_pixel", "output_half_pixel", NULL};
  int mode = 0;
  int coordinate = 0;
  FER_TRY(fer_node_choice(node, "mode", modes, &mode));
  FER_TRY(fer_node_choice(node, "coordinate_transformation_mode", coordinates, &coordinate));
  const int64_t ratio = fer_node_integer(node, "sampling_ratio", 0);
  if (ratio > MAX_SAMPLING_RATIO) {
    return fer_node_fail(node, FER_INVALID_MODEL, "sampling_ratio must be at most %d, not %lld",
                         MAX_SAMPLING_RATIO, (long long)ratio);
  }
  *out_alignment = (fer_roi_alignment){.take_largest = mode == 1,
                                       .half_pixel = coordinate == 0,
                                       .sampling_ratio = ratio > 0 ? ratio : 0,
                                       .scale = fer_node_float(node, "spatial_scale", 1)};
  return FER_OK;
}

static fer_status roi_align_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 16) {
    fer_set_string(&builder, node, "coordinate_transformation_mode", "output_half_pixel");
  }
  return builder.status;
}

static fer_status pooled_regions_shape(const fer_inference* inference, int64_t columns,
                                       int64_t height, int64_t width) {
  FER_TRY(fer_require_rank(inference, 0, "X", 4));
  FER_TRY(fer_require_shape(inference, 1, "rois", &FER_SHAPE(FER_DIM_UNKNOWN, columns)));
  if (height < 1 || width < 1) {
    return fer_reject(inference, "the pooled size must be positive, not %lld by %lld",
                      (long long)height, (long long)width);
  }
  const fer_dim regions = fer_input_shape(inference, 1)->dims[0];
  FER_TRY(fer_require_shape(inference, 2, "batch_indices", &FER_SHAPE(regions)));
  fer_set_output_shape(inference, 0,
                       &FER_SHAPE(regions, fer_input_shape(inference, 0)->dims[1], height, width));
  return FER_OK;
}

static fer_status roi_align_shape(const fer_inference* inference) {
  fer_roi_alignment alignment;
  FER_TRY(fer_roi_alignment_of(inference->node, &alignment));
  return pooled_regions_shape(inference, 4, fer_node_integer(inference->node, "output_height", 1),
                              fer_node_integer(inference->node, "output_width", 1));
}

static fer_status roi_pool_shape(const fer_inference* inference) {
  const fer_integers pooled = fer_node_integers(inference->node, "pooled_shape");
  if (pooled.count != 2) {
    return fer_reject(inference, "pooled_shape must have 2 items, not %zu", pooled.count);
  }
  return pooled_regions_shape(inference, 5, pooled.items[0], pooled.items[1]);
}

/* ---- Grids ---- */

fer_status fer_grid_sampling_of(const fer_node* node, fer_grid_sampling* out_sampling) {
  static const char* const modes[] = {"linear", "nearest", "cubic", NULL};
  static const char* const paddings[] = {"zeros", "border", "reflection", NULL};
  out_sampling->align_corners = fer_node_integer(node, "align_corners", 0) != 0;
  FER_TRY(fer_node_choice(node, "mode", modes, &out_sampling->mode));
  return fer_node_choice(node, "padding_mode", paddings, &out_sampling->padding);
}

static fer_status grid_sample_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const char* mode = fer_node_string(node, "mode", "");
  if (fer_text_equal(mode, "bilinear")) {
    fer_set_string(&builder, node, "mode", "linear");
  } else if (fer_text_equal(mode, "bicubic")) {
    fer_set_string(&builder, node, "mode", "cubic");
  }
  return builder.status;
}

static fer_status grid_sample_types(const fer_inference* inference) {
  fer_grid_sampling sampling;
  FER_TRY(fer_grid_sampling_of(inference->node, &sampling));
  if (!fer_dtype_in(fer_input_dtype(inference, 1), FER_FLOATS)) {
    return fer_reject(inference, "grid must hold floating-point numbers, not %s",
                      fer_dtype_name(fer_input_dtype(inference, 1)));
  }
  if (sampling.mode != FER_GRID_NEAREST &&
      !fer_dtype_in(fer_input_dtype(inference, 0), FER_NUMBERS | FER_ONLY(FER_BOOL))) {
    return fer_reject(inference, "cannot interpolate %s; use the mode \"nearest\"",
                      fer_dtype_name(fer_input_dtype(inference, 0)));
  }
  return FER_OK;
}

static fer_status require_sampled_rank(const fer_inference* inference) {
  const fer_shape* image = fer_input_shape(inference, 0);
  if (image->rank < 3 || image->rank > 2 + FER_MAX_SAMPLED_RANK) {
    return fer_reject(inference, "X must have a batch, channels and 1 to %d spatial axes, not %s",
                      FER_MAX_SAMPLED_RANK, fer_shape_text(image).chars);
  }
  return FER_OK;
}

static fer_status grid_sample_shape(const fer_inference* inference) {
  FER_TRY(require_sampled_rank(inference));
  fer_shape shape = *fer_input_shape(inference, 0);
  fer_shape grid = fer_shape_of_rank(shape.rank);
  grid.dims[0] = shape.dims[0];
  grid.dims[shape.rank - 1] = shape.rank - 2;
  FER_TRY(fer_require_shape(inference, 1, "grid", &grid));
  for (int axis = 2; axis < shape.rank; axis++) {
    shape.dims[axis] = fer_input_shape(inference, 1)->dims[axis - 1];
  }
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status read_sizes(const fer_inference* inference, int index, const char* what,
                             fer_list* out_sizes) {
  FER_TRY(fer_require_rank(inference, index, what, 1));
  FER_TRY(fer_input_list(inference, index, out_sizes));
  for (int i = 0; i < out_sizes->count; i++) {
    const fer_dim size = out_sizes->items[i];
    if (fer_dim_is_known(size) && (size < 0 || size > FER_MAX_ELEMENTS)) {
      return fer_reject(inference, "%s holds %lld, which is no size", what, (long long)size);
    }
  }
  return FER_OK;
}

static fer_status affine_grid_shape(const fer_inference* inference) {
  fer_list size;
  FER_TRY(read_sizes(inference, 1, "size", &size));
  if (size.count < 0) {
    return FER_OK;
  }
  if (size.count != 4 && size.count != 5) {
    return fer_reject(inference, "size must have 4 or 5 items, not %d", size.count);
  }
  const int rank = size.count - 2;
  FER_TRY(fer_require_shape(inference, 0, "theta", &FER_SHAPE(size.items[0], rank, rank + 1)));
  fer_shape shape = {.rank = size.count, .dims = {fer_input_shape(inference, 0)->dims[0]}};
  for (int axis = 0; axis < rank; axis++) {
    shape.dims[1 + axis] = size.items[2 + axis];
  }
  shape.dims[1 + rank] = rank;
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

/* ---- DeformConv ---- */

static fer_status check_deformation(const fer_inference* inference, fer_convolution* out) {
  FER_TRY(require_sampled_rank(inference));
  const fer_shape* weights = fer_input_shape(inference, 1);
  fer_symbols* symbols = inference->symbols;
  FER_TRY(
      fer_convolution_of(inference->node, symbols, fer_input_shape(inference, 0), weights, out));
  const int64_t groups = fer_node_integer(inference->node, "offset_group", 1);
  if (groups < 1 || (fer_dim_is_known(out->input_channels) && out->input_channels % groups != 0)) {
    return fer_reject(inference, "offset_group, %lld, must divide the channels of X, %s",
                      (long long)groups, fer_shape_text(fer_input_shape(inference, 0)).chars);
  }
  const fer_dim taps = fer_dims_product(inference, weights, 2, weights->rank);
  const fer_dim points = fer_dim_multiply(symbols, taps, groups);
  const fer_dim coordinates = fer_dim_multiply(symbols, points, out->window.rank);
  if (groups > FER_MAX_ELEMENTS || (fer_dim_is_known(taps) && !fer_dim_is_known(coordinates))) {
    return fer_reject(inference, "offset_group, %lld, is too large", (long long)groups);
  }
  fer_shape shape = fer_window_output_shape(&out->window, out->batch, coordinates, false);
  FER_TRY(fer_require_shape(inference, 2, "offset", &shape));
  shape.dims[1] = points;
  FER_TRY(fer_require_shape(inference, 4, "mask", &shape));
  return fer_require_shape(inference, 3, "B", &FER_SHAPE(out->output_channels));
}

static fer_status deform_conv_shape(const fer_inference* inference) {
  fer_convolution convolution;
  FER_TRY(check_deformation(inference, &convolution));
  const fer_shape shape = fer_convolution_output_shape(&convolution);
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

/* What each tap reads: [batch, groups, a group's channels * taps, output positions]. */
static fer_status deformed_columns_shape(const fer_inference* inference) {
  fer_convolution convolution;
  FER_TRY(check_deformation(inference, &convolution));
  const fer_shape* weights = fer_input_shape(inference, 1);
  const fer_shape* offsets = fer_input_shape(inference, 2);
  fer_set_output_shape(inference, 0,
                       &FER_SHAPE(convolution.batch, convolution.groups,
                                  fer_dims_product(inference, weights, 1, weights->rank),
                                  fer_dims_product(inference, offsets, 2, offsets->rank)));
  return FER_OK;
}

static fer_edge* build_dims(fer_builder* builder, fer_edge* input, int64_t start, int64_t end) {
  fer_edge* dims = fer_build(builder, "Shape", input);
  fer_set_integer(builder, fer_built(dims), "start", start);
  fer_set_integer(builder, fer_built(dims), "end", end);
  return dims;
}

static fer_edge* build_reshape(fer_builder* builder, fer_edge* input, fer_edge* first,
                               fer_edge* second, fer_edge* third) {
  fer_edge* shape = fer_build(builder, "Concat", first, second, third);
  fer_set_integer(builder, fer_built(shape), "axis", 0);
  fer_edge* result = fer_build(builder, "Reshape", input, shape);
  fer_set_integer(builder, fer_built(result), "allowzero", 1);
  return result;
}

static fer_status deform_conv_expand(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* x = fer_node_input(node, 0);
  fer_edge* weights = fer_node_input(node, 1);
  fer_edge* offsets = fer_node_input(node, 2);
  fer_edge* bias = fer_node_input(node, 3);
  fer_edge* columns = fer_build(&builder, "ferrule.DeformedColumns", x, weights, offsets, bias,
                                fer_node_input(node, 4));
  fer_copy_attributes(&builder, fer_built(columns), node);
  fer_edge* groups = fer_build_list(&builder, fer_node_integer(node, "group", 1));
  fer_edge* filters = build_dims(&builder, weights, 0, 1);
  fer_edge* rows = fer_build(&builder, "Div", filters, groups);
  fer_edge* depth = build_dims(&builder, fer_build(&builder, "Flatten", weights), 1, 2);
  fer_edge* y =
      fer_build(&builder, "MatMul", build_reshape(&builder, weights, groups, rows, depth), columns);
  if (bias != NULL) {
    fer_edge* column = build_reshape(&builder, bias, groups, rows, fer_build_list(&builder, 1));
    y = fer_build(&builder, "Add", y, column);
  }
  fer_edge* batch = build_dims(&builder, x, 0, 1);
  fer_edge* spatial = build_dims(&builder, offsets, 2, FER_MAX_RANK);
  return fer_builder_replace(&builder, build_reshape(&builder, y, batch, filters, spatial));
}

/* ---- Col2Im ---- */

/* Checks the columns against a window, and gives the number of channels. */
static fer_status check_columns(const fer_inference* inference, const fer_window* window,
                                fer_dim* out_channels) {
  const fer_shape* columns = fer_input_shape(inference, 0);
  fer_dim taps = 1;
  fer_dim positions = 1;
  for (int axis = 0; axis < window->rank; axis++) {
    taps = fer_dim_multiply(inference->symbols, taps, window->axes[axis].kernel);
    positions = fer_dim_multiply(inference->symbols, positions, window->axes[axis].output);
  }
  *out_channels = fer_dim_divide(inference->symbols, columns->dims[1], taps);
  const fer_dim rows = fer_dim_multiply(inference->symbols, *out_channels, taps);
  if (inference->symbols == NULL && !(fer_dim_is_known(rows) && fer_dim_is_known(positions))) {
    return fer_reject(inference, "image_shape and block_shape are too large");
  }
  return fer_require_shape(inference, 0, "input", &FER_SHAPE(columns->dims[0], rows, positions));
}

static fer_status col2im_shape(const fer_inference* inference) {
  fer_list image;
  fer_list block;
  FER_TRY(fer_require_rank(inference, 0, "input", 3));
  FER_TRY(read_sizes(inference, 1, "image_shape", &image));
  FER_TRY(read_sizes(inference, 2, "block_shape", &block));
  if (image.count < 0 || block.count < 0) {
    return FER_OK;
  }
  if (image.count != block.count || image.count < 1 || image.count > FER_MAX_SPATIAL) {
    return fer_reject(
        inference, "image_shape and block_shape must have one length, from 1 to %d, not %d and %d",
        FER_MAX_SPATIAL, image.count, block.count);
  }
  fer_window window;
  FER_TRY(fer_window_of(inference->node, inference->symbols, image.count, image.items, block.items,
                        &window));
  fer_shape shape = {.rank = 2 + image.count, .dims = {fer_input_shape(inference, 0)->dims[0]}};
  FER_TRY(check_columns(inference, &window, &shape.dims[1]));
  for (int axis = 0; axis < image.count; axis++) {
    shape.dims[2 + axis] = image.items[axis];
  }
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

#define DEFORMATION                                              \
  .inputs = "T T T T? T?", .outputs = "T", .dtypes = FER_FLOATS, \
  .attributes = FER_WINDOW_ATTRIBUTES "kernel_shape:ints group:int offset_group:int"

const fer_op fer_sampling_ops[] = {
    {.type = "NonMaxSuppression",
     .inputs = "T T int64? T? T?",
     .outputs = "int64",
     .dtypes = FER_FLOATS,
     .attributes = "center_point_box:int",
     .flags = FER_OP_DYNAMIC,
     .shape = suppression_shape},
    {.type = "RoiAlign",
     .inputs = "T T int64",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "coordinate_transformation_mode:string mode:string output_height:int "
                   "output_width:int sampling_ratio:int spatial_scale:float",
     .upgrade = roi_align_upgrade,
     .shape = roi_align_shape},
    {.type = "MaxRoiPool",
     .inputs = "T T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "pooled_shape:ints! spatial_scale:float",
     .shape = roi_pool_shape},
    {.type = "GridSample",
     .inputs = "T U",
     .outputs = "T",
     .dtypes = FER_UNPACKED_DTYPES & ~FER_TINY_FLOATS,
     .attributes = "align_corners:int mode:string padding_mode:string",
     .upgrade = grid_sample_upgrade,
     .types = grid_sample_types,
     .shape = grid_sample_shape},
    {.type = "AffineGrid",
     .inputs = "T int64",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "align_corners:int",
     .shape_inputs = FER_INPUT(1),
     .shape = affine_grid_shape},
    {.type = "DeformConv", DEFORMATION, .shape = deform_conv_shape, .expand = deform_conv_expand},
    {.type = "ferrule.DeformedColumns", DEFORMATION, .shape = deformed_columns_shape},
    {.type = "Col2Im",
     .inputs = "T int64 int64",
     .outputs = "T",
     .dtypes = FER_NUMBERS | FER_ONLY(FER_BOOL),
     .attributes = FER_WINDOW_ATTRIBUTES,
     .shape_inputs = FER_INPUT(1) | FER_INPUT(2),
     .shape = col2im_shape},
    {0},
};
