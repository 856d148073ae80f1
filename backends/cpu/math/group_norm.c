/* Group and instance normalisation. With channels first a group is contiguous, and one task does
 * all of it. With channels last, bands of pixels are first measured and then mapped. */
#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/wide.h"
#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/normalize.h"
#include "core/ops/math/normalize.h"

enum {
  CACHED_FLOATS = 4096, /* mapped at once, so that the activation finds them in the cache */
  BAND_PIXELS = 32,
};

/* Of a group in one band: the sums of the elements and of their squares. */
typedef struct sums {
  double plain;
  double squared;
} sums;

typedef struct group_norm_plan {
  fer_group_norm norm;
  int64_t batch;
  int64_t channels;
  int64_t pixels;
  int64_t groups;
  int64_t group_width; /* in channels */
  int64_t bands;       /* in one image */
  size_t sums_offset;  /* in the scratch: [batch, bands, groups] */
  size_t maps_offset;  /* in the scratch: [batch, 2, channels], of means and factors */
  const fer_normalize_routines* routines;
  const fer_activate_routines* activate;
} group_norm_plan;

static fer_status reshape_group_norm(fer_call* call) {
  group_norm_plan* plan = call->prepared;
  FER_TRY(fer_group_norm_of(call->node, &plan->norm));
  plan->batch = call->inputs[0].shape.dims[0];
  plan->channels = call->inputs[1].count;
  plan->pixels = call->inputs[0].count / (plan->batch * plan->channels);
  plan->groups = plan->norm.groups != 0 ? plan->norm.groups : plan->channels;
  plan->group_width = plan->channels / plan->groups;
  plan->bands = fer_divide_up(plan->pixels, BAND_PIXELS);
  plan->routines = FER_SIMD_SELECT(fer_normalize);
  plan->activate = FER_SIMD_SELECT(fer_activate);
  if (!plan->norm.channels_last) {
    return FER_OK;
  }
  FER_TRY(fer_call_reserve_scratch(call, plan->batch * plan->bands * plan->groups, sizeof(sums),
                                   &plan->sums_offset));
  return fer_call_reserve_scratch(call, plan->batch * 2 * plan->channels, sizeof(float),
                                  &plan->maps_offset);
}

static void normalize_groups(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const group_norm_plan* plan = call->prepared;
  const float* from = call->inputs[0].data;
  const float* scales = call->inputs[1].data;
  const float* biases = call->inputs[2].data;
  float* to = call->outputs[0].data;
  const int64_t size = plan->group_width * plan->pixels;
  for (int64_t group = begin; group < end; group++) {
    const fer_moments moments = plan->routines->moments(from + (group * size), size, true);
    const float factor = 1 / sqrtf(moments.variance + plan->norm.epsilon);
    const int64_t first_channel = group % plan->groups * plan->group_width;
    for (int64_t i = 0; i < plan->group_width; i++) {
      const int64_t stop = (group * size) + ((i + 1) * plan->pixels);
      for (int64_t start = stop - plan->pixels; start < stop; start += CACHED_FLOATS) {
        const int64_t count = fer_min(CACHED_FLOATS, stop - start);
        plan->routines->map(to + start, from + start, count, moments.mean,
                            factor * scales[first_channel + i], biases[first_channel + i]);
        plan->activate->apply(&plan->norm.activation, to + start, to + start, count);
      }
    }
  }
}

static sums* band_sums(const fer_call* call, int64_t band) {
  const group_norm_plan* plan = call->prepared;
  return (sums*)((char*)call->scratch + plan->sums_offset) + (band * plan->groups);
}

static float* image_maps(const fer_call* call, int64_t image) {
  const group_norm_plan* plan = call->prepared;
  return (float*)((char*)call->scratch + plan->maps_offset) + (image * 2 * plan->channels);
}

/* Returns the band's first element. Bands are numbered through the whole batch. */
static int64_t locate_band(const group_norm_plan* plan, int64_t band, int64_t* out_pixels) {
  const int64_t first_pixel = band % plan->bands * BAND_PIXELS;
  *out_pixels = fer_min(BAND_PIXELS, plan->pixels - first_pixel);
  return ((band / plan->bands * plan->pixels) + first_pixel) * plan->channels;
}

