#include "backends/gpu/kernels/window.h"

/* Whether the shader's positions along an axis, and sums of a few, stay within an int. */
static bool fits_shader(const fer_window_axis* axis) {
  const int64_t limit = INT32_MAX / 4;
  return axis->input + axis->pad_begin + axis->pad_end <= limit && axis->stride <= limit &&
         axis->dilation <= limit && axis->kernel <= limit;
}

fer_status fer_gpu_encode_window(const fer_call* call, const fer_window* window,
                                 int32_t* out_words) {
  static const fer_window_axis unit = {
      .input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
  for (int place = 0; place < FER_GPU_WINDOW_RANK; place++) {
    const int index = place - (FER_GPU_WINDOW_RANK - window->rank);
    const fer_window_axis* axis = index >= 0 ? &window->axes[index] : &unit;
    if (window->rank > FER_GPU_WINDOW_RANK || !fits_shader(axis)) {
      return fer_node_fail(call->node, FER_UNSUPPORTED,
                           "its window has too many axes for a GPU, or reaches too far; give the "
                           "node to the CPU in the device map");
    }
    const int64_t fields[FER_GPU_WINDOW_AXIS_WORDS] = {
        axis->input,    axis->output,    axis->kernel, axis->stride,
        axis->dilation, axis->pad_begin, axis->pad_end};
    for (int field = 0; field < FER_GPU_WINDOW_AXIS_WORDS; field++) {
      *out_words++ = (int32_t)fields[field];
    }
  }
  return FER_OK;
}
