#include "backends/cpu/simd/depthwise.h"

#include "backends/cpu/simd/finish.h"
#include "core/base/checked.h"

enum { LONG_RUN = 8, SHORT_RUN = 4, MAX_KERNEL = 7, CHUNK_VECTORS = 4 };

/* The taps of a window that fall inside the input. */
typedef struct tap_range {
  int64_t origin; /* the input position of tap 0 */
  int64_t begin;
  int64_t end;
} tap_range;

static int64_t taps_within(const fer_window_axis* axis, int64_t distance) {
  return axis->dilation == 1 ? distance : fer_divide_up(distance, axis->dilation);
}

static tap_range taps_at(const fer_window_axis* axis, int64_t position) {
  const int64_t origin = (position * axis->stride) - axis->pad_begin;
  const int64_t last = origin + ((axis->kernel - 1) * axis->dilation);
  const int64_t room = fer_max(axis->input - origin, 0);
  return (tap_range){origin, origin >= 0 ? 0 : taps_within(axis, -origin),
                     last < axis->input ? axis->kernel : taps_within(axis, room)};
}

static const float* input_row(const fer_depthwise_rows* job, int64_t y) {
  return job->input + (fer_ring_slot(y, job->ring) * job->across.input * job->input_step);
}

/* ---- Any window: a pixel at a time ---- */

FER_INLINE void convolve_chunk(const fer_depthwise_rows* job, tap_range down, tap_range across,
                               int64_t pixel, int64_t channel, int vectors, int64_t count) {
  const bool pools = job->weights == NULL;
  const fer_vector initial = fer_vector_splat(pools ? -INFINITY : 0);
  fer_vector sums[CHUNK_VECTORS] = {initial, initial, initial, initial};
  for (int64_t y = down.begin; y < down.end; y++) {
    const float* row = input_row(job, down.origin + (y * job->down.dilation)) + channel;
    for (int64_t x = across.begin; x < across.end; x++) {
      const float* from = row + ((across.origin + (x * job->across.dilation)) * job->input_step);
      const int64_t tap = (((y * job->across.kernel) + x) * job->weight_step) + channel;
#pragma GCC unroll 4
      for (int i = 0; i < vectors; i++) {
        const fer_vector value = fer_vector_load_up_to(from + (i * FER_LANES), count);
        if (pools) {
          sums[i] = fer_vector_max(value, sums[i]);
        } else {
          const float* weights = job->weights + tap + (i * FER_LANES);
          sums[i] = fer_vector_fma(value, fer_vector_load_up_to(weights, count), sums[i]);
        }
      }
    }
  }
  const fer_bounds bounds = fer_bounds_of(&job->activation);
#pragma GCC unroll 4
  for (int i = 0; i < vectors; i++) {
    const int64_t lane = channel + (i * FER_LANES);
    const int64_t index = (pixel * job->output_step) + lane;
    if (job->bias != NULL) {
      sums[i] += fer_vector_load_up_to(job->bias + lane, count);
    }
    if (job->residual != NULL) {
      sums[i] += fer_vector_load_up_to(job->residual + index, count);
    }
    fer_vector_store_up_to(job->output + index, fer_vector_bound(sums[i], bounds), count);
  }
}

static void convolve_any_row(const fer_depthwise_rows* job, int64_t row) {
  const tap_range down = taps_at(&job->down, job->first_row + row);
  const int64_t chunk = CHUNK_VECTORS * FER_LANES;
  for (int64_t x = 0; x < job->across.output; x++) {
    const tap_range across = taps_at(&job->across, x);
    const int64_t pixel = (row * job->across.output) + x;
    int64_t channel = 0;
    for (; channel + chunk <= job->channels; channel += chunk) {
      convolve_chunk(job, down, across, pixel, channel, CHUNK_VECTORS, FER_LANES);
    }
    for (; channel < job->channels; channel += FER_LANES) {
      convolve_chunk(job, down, across, pixel, channel, 1, job->channels - channel);
    }
  }
}

/* ---- The common windows: a run of pixels at a time, which share their loads ---- */

