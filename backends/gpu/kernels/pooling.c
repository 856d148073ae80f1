#include "core/ops/pooling.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/reduce.h"
#include "backends/gpu/kernels/walk.h"
#include "backends/gpu/kernels/window.h"
#include "core/base/checked.h"
#include "shaders/pool.h"
#include "shaders/unpool.h"

static bool is_whole_input(const fer_window* window) {
  bool is_whole = true;
  for (const fer_window_axis* axis = window->axes; axis < window->axes + window->rank; axis++) {
    is_whole = is_whole && axis->output == 1 && axis->kernel == axis->input &&
               axis->pad_begin == 0 && axis->dilation == 1;
  }
  return is_whole;
}

static fer_status reshape_pooling(fer_call* call) {
  const fer_operand* x = &call->inputs[0];
  const int64_t count = call->outputs[0].count;
  fer_pooling pooling;
  FER_TRY(fer_pooling_of(call->node, NULL, &x->shape, &pooling));
  if (pooling.mode == FER_POOLING_AVERAGE && x->count > 0 && is_whole_input(&pooling.window)) {
    const uint32_t spatial = (1U << pooling.window.rank) - 1;
    return fer_gpu_reduce(call, FER_REDUCE_MEAN, spatial << (pooling.channels_last ? 1 : 2));
  }
  const int64_t channels = pooling.channels_last ? pooling.channels : 1;
  const int64_t width = channels % 4 == 0 && fer_dtype_in(x->dtype, FER_GPU_FLOATS) ? 4 : 1;
  fer_pool_job job = {.grid = fer_grid_of_items(call, count / width),
                      .x = fer_bind_input(0),
                      .y = fer_bind_output(0),
                      .indices = fer_bind_output(1),
                      .quads = width == 4,
                      .mode = pooling.mode,
                      .count = (uint32_t)(count / width),
                      .channels = (uint32_t)(channels / width),
                      .counts_padding = pooling.counts_padding,
                      .column_major = pooling.column_major,
                      .exponent = (float)pooling.exponent};
  FER_TRY(fer_gpu_encode_window(call, &pooling.window, job.window));
  call->operations =
      (double)count * (double)fer_min(fer_window_tap_count(&pooling.window), x->count);
  return fer_launch_pool(call, &job);
}

static fer_status reshape_unpool(fer_call* call) {
  FER_TRY(fer_gpu_fill(call, fer_bind_output(0), call->outputs[0].count, 0));
  fer_unpool_job job = {.grid = fer_grid_of_items(call, call->inputs[0].count),
                        .fault.kind = FER_BIND_FAULT,
                        .x = fer_bind_input(0),
                        .indices = fer_bind_input(1),
                        .y = fer_bind_output(0),
                        .reporter = (uint32_t)call->node->step_index + 1,
                        .count = (uint32_t)call->inputs[0].count,
                        .capacity = (uint32_t)call->outputs[0].count};
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_unpool(call, &job);
}

static bool accepts_pooling(const fer_node* node) {
  return fer_rank_is_within(node, 0, FER_GPU_WINDOW_RANK + 2) && fer_node_output(node, 0) != NULL &&
         fer_gpu_fits_bindings(node);
}

#define POOLING(type)                                                   \
  {.op = (type),                                                        \
   .dtypes = FER_GPU_FLOATS | FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8), \
   .accepts = accepts_pooling,                                          \
   .reshape = reshape_pooling}

const fer_kernel fer_gpu_pooling_kernels[] = {
    POOLING("AveragePool"),
    POOLING("GlobalAveragePool"),
    POOLING("GlobalLpPool"),
    POOLING("GlobalMaxPool"),
    POOLING("LpPool"),
    POOLING("MaxPool"),
    POOLING("ferrule.Pooling"),
    {.op = "MaxUnpool",
     .dtypes = FER_GPU_FLOATS,
     .accepts = fer_gpu_fits_bindings,
     .reshape = reshape_unpool},
    {0},
};
