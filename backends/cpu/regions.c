/* RoiAlign and MaxRoiPool. */
#include <math.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/interpolation.h"
#include "core/base/checked.h"
#include "core/ops/sampling.h"

/* `first` is where a row of the regions has its four coordinates. */
static fer_status check_regions(const fer_call* call, const fer_operand* images, int64_t stride,
                                int64_t first) {
  const fer_operand* regions = &call->inputs[1];
  const double scale = fer_node_float(call->node, "spatial_scale", 1);
  for (int64_t region = 0; region < regions->shape.dims[0]; region++) {
    const double image = fer_element(images, region * stride);
    if (!(image >= 0 && image < (double)call->inputs[0].shape.dims[0])) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "region %lld is of image %g, but the batch has %lld", (long long)region,
                           image, (long long)call->inputs[0].shape.dims[0]);
    }
    for (int64_t i = first; i < first + 4; i++) {
      const double coordinate = scale * fer_element(regions, (region * (first + 4)) + i);
      if (!(fabs(coordinate) <= (double)FER_MAX_ELEMENTS)) {
        return fer_node_fail(call->node, FER_INVALID_INPUT, "region %lld has a corner at %g",
                             (long long)region, coordinate);
      }
    }
  }
  return FER_OK;
}

/* ---- RoiAlign ---- */

enum { MAX_LISTED_SAMPLES = 64 };

/* A position on one axis, between two pixels. */
typedef struct sample {
  int64_t low;
  int64_t high;
  double fraction;
} sample;

/* The samples of one region along one axis. Those outside the image, which are zero, are left out.
 */
typedef struct sampled_axis {
  int64_t per_bin;  /* with those left out */
  int64_t capacity; /* the distance from one bin's samples to the next's */
  int64_t* counts;
  sample* samples;
} sampled_axis;

typedef struct align_plan {
  fer_roi_alignment alignment;
  int64_t capacities[2];
  fer_worker_scratch counts[2];
  fer_worker_scratch samples[2];
} align_plan;

/* Rounds as the tensor's own arithmetic would, where that decides the number of samples. */
static double rounded(const fer_operand* operand, double value) {
  return operand->dtype == FER_FLOAT32 ? (float)value : value;
}

static void sample_bin(sampled_axis* axis, int64_t bin, double start, double step, int64_t size,
                       bool skip_ahead) {
  const int64_t first = skip_ahead ? (int64_t)fmax(floor((-1 - start) / step) - 1, 0) : 0;
  sample* samples = axis->samples + (bin * axis->capacity);
  int64_t count = 0;
  for (int64_t i = first; i < fer_min(axis->per_bin, first + axis->capacity); i++) {
    const double position = start + (((double)i + 0.5) * step);
    if (position >= -1 && position <= (double)size && size > 0) {
      const double inside = fmin(fmax(position, 0), (double)(size - 1));
      const int64_t low = (int64_t)inside;
      samples[count++] = (sample){low, fer_min(low + 1, size - 1), inside - (double)low};
    }
  }
  axis->counts[bin] = count;
}

/* `index` is 0 for the vertical axis and 1 for the horizontal one. */
static sampled_axis sample_axis(const fer_call* call, int64_t region, int index, int worker) {
  const align_plan* plan = call->prepared;
  const fer_roi_alignment* alignment = &plan->alignment;
  const fer_operand* regions = &call->inputs[1];
  double edges[2];
  for (int i = 0; i < 2; i++) {
    const double corner = fer_element(regions, (4 * region) + (2 * i) + 1 - index);
    edges[i] = rounded(regions, corner * alignment->scale) - (alignment->half_pixel ? 0.5 : 0);
  }
  const double extent = rounded(regions, edges[1] - edges[0]);
  const int64_t bins = call->outputs[0].shape.dims[2 + index];
  const double bin_size =
      rounded(regions, (alignment->half_pixel ? extent : fmax(extent, 1)) / (double)bins);
  sampled_axis axis = {.per_bin = alignment->sampling_ratio > 0 ? alignment->sampling_ratio
                                                                : (int64_t)fmax(ceil(bin_size), 0),
                       .capacity = plan->capacities[index],
                       .counts = fer_scratch_of_worker(call, plan->counts[index], worker),
                       .samples = fer_scratch_of_worker(call, plan->samples[index], worker)};
  for (int64_t bin = 0; bin < bins; bin++) {
    sample_bin(&axis, bin, edges[0] + ((double)bin * bin_size),
               bin_size / (double)fer_max(axis.per_bin, 1), call->inputs[0].shape.dims[2 + index],
               axis.per_bin > axis.capacity);
  }
  return axis;
}