/* One row of the output, with what the loops need as plain values. */
typedef struct line {
  const float* inputs[MAX_KERNEL]; /* the rows that exist */
  int64_t input_count;
  const float* weights; /* for the first of them */
  int64_t weight_step;
  int64_t input_step;
  int64_t output_step;
  int64_t channels;
  const float* bias;
  const float* residual;
  float* output;
  fer_bounds bounds;
} line;

/* A run reads the input from column `origin` on. Bit i of `present` tells whether column origin + i
 * exists; `count` of its pixels do. */
typedef struct run {
  int64_t first;
  int64_t origin;
  uint32_t present;
  int count;
} run;

/* What the code of a row is specialised for. */
typedef struct form {
  int kernel;
  int stride;
  bool pools;
} form;

FER_INLINE void add_row(const line* line, int64_t y, int64_t channel, run run, fer_vector* sums,
                        form form, int length) {
  fer_vector taps[MAX_KERNEL];
#pragma GCC unroll 7
  for (int tap = 0; tap < form.kernel; tap++) {
    const int64_t index = (((y * form.kernel) + tap) * line->weight_step) + channel;
    taps[tap] = form.pools ? fer_vector_zero() : fer_vector_load(line->weights + index);
  }
  const float* row = line->inputs[y];
  int64_t index = (run.origin * line->input_step) + channel;
#pragma GCC unroll 32
  for (int column = 0; column < ((length - 1) * form.stride) + form.kernel; column++) {
    if (__builtin_expect(((run.present >> column) & 1) != 0, 1)) {
      const fer_vector value = fer_vector_load(row + index);
#pragma GCC unroll 7
      for (int tap = 0; tap < form.kernel; tap++) {
        const int shifted = column - tap;
        if (shifted >= 0 && shifted % form.stride == 0 && shifted / form.stride < length) {
          fer_vector* sum = &sums[shifted / form.stride];
          *sum = form.pools ? fer_vector_max(value, *sum) : fer_vector_fma(value, taps[tap], *sum);
        }
      }
    }
    index += line->input_step;
  }
}

