#include "core/ops/pooling.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/reduce.h"
#include "core/base/checked.h"
#include "shaders/pool.h"

enum { POOL_RANK = 3 };

static bool is_whole_input(const fer_window* window) {
  bool is_whole = true;
  for (const fer_window_axis* axis = window->axes; axis < window->axes + window->rank; axis++) {
    is_whole = is_whole && axis->output == 1 && axis->kernel == axis->input &&
               axis->pad_begin == 0 && axis->dilation == 1;
  }
  return is_whole;
}

/* Whether the shader's positions along an axis, and sums of a few, stay within an int. */
static bool fits_shader(const fer_window_axis* axis) {
  const int64_t limit = INT32_MAX / 4;
  return axis->input + axis->pad_begin + axis->pad_end <= limit && axis->stride <= limit &&
         axis->dilation <= limit && axis->kernel <= limit;
}

static fer_status describe_window(const fer_call* call, const fer_window* window,
                                  fer_pool_job* job) {
  static const fer_window_axis unit = {
      .input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
  for (int place = 0; place < POOL_RANK; place++) {
    const int index = place - (POOL_RANK - window->rank);
    const fer_window_axis* axis = index >= 0 ? &window->axes[index] : &unit;
    if (window->rank > POOL_RANK || !fits_shader(axis)) {
      return fer_node_fail(call->node, FER_UNSUPPORTED,
                           "its window has too many axes for a GPU, or reaches too far; give the "
                           "node to the CPU in the device map");
    }
    job->inputs[place] = (int32_t)axis->input;
    job->outputs[place] = (int32_t)axis->output;
    job->kernels[place] = (int32_t)axis->kernel;
    job->strides[place] = (int32_t)axis->stride;
    job->dilations[place] = (int32_t)axis->dilation;
    job->pad_begins[place] = (int32_t)axis->pad_begin;
    job->pad_ends[place] = (int32_t)axis->pad_end;
  }
  return FER_OK;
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
  FER_TRY(describe_window(call, &pooling.window, &job));
  call->operations =
      (double)count * (double)fer_min(fer_window_tap_count(&pooling.window), x->count);
  return fer_launch_pool(call, &job);
}

static bool accepts_pooling(const fer_node* node) {
  return fer_rank_is_within(node, 0, POOL_RANK + 2) && fer_node_output(node, 0) != NULL &&
         fer_gpu_fits_bindings(node);
}

#define POOLING(type)                                                   \
  {.op = (type),                                                        \
   .dtypes = FER_GPU_FLOATS | FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8), \
   .accepts = accepts_pooling,                                          \
   .reshape = reshape_pooling}

const fer_kernel fer_gpu_pooling_kernels[] = {
    POOLING("AveragePool"),     POOLING("GlobalAveragePool"),
    POOLING("GlobalLpPool"),    POOLING("GlobalMaxPool"),
    POOLING("LpPool"),          POOLING("MaxPool"),
    POOLING("ferrule.Pooling"), {0},
};