/* The largest is taken over the weighted corners, not over their sums, as ONNX defines it. */
static double pool_bin(const fer_operand* input, int64_t channel, const sampled_axis* axes,
                       int64_t row, int64_t column, bool take_largest) {
  const int64_t width = input->shape.dims[3];
  const sample* ys = axes[0].samples + (row * axes[0].capacity);
  const sample* xs = axes[1].samples + (column * axes[1].capacity);
  const double total = (double)axes[0].per_bin * (double)axes[1].per_bin;
  const double inside = (double)axes[0].counts[row] * (double)axes[1].counts[column];
  double result = take_largest && inside == total && total > 0 ? -INFINITY : 0;
  for (const sample* y = ys; y < ys + axes[0].counts[row]; y++) {
    const int64_t upper = channel + (y->low * width);
    const int64_t lower = channel + (y->high * width);
    for (const sample* x = xs; x < xs + axes[1].counts[column]; x++) {
      const double a = (1 - y->fraction) * (1 - x->fraction) * fer_element(input, upper + x->low);
      const double b = (1 - y->fraction) * x->fraction * fer_element(input, upper + x->high);
      const double c = y->fraction * (1 - x->fraction) * fer_element(input, lower + x->low);
      const double d = y->fraction * x->fraction * fer_element(input, lower + x->high);
      result = take_largest ? fmax(result, fmax(fmax(a, b), fmax(c, d))) : result + (a + b + c + d);
    }
  }
  return take_largest || total == 0 ? result : result / total;
}

/* Lists the taps of a bin's average, and gives their number. */
static int list_taps(const sampled_axis* axes, int64_t row, int64_t column, int64_t width,
                     fer_tap* taps) {
  const sample* ys = axes[0].samples + (row * axes[0].capacity);
  const sample* xs = axes[1].samples + (column * axes[1].capacity);
  const double share = 1 / fmax((double)axes[0].per_bin * (double)axes[1].per_bin, 1);
  int count = 0;
  for (const sample* y = ys; y < ys + axes[0].counts[row]; y++) {
    for (const sample* x = xs; x < xs + axes[1].counts[column]; x++) {
      const fer_tap across[2] = {{x->low, 1 - x->fraction}, {x->high, x->fraction}};
      taps[count] = (fer_tap){y->low, share * (1 - y->fraction)};
      taps[count + 1] = (fer_tap){y->high, share * y->fraction};
      count += fer_extend_taps(taps + count, 2, across, 2, width);
    }
  }
  return count;
}

static void align_bin(const fer_call* call, const sampled_axis* axes, int64_t region, int64_t row,
                      int64_t column) {
  const bool take_largest = ((const align_plan*)call->prepared)->alignment.take_largest;
  const fer_operand* input = &call->inputs[0];
  const fer_dim* dims = call->outputs[0].shape.dims;
  const int64_t pixels = input->shape.dims[2] * input->shape.dims[3];
  const int64_t bins = dims[2] * dims[3];
  const int64_t image = ((const int64_t*)call->inputs[2].data)[region];
  const fer_channel_layout from = {input, image * dims[1] * pixels, pixels};
  const fer_channel_layout to = {&call->outputs[0],
                                 (region * dims[1] * bins) + (row * dims[3]) + column, bins};
  if (!take_largest && axes[0].counts[row] * axes[1].counts[column] <= MAX_LISTED_SAMPLES) {
    fer_tap taps[4 * MAX_LISTED_SAMPLES];
    const int count = list_taps(axes, row, column, input->shape.dims[3], taps);
    fer_apply_taps(from, to, dims[1], taps, count, 1);
    return;
  }
  for (int64_t i = 0; i < dims[1]; i++) {
    const double value =
        pool_bin(input, from.first + (i * pixels), axes, row, column, take_largest);
    fer_set_element(to.operand, to.first + (i * bins), value);
  }
}

static void align_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const fer_dim* dims = call->outputs[0].shape.dims;
  for (int64_t region = begin; region < end; region++) {
    const sampled_axis axes[2] = {sample_axis(call, region, 0, worker),
                                  sample_axis(call, region, 1, worker)};
    for (int64_t row = 0; row < dims[2]; row++) {
      for (int64_t column = 0; column < dims[3]; column++) {
        align_bin(call, axes, region, row, column);
      }
    }
  }
}

