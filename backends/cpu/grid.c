/* GridSample and AffineGrid. */
#include <math.h>
#include <string.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/interpolation.h"
#include "core/base/checked.h"
#include "core/ops/sampling.h"

enum { TAPS_IN_BLOCK = 1024 };

typedef struct grid_plan {
  fer_grid_sampling sampling;
  int rank; /* spatial */
  int taps_on_axis;
  int taps;       /* of one point */
  int64_t pixels; /* in one channel of the input */
  int64_t points; /* in one channel of the output */
  int64_t block;  /* points whose taps are held at once */
  fer_worker_scratch scratch;
} grid_plan;

/* A float32 grid is scaled in float32, since that decides which pixel is nearest on a tie. */
static double pixel_coordinate(const fer_operand* grid, int64_t index, int64_t size, bool aligned) {
  const double value = fer_element(grid, index);
  if (grid->dtype == FER_FLOAT64) {
    return aligned ? (value + 1) / 2 * (double)(size - 1) : (((value + 1) * (double)size) - 1) / 2;
  }
  const float shifted = (float)value + 1;
  return aligned ? shifted / 2 * (float)(size - 1) : ((shifted * (float)size) - 1) / 2;
}

/* Applies the padding to a finite coordinate. */
static double fold(const fer_grid_sampling* sampling, double coordinate, int64_t size) {
  const double last = (double)(size - 1);
  if (sampling->padding == FER_GRID_ZEROS || (coordinate >= 0 && coordinate <= last)) {
    return coordinate;
  }
  if (sampling->padding == FER_GRID_REFLECTION && size > 1) {
    const double margin = sampling->align_corners ? 0 : 0.5;
    const double span = last + (2 * margin);
    const double along = fmod(fabs(coordinate + margin), 2 * span);
    coordinate = (along > span ? (2 * span) - along : along) - margin;
  }
  return fmax(fmin(coordinate, last), 0);
}

static fer_tap tap_at(double position, int64_t size, double weight) {
  return (fer_tap){position >= 0 && position < (double)size ? (int64_t)position : -1, weight};
}

/* Keys' kernel with a = -0.75, at a distance of at most 2. */
static double cubic_weight(double distance) {
  if (distance <= 1) {
    return (((1.25 * distance) - 2.25) * distance * distance) + 1;
  }
  return (((((-0.75 * distance) + 3.75) * distance) - 6) * distance) + 3;
}

static void find_axis_taps(const fer_grid_sampling* sampling, double coordinate, int64_t size,
                           fer_tap* out_taps) {
  if (!isfinite(coordinate)) {
    coordinate = coordinate > 0 ? 0x1p50 : -0x1p50;
  }
  if (sampling->mode == FER_GRID_LINEAR) {
    fer_linear_taps(fold(sampling, coordinate, size), size, out_taps);
  } else if (sampling->mode == FER_GRID_NEAREST) {
    out_taps[0] = tap_at(fold(sampling, rint(coordinate), size), size, 1);
  } else {
    const double low = floor(coordinate);
    for (int i = 0; i < 4; i++) {
      const double weight = cubic_weight(fabs(coordinate - low - (i - 1)));
      out_taps[i] = tap_at(fold(sampling, low + (i - 1), size), size, weight);
    }
  }
}

static void find_taps(const fer_call* call, int64_t point, fer_tap* taps) {
  const grid_plan* plan = call->prepared;
  int count = 1;
  taps[0] = (fer_tap){0, 1};
  for (int axis = 0; axis < plan->rank; axis++) {
    const int64_t size = call->inputs[0].shape.dims[2 + axis];
    const double coordinate =
        pixel_coordinate(&call->inputs[1], ((point + 1) * plan->rank) - 1 - axis, size,
                         plan->sampling.align_corners);
    fer_tap axis_taps[4];
    find_axis_taps(&plan->sampling, coordinate, size, axis_taps);
    count = fer_extend_taps(taps, count, axis_taps, plan->taps_on_axis, size);
  }
}

/* For the types that a double cannot carry. */
static void copy_nearest(const fer_operand* input, int64_t input_index, const fer_tap* taps,
                         int64_t points, const fer_operand* output, int64_t output_index) {
  const int64_t size = (int64_t)fer_dtype_size(input->dtype);
  char* to = (char*)output->data + (output_index * size);
  memset(to, 0, (size_t)(points * size));
  for (int64_t i = 0; i < points; i++) {
    if (taps[i].index >= 0) {
      memcpy(to + (i * size), (const char*)input->data + ((input_index + taps[i].index) * size),
             (size_t)size);
    }
  }
}

