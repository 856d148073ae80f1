/* Operators that read an image between its pixels, or add a window's columns back into one. */
#include "core/ops/sampling.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/window.h"
#include "shaders/deform.h"
#include "shaders/join_columns.h"
#include "shaders/sample_grid.h"

static fer_status reshape_deformed_columns(fer_call* call) {
  const fer_shape* image = &call->inputs[0].shape;
  fer_convolution convolution;
  FER_TRY(fer_convolution_of(call->node, NULL, image, &call->inputs[1].shape, &convolution));
  fer_deform_job job = {
      .grid = fer_grid_of_items(call, call->outputs[0].count),
      .x = fer_bind_input(0),
      .offsets = fer_bind_input(2),
      .mask = fer_bind_input(4),
      .y = fer_bind_output(0),
      .count = (uint32_t)call->outputs[0].count,
      .rank = convolution.window.rank,
      .group_channels =
          (int32_t)(image->dims[1] / fer_node_integer(call->node, "offset_group", 1))};
  FER_TRY(fer_gpu_encode_window(call, &convolution.window, job.window));
  return fer_launch_deform(call, &job);
}

static fer_status reshape_col2im(fer_call* call) {
  const fer_operand* image = &call->outputs[0];
  fer_window window;
  FER_TRY(fer_window_of(call->node, NULL, image->shape.rank - 2, &image->shape.dims[2],
                        call->inputs[2].data, &window));
  fer_join_columns_job job = {.grid = fer_grid_of_items(call, image->count),
                              .x = fer_bind_input(0),
                              .y = fer_bind_output(0),
                              .count = (uint32_t)image->count};
  FER_TRY(fer_gpu_encode_window(call, &window, job.window));
  return fer_launch_join_columns(call, &job);
}

static fer_status reshape_grid_sample(fer_call* call) {
  const fer_shape* image = &call->inputs[0].shape;
  const fer_operand* output = &call->outputs[0];
  fer_grid_sampling sampling;
  FER_TRY(fer_grid_sampling_of(call->node, &sampling));
  fer_sample_grid_job job = {
      .grid = fer_grid_of_items(call, output->count),
      .x = fer_bind_input(0),
      .points = fer_bind_input(1),
      .y = fer_bind_output(0),
      .count = (uint32_t)output->count,
      .rank = (uint32_t)image->rank - 2,
      .pixels = (uint32_t)fer_shape_product(image, 2, image->rank),
      .channels = (uint32_t)image->dims[1],
      .point_count = (uint32_t)fer_shape_product(&output->shape, 2, image->rank),
      .mode = (uint32_t)sampling.mode,
      .padding = (uint32_t)sampling.padding,
      .align_corners = sampling.align_corners};
  for (uint32_t axis = 0; axis < job.rank; axis++) {
    job.sizes[axis] = (uint32_t)image->dims[image->rank - 1 - axis];
  }
  return fer_launch_sample_grid(call, &job);
}

static bool is_small_image(const fer_edge* edge) {
  const int rank = edge != NULL ? fer_edge_shape(edge)->rank : FER_RANK_UNKNOWN;
  return rank != FER_RANK_UNKNOWN && rank <= FER_GPU_WINDOW_RANK + 2;
}

static bool accepts_sampling(const fer_node* node) {
  return is_small_image(fer_node_input(node, 0)) && fer_inputs_are_in(node, 0, FER_GPU_FLOATS) &&
         fer_gpu_fits_bindings(node);
}

static bool accepts_col2im(const fer_node* node) {
  return is_small_image(fer_node_output(node, 0)) && fer_gpu_fits_bindings(node);
}

const fer_kernel fer_gpu_sampling_kernels[] = {
    {.op = "Col2Im",
     .dtypes = FER_GPU_FLOATS,
     .accepts = accepts_col2im,
     .reshape = reshape_col2im},
    {.op = "GridSample",
     .dtypes = FER_GPU_FLOATS,
     .accepts = accepts_sampling,
     .reshape = reshape_grid_sample},
    {.op = "ferrule.DeformedColumns",
     .dtypes = FER_GPU_FLOATS,
     .accepts = accepts_sampling,
     .reshape = reshape_deformed_columns},
    {0},
};
