/* Pooling: a plain path for every case, and a vectorised one for float32 maxima and averages
 * and 8-bit maxima. */
#include "core/ops/pooling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/pooling.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { CHANNEL_CHUNK = 256 };

/* The taps of a window that fall on the input, along one axis. */
typedef struct reach {
  int64_t first; /* an input position */
  int64_t count;
  int64_t divisor; /* the taps that an average counts */
} reach;

/* How many taps of a window from `start` lie before `limit`. */
static int64_t taps_before(const fer_window_axis* axis, int64_t start, int64_t limit) {
  const int64_t distance = fer_max(limit - start, 0);
  return fer_min(axis->dilation == 1 ? distance : fer_divide_up(distance, axis->dilation),
                 axis->kernel);
}

static reach reach_of(const fer_pooling* pooling, int axis_index, int64_t output) {
  const fer_window_axis* axis = &pooling->window.axes[axis_index];
  const int64_t start = (output * axis->stride) - axis->pad_begin;
  const int64_t skipped = taps_before(axis, start, 0);
  const int64_t count = taps_before(axis, start, axis->input) - skipped;
  const int64_t padded = taps_before(axis, start, axis->input + axis->pad_end);
  return (reach){count > 0 ? start + (skipped * axis->dilation) : 0, count,
                 pooling->counts_padding ? padded : count};
}

/* A channels-first tensor is a channels-last one of many images, each with one channel. */
static int64_t adjacent_channels(const fer_pooling* pooling) {
  return pooling->channels_last ? pooling->channels : 1;
}

/* ---- The plain path ---- */

/* The input positions of one window. */
typedef struct region {
  reach reaches[FER_MAX_SPATIAL];
  int64_t count;
  double divisor;
} region;

static region region_of(const fer_pooling* pooling, int64_t position) {
  region region = {.count = 1, .divisor = 1};
  for (int i = pooling->window.rank - 1; i >= 0; i--) {
    const int64_t size = pooling->window.axes[i].output;
    region.reaches[i] = reach_of(pooling, i, position % size);
    region.count *= region.reaches[i].count;
    region.divisor *= (double)region.reaches[i].divisor;
    position /= size;
  }
  return region;
}

static int64_t position_of_tap(const fer_window* window, const region* region, int64_t tap) {
  int64_t position = 0;
  int64_t step = 1;
  for (int i = window->rank - 1; i >= 0; i--) {
    const reach* reach = &region->reaches[i];
    position += (reach->first + ((tap % reach->count) * window->axes[i].dilation)) * step;
    step *= window->axes[i].input;
    tap /= reach->count;
  }
  return position;
}

static int64_t to_column_major(const fer_window* window, int64_t position) {
  int64_t result = 0;
  for (int i = window->rank - 1; i >= 0; i--) {
    result = (result * window->axes[i].input) + (position % window->axes[i].input);
    position /= window->axes[i].input;
  }
  return result;
}

/* Pools the plane whose position p is element first + p * step. For a maximum, also gives its
 * position, or -1 if the window holds only padding. NaNs never win a maximum. */
static double pool_region(const fer_pooling* pooling, const region* region, const fer_operand* x,
                          int64_t first, int64_t step, int64_t* out_position) {
  double total = pooling->mode == FER_POOLING_MAX ? -INFINITY : 0;
  *out_position = -1;
  for (int64_t tap = 0; tap < region->count; tap++) {
    const int64_t position = position_of_tap(&pooling->window, region, tap);
    const double value = fer_load_double(x->dtype, x->data, first + (position * step));
    if (pooling->mode != FER_POOLING_MAX) {
      total += pooling->mode == FER_POOLING_LP ? pow(fabs(value), pooling->exponent) : value;
    } else if (value > total) {
      total = value;
      *out_position = position;
    } else if (tap == 0) {
      *out_position = position;
    }
  }
  if (pooling->mode == FER_POOLING_AVERAGE) {
    return total / fmax(region->divisor, 1);
  }
  return pooling->mode == FER_POOLING_LP ? pow(total, 1 / pooling->exponent) : total;
}

static void pool_elements(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_pooling* pooling = call->prepared;
  const fer_window* window = &pooling->window;
  const fer_operand* indices = fer_call_output(call, 1);
  const int64_t inputs = fer_window_input_count(window);
  const int64_t outputs = fer_window_output_count(window);
  const int64_t step = adjacent_channels(pooling);
  for (int64_t item = begin; item < end; item++) {
    const region region = region_of(pooling, item / step % outputs);
    const int64_t first = (item / step / outputs * inputs * step) + (item % step);
    int64_t position;
    const double result = pool_region(pooling, &region, &call->inputs[0], first, step, &position);
    fer_store_double(call->outputs[0].dtype, call->outputs[0].data, item, result);
    if (indices != NULL && position >= 0) {
      position = first + (pooling->column_major ? to_column_major(window, position) : position);
    }
    if (indices != NULL) {
      ((int64_t*)indices->data)[item] = position;
    }
  }
}

static int64_t window_cost(const fer_window* window) {
  return fer_min(fer_window_tap_count(window), fer_window_input_count(window));
}

static fer_status pooling_reshape(fer_call* call) {
  fer_pooling* pooling = call->prepared;
  FER_TRY(fer_pooling_of(call->node, NULL, &call->inputs[0].shape, pooling));
  call->operations = (double)call->outputs[0].count * (double)window_cost(&pooling->window);
  return FER_OK;
}

static fer_status plain_run(fer_call* call) {
  const fer_pooling* pooling = call->prepared;
  fer_threads_split(call->threads, call->outputs[0].count, 8 * window_cost(&pooling->window),
                    pool_elements, call);
  return FER_OK;
}