static void grid_sample_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const grid_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const int64_t channels = input->shape.dims[1];
  fer_tap* taps = fer_scratch_of_worker(call, plan->scratch, worker);
  while (begin < end) {
    const int64_t image = begin / plan->points;
    const int64_t first = begin % plan->points;
    const int64_t count = fer_min(fer_min(end - begin, plan->points - first), plan->block);
    for (int64_t i = 0; i < count; i++) {
      find_taps(call, begin + i, taps + (i * plan->taps));
    }
    const fer_channel_layout from = {input, image * channels * plan->pixels, plan->pixels};
    const fer_channel_layout to = {&call->outputs[0], (image * channels * plan->points) + first,
                                   plan->points};
    if (plan->taps == 1 && input->dtype != FER_FLOAT32) {
      for (int64_t i = 0; i < channels; i++) {
        copy_nearest(input, from.first + (i * from.stride), taps, count, to.operand,
                     to.first + (i * to.stride));
      }
    } else {
      fer_apply_taps(from, to, channels, taps, plan->taps, count);
    }
    begin += count;
  }
}

static fer_status grid_sample_reshape(fer_call* call) {
  static const int taps_of_mode[] = {
      [FER_GRID_LINEAR] = 2, [FER_GRID_NEAREST] = 1, [FER_GRID_CUBIC] = 4};
  grid_plan* plan = call->prepared;
  FER_TRY(fer_grid_sampling_of(call->node, &plan->sampling));
  const fer_shape* shape = &call->inputs[0].shape;
  plan->rank = shape->rank - 2;
  plan->taps_on_axis = taps_of_mode[plan->sampling.mode];
  plan->taps = 1;
  for (int axis = 0; axis < plan->rank; axis++) {
    plan->taps *= plan->taps_on_axis;
  }
  plan->pixels = fer_shape_product(shape, 2, shape->rank);
  plan->points = fer_shape_product(&call->outputs[0].shape, 2, shape->rank);
  plan->block = fer_divide_up(TAPS_IN_BLOCK, plan->taps);
  return fer_reserve_for_workers(call, plan->block * plan->taps, sizeof(fer_tap), &plan->scratch);
}

static fer_status grid_sample_run(fer_call* call) {
  const grid_plan* plan = call->prepared;
  const fer_dim* dims = call->inputs[0].shape.dims;
  fer_threads_split(call->threads, dims[0] * plan->points, (dims[1] + 8) * plan->taps * 4,
                    grid_sample_task, call);
  return FER_OK;
}

/* ---- AffineGrid ---- */

static double normalised(int64_t position, int64_t size, bool aligned) {
  if (aligned) {
    return size > 1 ? (2 * (double)position / (double)(size - 1)) - 1 : -1;
  }
  return ((double)((2 * position) + 1) / (double)size) - 1;
}

static void affine_grid_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_operand* output = &call->outputs[0];
  const int rank = output->shape.rank - 2;
  const int64_t width = output->shape.dims[rank];
  const bool aligned = fer_node_integer(call->node, "align_corners", 0) != 0;
  for (int64_t row = begin; row < end; row++) {
    double point[4] = {0, 1, 1, 1}; /* x, y, perhaps z, and 1 */
    int64_t image = row;
    for (int axis = 1; axis < rank; axis++) {
      const int64_t size = output->shape.dims[rank - axis];
      point[axis] = normalised(image % size, size, aligned);
      image /= size;
    }
    for (int axis = 0; axis < rank; axis++) {
      const int64_t theta = ((image * rank) + axis) * (rank + 1);
      const double slope = fer_element(&call->inputs[0], theta);
      double base = 0;
      for (int i = 1; i <= rank; i++) {
        base += fer_element(&call->inputs[0], theta + i) * point[i];
      }
      for (int64_t x = 0; x < width; x++) {
        fer_set_element(output, (((row * width) + x) * rank) + axis,
                        base + (slope * normalised(x, width, aligned)));
      }
    }
  }
}

static fer_status affine_grid_run(fer_call* call) {
  const fer_shape* shape = &call->outputs[0].shape;
  fer_threads_split(call->threads, fer_shape_product(shape, 0, shape->rank - 2),
                    32 * shape->dims[shape->rank - 2], affine_grid_task, call);
  return FER_OK;
}

const fer_kernel fer_cpu_grid_kernels[] = {
    {.op = "GridSample",
     .dtypes = FER_UNPACKED_DTYPES & ~(FER_HALVES | FER_TINY_FLOATS),
     .prepared_size = sizeof(grid_plan),
     .reshape = grid_sample_reshape,
     .run = grid_sample_run},
    {.op = "AffineGrid", .dtypes = FER_WIDE_FLOATS, .run = affine_grid_run},
    {0},
};