static fer_status align_reshape(fer_call* call) {
  align_plan* plan = call->prepared;
  FER_TRY(fer_roi_alignment_of(call->node, &plan->alignment));
  for (int i = 0; i < 2; i++) {
    /* Samples whose number follows the region's size lie at least half a pixel apart. */
    const int64_t ratio = plan->alignment.sampling_ratio;
    plan->capacities[i] = ratio > 0 ? ratio : (2 * call->inputs[0].shape.dims[2 + i]) + 8;
    const int64_t bins = call->outputs[0].shape.dims[2 + i];
    int64_t samples = 0;
    if (!fer_checked_multiply(bins, plan->capacities[i], &samples)) {
      samples = INT64_MAX;
    }
    FER_TRY(fer_reserve_for_workers(call, bins, sizeof(int64_t), &plan->counts[i]));
    FER_TRY(fer_reserve_for_workers(call, samples, sizeof(sample), &plan->samples[i]));
  }
  return FER_OK;
}

static fer_status run_regions(fer_call* call, fer_task task) {
  const int64_t regions = call->outputs[0].shape.dims[0];
  fer_threads_split(call->threads, regions, 32 * call->outputs[0].count / regions, task, call);
  return FER_OK;
}

static fer_status align_run(fer_call* call) {
  FER_TRY(check_regions(call, &call->inputs[2], 1, 0));
  return run_regions(call, align_task);
}

/* ---- MaxRoiPool ---- */

typedef struct span {
  int64_t begin;
  int64_t end;
} span;

static span pooled_span(const fer_call* call, float scale, int64_t region, int index, int64_t bin) {
  const fer_operand* regions = &call->inputs[1];
  const double first =
      round(rounded(regions, fer_element(regions, (5 * region) + 2 - index) * scale));
  const double last =
      round(rounded(regions, fer_element(regions, (5 * region) + 4 - index) * scale));
  const float bin_size =
      (float)fmax(last - first + 1, 1) / (float)call->outputs[0].shape.dims[2 + index];
  const int64_t size = call->inputs[0].shape.dims[2 + index];
  return (span){fer_clamp((int64_t)(first + floorf((float)bin * bin_size)), 0, size),
                fer_clamp((int64_t)(first + ceilf((float)(bin + 1) * bin_size)), 0, size)};
}

static double largest_in(const fer_operand* input, int64_t channel, span rows, span columns) {
  double largest = rows.begin < rows.end && columns.begin < columns.end ? -INFINITY : 0;
  for (int64_t y = rows.begin; y < rows.end; y++) {
    const int64_t line = ((channel * input->shape.dims[2]) + y) * input->shape.dims[3];
    for (int64_t x = columns.begin; x < columns.end; x++) {
      const double value = fer_element(input, line + x);
      largest = value > largest ? value : largest;
    }
  }
  return largest;
}

static void pool_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const float scale = fer_node_float(call->node, "spatial_scale", 1);
  const fer_dim* dims = call->outputs[0].shape.dims;
  const int64_t bins = dims[2] * dims[3];
  for (int64_t region = begin; region < end; region++) {
    const int64_t image = (int64_t)fer_element(&call->inputs[1], 5 * region);
    for (int64_t bin = 0; bin < bins; bin++) {
      const span rows = pooled_span(call, scale, region, 0, bin / dims[3]);
      const span columns = pooled_span(call, scale, region, 1, bin % dims[3]);
      for (int64_t channel = 0; channel < dims[1]; channel++) {
        fer_set_element(&call->outputs[0], (((region * dims[1]) + channel) * bins) + bin,
                        largest_in(&call->inputs[0], (image * dims[1]) + channel, rows, columns));
      }
    }
  }
}

static fer_status pool_run(fer_call* call) {
  FER_TRY(check_regions(call, &call->inputs[1], 5, 1));
  return run_regions(call, pool_task);
}

const fer_kernel fer_cpu_region_kernels[] = {
    {.op = "RoiAlign",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(align_plan),
     .reshape = align_reshape,
     .run = align_run},
    {.op = "MaxRoiPool", .dtypes = FER_WIDE_FLOATS, .run = pool_run},
    {0},
};