/* ---- The vectorised path ---- */

static void set_box_axis(const fer_pooling* pooling, int axis, int64_t output, int64_t step,
                         fer_pooling_box* box, int64_t* first, float* divisor) {
  const reach reach = reach_of(pooling, axis, output);
  const int box_axis = FER_BOX_RANK - pooling->window.rank + axis;
  *first += reach.first * step;
  box->counts[box_axis] = reach.count;
  box->steps[box_axis] = reach.count > 1 ? step * pooling->window.axes[axis].dilation : 0;
  *divisor *= (float)reach.divisor;
}

static void pool_box(const fer_call* call, fer_pooling_box* box, int64_t first, float divisor,
                     int64_t output) {
  const fer_pooling* pooling = call->prepared;
  const fer_pooling_routines* routines = FER_SIMD_SELECT(fer_box_pooling);
  const fer_operand* x = &call->inputs[0];
  if (x->dtype != FER_FLOAT32) {
    box->first = (const uint8_t*)x->data + first;
    routines->largest_bytes(box, x->dtype == FER_INT8, (uint8_t*)call->outputs[0].data + output);
    return;
  }
  float* results = (float*)call->outputs[0].data + output;
  box->first = (const float*)x->data + first;
  if (pooling->mode == FER_POOLING_MAX) {
    routines->largest(box, results);
  } else {
    routines->scaled_sum(box, divisor > 0 ? 1 / divisor : 0, results);
  }
}

/* An item is a chunk of the channels of one row of outputs. */
static void pool_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_pooling* pooling = call->prepared;
  const fer_window_axis* axes = pooling->window.axes;
  const int last = pooling->window.rank - 1;
  const int64_t channels = adjacent_channels(pooling);
  const int64_t chunks = fer_divide_up(channels, CHANNEL_CHUNK);
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel = (item % chunks) * CHANNEL_CHUNK;
    int64_t row = item / chunks;
    const int64_t results = (row * axes[last].output * channels) + channel;
    int64_t row_first = channel;
    fer_pooling_box box = {.counts = {1, 1, 1},
                           .channels = fer_min(channels - channel, CHANNEL_CHUNK)};
    float row_divisor = 1;
    int64_t step = channels * axes[last].input;
    for (int i = last - 1; i >= 0; i--) {
      set_box_axis(pooling, i, row % axes[i].output, step, &box, &row_first, &row_divisor);
      step *= axes[i].input;
      row /= axes[i].output;
    }
    row_first += row * step;
    for (int64_t output = 0; output < axes[last].output; output++) {
      int64_t first = row_first;
      float divisor = row_divisor;
      set_box_axis(pooling, last, output, channels, &box, &first, &divisor);
      pool_box(call, &box, first, divisor, results + (output * channels));
    }
  }
}

static bool can_vectorise(const fer_call* call) {
  const fer_pooling* pooling = call->prepared;
  const fer_dtype dtype = call->inputs[0].dtype;
  const bool has_routine = dtype == FER_INT8 || dtype == FER_UINT8
                               ? pooling->mode == FER_POOLING_MAX
                               : dtype == FER_FLOAT32 && pooling->mode != FER_POOLING_LP;
  return has_routine && call->inputs[0].count > 0 && fer_call_output(call, 1) == NULL &&
         pooling->window.rank >= 1 && pooling->window.rank <= FER_BOX_RANK;
}

static fer_status pooling_run(fer_call* call) {
  if (!can_vectorise(call)) {
    return plain_run(call);
  }
  const fer_pooling* pooling = call->prepared;
  const int64_t width = pooling->window.axes[pooling->window.rank - 1].output;
  const int64_t rows = call->outputs[0].count / adjacent_channels(pooling) / width;
  const int64_t items = rows * fer_divide_up(adjacent_channels(pooling), CHANNEL_CHUNK);
  const double cost = fmin(call->operations / (double)items, INT32_MAX);
  fer_threads_split(call->threads, items, (int64_t)cost, pool_rows, call);
  return FER_OK;
}

/* ---- MaxUnpool ---- */

static fer_status unpool_run(fer_call* call) {
  const fer_operand* x = &call->inputs[0];
  const fer_operand* y = &call->outputs[0];
  const int64_t* indices = call->inputs[1].data;
  const size_t size = fer_dtype_size(x->dtype);
  memset(y->data, 0, fer_operand_bytes(y));
  for (int64_t i = 0; i < x->count; i++) {
    const int64_t index = indices[i];
    if (index < 0 || index >= y->count) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "index %" PRId64 " is outside the output %s", index,
                           fer_shape_text(&y->shape).chars);
    }
    memcpy((char*)y->data + (index * size), (const char*)x->data + (i * size), size);
  }
  return FER_OK;
}

#define POOLING_KERNEL(type)                                                             \
  {type, .dtypes = FER_WIDE_FLOATS | FER_INTEGERS, .prepared_size = sizeof(fer_pooling), \
   .reshape = pooling_reshape, .run = pooling_run}

const fer_kernel fer_cpu_pooling_kernels[] = {
    POOLING_KERNEL("MaxPool"),
    POOLING_KERNEL("AveragePool"),
    POOLING_KERNEL("LpPool"),
    POOLING_KERNEL("GlobalMaxPool"),
    POOLING_KERNEL("GlobalAveragePool"),
    POOLING_KERNEL("GlobalLpPool"),
    POOLING_KERNEL("ferrule.Pooling"),
    {"MaxUnpool", .dtypes = FER_FLOATS, .run = unpool_run},
    {0},
};