FER_INLINE void store_run(const line* line, int64_t channel, run run, fer_vector* sums, form form,
                          int length) {
  const int64_t first = (run.first * line->output_step) + channel;
  if (!form.pools && line->residual != NULL) {
#pragma GCC unroll 8
    for (int i = 0; i < length; i++) {
      if (i < run.count) {
        sums[i] += fer_vector_load(line->residual + first + (i * line->output_step));
      }
    }
  }
  if (!form.pools && line->bounds.clamps) {
#pragma GCC unroll 8
    for (int i = 0; i < length; i++) {
      sums[i] = fer_vector_clamp(sums[i], line->bounds.low, line->bounds.high);
    }
  }
  if (!form.pools && line->bounds.leaks) {
#pragma GCC unroll 8
    for (int i = 0; i < length; i++) {
      sums[i] = fer_vector_leak(sums[i], line->bounds.slope);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < length; i++) {
    if (i < run.count) {
      fer_vector_store(line->output + first + (i * line->output_step), sums[i]);
    }
  }
}

/* The last vector of channels overlaps the one before, rather than being partial. */
FER_INLINE void convolve_run(const line* line, run run, form form, int length) {
  for (int64_t next = 0; next < line->channels; next += FER_LANES) {
    const int64_t channel = fer_min(next, line->channels - FER_LANES);
    const fer_vector initial = line->bias != NULL ? fer_vector_load(line->bias + channel)
                                                  : fer_vector_splat(form.pools ? -INFINITY : 0);
    fer_vector sums[LONG_RUN];
#pragma GCC unroll 8
    for (int i = 0; i < length; i++) {
      sums[i] = initial;
    }
    for (int64_t y = 0; y < line->input_count; y++) {
      add_row(line, y, channel, run, sums, form, length);
    }
    store_run(line, channel, run, sums, form, length);
  }
}

static line line_of(const fer_depthwise_rows* job, int64_t row) {
  const tap_range down = taps_at(&job->down, job->first_row + row);
  const int64_t first = row * job->across.output * job->output_step;
  line line = {.input_count = fer_max(down.end - down.begin, 0),
               .weights = job->weights,
               .weight_step = job->weight_step,
               .input_step = job->input_step,
               .output_step = job->output_step,
               .channels = job->channels,
               .bias = job->bias,
               .residual = job->residual != NULL ? job->residual + first : NULL,
               .output = job->output + first,
               .bounds = fer_bounds_of(&job->activation)};
  for (int64_t y = down.begin; y < down.end; y++) {
    line.inputs[y - down.begin] = input_row(job, down.origin + (y * job->down.dilation));
  }
  if (line.input_count > 0 && line.weights != NULL) {
    line.weights += down.begin * job->across.kernel * job->weight_step;
  }
  return line;
}

FER_INLINE void convolve_row(const fer_depthwise_rows* job, int64_t row, form form) {
  const line line = line_of(job, row);
  const fer_window_axis axis = job->across;
  const int span = ((LONG_RUN - 1) * form.stride) + form.kernel;
  for (int64_t x = 0; x < axis.output; x += LONG_RUN) {
    const int64_t origin = (x * form.stride) - axis.pad_begin;
    const uint32_t before = (1U << fer_clamp(-origin, 0, span)) - 1;
    const uint32_t until = (1U << fer_clamp(axis.input - origin, 0, span)) - 1;
    const run part = {x, origin, until & ~before, (int)fer_min(axis.output - x, LONG_RUN)};
    if (part.count <= SHORT_RUN) {
      convolve_run(&line, part, form, SHORT_RUN);
    } else if (part.present == (1U << span) - 1 && part.count == LONG_RUN) {
      convolve_run(&line, (run){x, origin, UINT32_MAX, LONG_RUN}, form, LONG_RUN);
    } else {
      convolve_run(&line, part, form, LONG_RUN);
    }
  }
}

#define DEFINE_ROW(name, ...)                                    \
  static void name(const fer_depthwise_rows* job, int64_t row) { \
    convolve_row(job, row, (form){__VA_ARGS__});                 \
  }

DEFINE_ROW(convolve_3, 3, 1, false)
DEFINE_ROW(convolve_5, 5, 1, false)
DEFINE_ROW(convolve_7, 7, 1, false)
DEFINE_ROW(halve_3, 3, 2, false)
DEFINE_ROW(halve_5, 5, 2, false)
DEFINE_ROW(pool_2, 2, 2, true)
DEFINE_ROW(pool_3, 3, 2, true)

typedef void (*row_function)(const fer_depthwise_rows* job, int64_t row);

static row_function choose(const fer_depthwise_rows* job) {
  /* By whether it pools, the stride and the kernel. */
  static const row_function functions[2][3][MAX_KERNEL + 1] = {
      {[1] = {[3] = convolve_3, [5] = convolve_5, [7] = convolve_7},
       [2] = {[3] = halve_3, [5] = halve_5}},
      {[2] = {[2] = pool_2, [3] = pool_3}}};
  const fer_window_axis* axis = &job->across;
  const bool can_overlap = job->channels > FER_LANES && job->residual != job->output;
  const bool suits = axis->kernel <= MAX_KERNEL && axis->stride <= 2 && axis->dilation == 1 &&
                     job->down.kernel <= MAX_KERNEL &&
                     (job->channels % FER_LANES == 0 || can_overlap);
  const row_function function =
      suits ? functions[job->weights == NULL][axis->stride][axis->kernel] : NULL;
  return function != NULL ? function : convolve_any_row;
}

static void slide(const fer_depthwise_rows* job) {
  const row_function function = choose(job);
  const int64_t width = job->across.output;
  for (int64_t row = 0; row < job->rows; row++) {
    function(job, row);
    fer_finish_rows(&job->activation, job->output + (row * width * job->output_step), width,
                    job->channels, job->output_step);
  }
}

const fer_depthwise_routines FER_SIMD(fer_depthwise) = {slide};
