/* Between images and the columns that a sliding window sees: the first half of DeformConv, and
 * Col2Im. */
#include <string.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/interpolation.h"
#include "core/base/checked.h"
#include "core/ops/sampling.h"

enum { POINTS_IN_BLOCK = 256 };

typedef struct column_plan {
  fer_window window;
  int64_t pixels;    /* in one channel of the image */
  int64_t taps;      /* of the window */
  int64_t positions; /* of the window */
  int64_t offset_groups;
  fer_worker_scratch scratch;
} column_plan;

static void measure_window(column_plan* plan) {
  plan->pixels = fer_window_input_count(&plan->window);
  plan->taps = fer_window_tap_count(&plan->window);
  plan->positions = fer_window_output_count(&plan->window);
}

/* A `row` is one tap of one offset group of one image, as in the mask. */
static void find_deformed_taps(const fer_call* call, int64_t row, int64_t position,
                               fer_tap* out_taps) {
  const column_plan* plan = call->prepared;
  const fer_window* window = &plan->window;
  double coordinates[FER_MAX_SAMPLED_RANK];
  int64_t tap = row % plan->taps;
  int64_t rest = position;
  for (int i = window->rank - 1; i >= 0; i--) {
    const fer_window_axis* axis = &window->axes[i];
    const int64_t regular = (rest % axis->output * axis->stride) +
                            (tap % axis->kernel * axis->dilation) - axis->pad_begin;
    const int64_t offset_index = (((row * window->rank) + i) * plan->positions) + position;
    coordinates[i] = (double)regular + fer_element(&call->inputs[2], offset_index);
    rest /= axis->output;
    tap /= axis->kernel;
  }
  const fer_operand* mask = fer_call_input(call, 4);
  out_taps[0] =
      (fer_tap){0, mask != NULL ? fer_element(mask, (row * plan->positions) + position) : 1};
  for (int i = 0; i < window->rank; i++) {
    fer_tap axis_taps[2];
    fer_linear_taps(coordinates[i], window->axes[i].input, axis_taps);
    fer_extend_taps(out_taps, 1 << i, axis_taps, 2, window->axes[i].input);
  }
}

static void deform_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const column_plan* plan = call->prepared;
  const int corners = 1 << plan->window.rank;
  const int64_t channels = call->inputs[0].shape.dims[1] / plan->offset_groups;
  fer_tap* taps = fer_scratch_of_worker(call, plan->scratch, worker);
  for (int64_t row = begin; row < end; row++) {
    const int64_t first_channel = row / plan->taps * channels;
    const int64_t output_row = (first_channel * plan->taps) + (row % plan->taps);
    for (int64_t first = 0; first < plan->positions; first += POINTS_IN_BLOCK) {
      const int64_t count = fer_min(POINTS_IN_BLOCK, plan->positions - first);
      for (int64_t i = 0; i < count; i++) {
        find_deformed_taps(call, row, first + i, taps + (i * corners));
      }
      const fer_channel_layout from = {&call->inputs[0], first_channel * plan->pixels,
                                       plan->pixels};
      const fer_channel_layout to = {&call->outputs[0], (output_row * plan->positions) + first,
                                     plan->taps * plan->positions};
      fer_apply_taps(from, to, channels, taps, corners, count);
    }
  }
}

static fer_status deform_reshape(fer_call* call) {
  column_plan* plan = call->prepared;
  fer_convolution convolution;
  FER_TRY(fer_convolution_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape,
                             &convolution));
  plan->window = convolution.window;
  plan->offset_groups = fer_node_integer(call->node, "offset_group", 1);
  measure_window(plan);
  return fer_reserve_for_workers(call, POINTS_IN_BLOCK << plan->window.rank, sizeof(fer_tap),
                                 &plan->scratch);
}

static fer_status deform_run(fer_call* call) {
  const column_plan* plan = call->prepared;
  const int64_t rows = call->inputs[0].shape.dims[0] * plan->offset_groups * plan->taps;
  fer_threads_split(call->threads, rows, 16 * call->outputs[0].count / rows, deform_task, call);
  return FER_OK;
}

/* ---- Col2Im ---- */

static void accumulate(const fer_operand* image, int64_t to, int64_t stride,
                       const fer_operand* columns, int64_t from, int64_t count) {
  const fer_dtype dtype = image->dtype;
  if (dtype == FER_FLOAT32) {
    for (int64_t i = 0; i < count; i++) {
      ((float*)image->data)[to + (i * stride)] += ((const float*)columns->data)[from + i];
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    const int64_t target = to + (i * stride);
    if (dtype == FER_FLOAT64) {
      ((double*)image->data)[target] += ((const double*)columns->data)[from + i];
    } else {
      const uint64_t sum = (uint64_t)fer_load_integer(dtype, image->data, target) +
                           (uint64_t)fer_load_integer(dtype, columns->data, from + i);
      fer_store_integer(dtype, image->data, target, (int64_t)sum);
    }
  }
}

static void col2im_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const column_plan* plan = call->prepared;
  const fer_operand* image = &call->outputs[0];
  memset((char*)image->data + fer_dtype_bytes(image->dtype, begin * plan->pixels), 0,
         fer_dtype_bytes(image->dtype, (end - begin) * plan->pixels));
  fer_window leading = plan->window;
  const fer_window_axis last = leading.axes[--leading.rank];
  for (int64_t row = begin * plan->taps; row < end * plan->taps; row++) {
    const int64_t tap = row % plan->taps;
    const int64_t shift = (tap % last.kernel * last.dilation) - last.pad_begin;
    const int64_t first = fer_divide_up(fer_max(-shift, 0), last.stride);
    const int64_t past =
        fer_min(fer_divide_up(fer_max(last.input - shift, 0), last.stride), last.output);
    for (int64_t line = 0; line * last.output < plan->positions && first < past; line++) {
      const int64_t source = fer_window_source(&leading, line, tap / last.kernel);
      if (source >= 0) {
        const int64_t to = (row / plan->taps * plan->pixels) + (source * last.input);
        accumulate(image, to + (first * last.stride) + shift, last.stride, &call->inputs[0],
                   (row * plan->positions) + (line * last.output) + first, past - first);
      }
    }
  }
}

static fer_status col2im_reshape(fer_call* call) {
  column_plan* plan = call->prepared;
  const fer_shape* shape = &call->outputs[0].shape;
  FER_TRY(fer_window_of(call->node, NULL, shape->rank - 2, &shape->dims[2], call->inputs[2].data,
                        &plan->window));
  measure_window(plan);
  return FER_OK;
}

static fer_status col2im_run(fer_call* call) {
  const int64_t channels = fer_shape_product(&call->outputs[0].shape, 0, 2);
  fer_threads_split(call->threads, channels, 3 * call->inputs[0].count / channels, col2im_task,
                    call);
  return FER_OK;
}

const fer_kernel fer_cpu_column_kernels[] = {
    {.op = "ferrule.DeformedColumns",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(column_plan),
     .reshape = deform_reshape,
     .run = deform_run},
    {.op = "Col2Im",
     .dtypes = FER_WIDE_FLOATS | FER_INTEGERS | FER_ONLY(FER_BOOL),
     .prepared_size = sizeof(column_plan),
     .reshape = col2im_reshape,
     .run = col2im_run},
    {0},
};