static void measure_bands(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const group_norm_plan* plan = call->prepared;
  float means[FER_CHUNK];
  float squares[FER_CHUNK];
  for (int64_t band = begin; band < end; band++) {
    int64_t pixels = 0;
    const float* from = (const float*)call->inputs[0].data + locate_band(plan, band, &pixels);
    sums* next_group = band_sums(call, band);
    sums total = {0};
    int64_t included = 0;
    for (int64_t channel = 0; channel < plan->channels; channel += FER_CHUNK) {
      const int64_t count = fer_min(FER_CHUNK, plan->channels - channel);
      plan->routines->column_moments(means, squares, from + channel, pixels, plan->channels, count);
      for (int64_t i = 0; i < count; i++) {
        const double sum = means[i] * (double)pixels;
        total.plain += sum;
        total.squared += squares[i] + (sum * means[i]);
        if (++included == plan->group_width) {
          *next_group++ = total;
          total = (sums){0};
          included = 0;
        }
      }
    }
  }
}

static void derive_maps(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const group_norm_plan* plan = call->prepared;
  const float* scales = call->inputs[1].data;
  const double size = (double)(plan->group_width * plan->pixels);
  for (int64_t index = begin; index < end; index++) {
    const int64_t image = index / plan->groups;
    const int64_t group = index % plan->groups;
    sums total = {0};
    for (int64_t band = image * plan->bands; band < (image + 1) * plan->bands; band++) {
      total.plain += band_sums(call, band)[group].plain;
      total.squared += band_sums(call, band)[group].squared;
    }
    const double mean = total.plain / size;
    const double variance = (total.squared / size) - (mean * mean);
    const double factor = 1 / sqrt((variance < 0 ? 0 : variance) + plan->norm.epsilon);
    float* maps = image_maps(call, image);
    for (int64_t i = group * plan->group_width; i < (group + 1) * plan->group_width; i++) {
      maps[i] = (float)mean;
      maps[plan->channels + i] = (float)(factor * scales[i]);
    }
  }
}

static void map_bands(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const group_norm_plan* plan = call->prepared;
  const int64_t rows_at_once = fer_max(CACHED_FLOATS / plan->channels, 1);
  for (int64_t band = begin; band < end; band++) {
    const float* means = image_maps(call, band / plan->bands);
    const fer_column_maps maps = {means, means + plan->channels, call->inputs[2].data};
    int64_t pixels = 0;
    const int64_t first = locate_band(plan, band, &pixels);
    for (int64_t row = 0; row < pixels; row += rows_at_once) {
      const int64_t rows = fer_min(rows_at_once, pixels - row);
      const int64_t start = first + (row * plan->channels);
      float* to = (float*)call->outputs[0].data + start;
      plan->routines->map_columns(to, (const float*)call->inputs[0].data + start, rows,
                                  plan->channels, &maps);
      plan->activate->apply(&plan->norm.activation, to, to, rows * plan->channels);
    }
  }
}

static fer_status run_group_norm(fer_call* call) {
  const group_norm_plan* plan = call->prepared;
  const int64_t map_cost = plan->norm.activation.kind == FER_ACTIVATION_NONE ? 2 : 8;
  const int64_t all_groups = plan->batch * plan->groups;
  if (!plan->norm.channels_last) {
    fer_threads_split(call->threads, all_groups, (map_cost + 2) * plan->group_width * plan->pixels,
                      normalize_groups, call);
    return FER_OK;
  }
  const int64_t all_bands = plan->batch * plan->bands;
  const int64_t band_size = fer_min(BAND_PIXELS, plan->pixels) * plan->channels;
  fer_threads_split(call->threads, all_bands, 2 * band_size, measure_bands, call);
  fer_threads_split(call->threads, all_groups, 4 * plan->bands, derive_maps, call);
  fer_threads_split(call->threads, all_bands, map_cost * band_size, map_bands, call);
  return FER_OK;
}

#define GROUP_NORM(type)                     \
  {.op = (type),                             \
   .dtypes = FER_ONLY(FER_FLOAT32),          \
   .prepared_size = sizeof(group_norm_plan), \
   .in_place_inputs = FER_INPUT(0),          \
   .reshape = reshape_group_norm,            \
   .run = run_group_norm}

const fer_kernel fer_cpu_group_norm_kernels[] = {
    GROUP_NORM("InstanceNormalization"),
    GROUP_NORM("GroupNormalization"),
    GROUP_NORM("ferrule.GroupNorm"),
    {0},
};
