#include "backends/cpu/dense/deconvolution.h"

#include <string.h>

#include "core/base/checked.h"

enum { BLOCK_PIXELS = 192, MOST_STRIDE = 1024, MOST_PADDING = 16 };

typedef struct job {
  const fer_call* call;
  const fer_convolution* geometry;
  const fer_phased_plan* plan;
  float* padded;
} job;

/* Along one axis: tap `phase + stride * j` takes input `q - j` to output `q * stride + phase -
 * pad_begin`. This counts the taps of the earlier phases. */
static int64_t taps_before(const fer_window_axis* axis, int64_t phase) {
  return (axis->kernel / axis->stride * phase) + fer_min(phase, axis->kernel % axis->stride);
}

static int64_t taps_in(const fer_window_axis* axis, int64_t phase) {
  return taps_before(axis, phase + 1) - taps_before(axis, phase);
}

static int64_t first_tap(const fer_plane* plane, int64_t down, int64_t across) {
  return (taps_before(&plane->down, down) * plane->across.kernel) +
         (taps_in(&plane->down, down) * taps_before(&plane->across, across));
}

/* Where a row-major tap goes when they are sorted by phase. */
static int64_t sorted_tap(const fer_plane* plane, int64_t tap) {
  const int64_t y = tap / plane->across.kernel;
  const int64_t x = tap % plane->across.kernel;
  const int64_t across = x % plane->across.stride;
  return first_tap(plane, y % plane->down.stride, across) +
         (y / plane->down.stride * taps_in(&plane->across, across)) + (x / plane->across.stride);
}

/* The zeros before the input. */
static int64_t lead_of(const fer_window_axis* axis) { return taps_in(axis, 0) - 1; }

static int64_t padded_size(const fer_window_axis* axis) {
  return lead_of(axis) +
         fer_max(axis->input, fer_divide_up(axis->output + axis->pad_begin, axis->stride));
}

static fer_plane plane_of(const fer_window* window) {
  const fer_plane column = fer_plane_of(window);
  return window->rank == 1 ? column : (fer_plane){window->axes[0], window->axes[1]};
}

bool fer_phases_suit(const fer_convolution* geometry) {
  const fer_window* window = &geometry->window;
  bool suits = fer_is_depthwise(geometry) ||
               2 * fer_group_sizes_of(geometry).outputs >= FER_SIMD_SELECT(fer_panel)->lanes;
  double padded = 1;
  for (int i = 0; i < window->rank; i++) {
    const fer_window_axis* axis = &window->axes[i];
    suits = suits && axis->dilation == 1 && axis->stride <= MOST_STRIDE && axis->pad_begin >= 0;
    padded *= (double)padded_size(axis);
  }
  const int64_t real = fer_window_input_count(window) + fer_window_output_count(window);
  return suits && padded <= MOST_PADDING * (double)real;
}

/* The layout's details are the kernel's width and the two strides. */
static void pack_by_phase(const fer_strip_layout* layout, const void* source, int64_t first,
                          int64_t count, void* strip) {
  const int64_t taps = layout->column_stride;
  const int64_t inputs = layout->depth / taps;
  const fer_plane plane = {{.kernel = taps / layout->details[0], .stride = layout->details[1]},
                           {.kernel = layout->details[0], .stride = layout->details[2]}};
  for (int64_t tap = 0; tap < taps; tap++) {
    float* to = (float*)strip + (sorted_tap(&plane, tap) * inputs * layout->width);
    for (int64_t input = 0; input < inputs; input++, to += layout->width) {
      const void* from = fer_float_at(source, first + (input * layout->depth_stride) + tap);
      for (int64_t column = 0; column < count; column++) {
        memcpy(&to[column], fer_float_at(from, column * taps), sizeof *to);
      }
    }
  }
}

static fer_status pack(fer_call* call, const fer_convolution* geometry, fer_phased_plan* plan) {
  const fer_group_sizes sizes = fer_group_sizes_of(geometry);
  const fer_plane* plane = &plan->plane;
  const bool shares_strips = fer_is_depthwise(geometry);
  fer_strip_layout layout = {
      .matrices = shares_strips ? 1 : geometry->groups,
      .depth = sizes.taps * sizes.inputs,
      .columns = shares_strips ? geometry->groups : sizes.outputs,
      .matrix_stride = sizes.inputs * sizes.outputs * sizes.taps,
      .depth_stride = sizes.outputs * sizes.taps,
      .column_stride = sizes.taps,
      .width = shares_strips ? FER_MAX_PANEL_WIDTH : fer_strip_width(sizes.outputs),
      .details = {plane->across.kernel, plane->down.stride, plane->across.stride}};
  layout.strip_bytes = layout.depth * layout.width * (int64_t)sizeof(float);
  FER_TRY(fer_arena_new(call->arena, sizes.taps, &plan->tap_offsets));
  for (int64_t tap = 0; tap < sizes.taps; tap++) {
    const int64_t y = lead_of(&plane->down) - (tap / plane->across.kernel / plane->down.stride);
    const int64_t x = lead_of(&plane->across) - (tap % plane->across.kernel / plane->across.stride);
    plan->tap_offsets[sorted_tap(plane, tap)] = ((y * plan->width) + x) * geometry->input_channels;
  }
  return fer_strips_prepare(call, FER_WEIGHTS_INPUT, &layout, pack_by_phase, &plan->weights);
}

fer_status fer_phased_reshape(fer_call* call, fer_phased_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  const fer_plane plane = plane_of(&geometry->window);
  call->label = "builtin:phases";
  plan->plane = plane;
  plan->height = padded_size(&plane.down);
  plan->width = padded_size(&plane.across);
  FER_TRY(fer_call_reserve_scratch(call, geometry->batch * plan->height * plan->width,
                                   (size_t)geometry->input_channels * sizeof(float),
                                   &plan->padded_offset));
  FER_TRY(pack(call, geometry, plan));
  const int64_t pixels = geometry->batch * fer_divide_up(plane.down.output, plane.down.stride) *
                         fer_divide_up(plane.across.output, plane.across.stride);
  plan->pixel_blocks = fer_divide_up(pixels, BLOCK_PIXELS);
  plan->block_strips = FER_MAX_PANEL_WIDTH / plan->weights.layout.width;
  FER_TRY(fer_reserve_workspace(call, 2 * BLOCK_PIXELS, sizeof(int64_t) / sizeof(float),
                                &plan->offsets));
  return fer_reserve_workspace(call, BLOCK_PIXELS, FER_MAX_PANEL_WIDTH, &plan->sums);
}

static void pad_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const fer_plane* plane = &self->plan->plane;
  const int64_t channels = self->geometry->input_channels;
  const int64_t row_step = self->plan->width * channels;
  const int64_t size = plane->across.input * channels;
  for (int64_t row = begin; row < end; row++) {
    const int64_t image = row / self->plan->height;
    const int64_t y = row - (image * self->plan->height) - lead_of(&plane->down);
    float* to = self->padded + (row * row_step);
    const bool exists = y >= 0 && y < plane->down.input;
    const int64_t left = exists ? lead_of(&plane->across) * channels : row_step;
    memset(to, 0, (size_t)left * sizeof(float));
    if (exists) {
      memcpy(to + left,
             fer_float_at(self->call->inputs[0].data, ((image * plane->down.input) + y) * size),
             (size_t)size * sizeof(float));
      memset(to + left + size, 0, (size_t)(row_step - left - size) * sizeof(float));
    }
  }
}

/* The outputs of one phase along an axis. */
typedef struct phase_line {
  int64_t first;
  int64_t count;
  int64_t first_q;
} phase_line;

static phase_line line_of(const fer_window_axis* axis, int64_t phase) {
  const int64_t q = fer_divide_up(fer_max(axis->pad_begin - phase, 0), axis->stride);
  const int64_t first = (q * axis->stride) + phase - axis->pad_begin;
  return (phase_line){first, fer_divide_up(fer_max(axis->output - first, 0), axis->stride), q};
}

/* Notes where the pixels of a block of a phase are, and gives their count. */
static int64_t locate_pixels(const job* self, phase_line down, phase_line across, int64_t block,
                             int64_t* offsets) {
  const fer_phased_plan* plan = self->plan;
  const fer_plane* plane = &plan->plane;
  const int64_t pixels = self->geometry->batch * down.count * across.count;
  const int64_t begin = fer_share_start(pixels, plan->pixel_blocks, block);
  const int64_t count = fer_share_start(pixels, plan->pixel_blocks, block + 1) - begin;
  if (count == 0) {
    return 0;
  }
  int64_t x = begin % across.count;
  int64_t y = begin / across.count % down.count;
  int64_t image = begin / across.count / down.count;
  for (int64_t i = 0; i < count; i++) {
    const int64_t from = (image * plan->height) + down.first_q + y;
    const int64_t to = (image * plane->down.output) + down.first + (y * plane->down.stride);
    offsets[i] = ((from * plan->width) + across.first_q + x) * self->geometry->input_channels;
    offsets[BLOCK_PIXELS + i] =
        ((to * plane->across.output) + across.first + (x * plane->across.stride)) *
        self->geometry->output_channels;
    x = x + 1 < across.count ? x + 1 : 0;
    y += x == 0;
    image += y == down.count;
    y = y == down.count ? 0 : y;
  }
  return count;
}

/* Computes some strips of a group in the workspace `product.c`, and moves them to the output. */
static void finish_strips(const job* self, fer_panel_product product, const fer_strips* weights,
                          int64_t group, int64_t strip) {
  const fer_plain_convolution* plain = self->call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plain->activation);
  const fer_strip_layout* layout = &weights->layout;
  const int64_t strips = fer_min(self->plan->block_strips, weights->per_matrix - strip);
  const int64_t column = strip * layout->width;
  const size_t size =
      (size_t)fer_min(strips * layout->width, layout->columns - column) * sizeof(float);
  const fer_panel_product into =
      fer_product_into(&epilogue, 0, 0, (group * layout->columns) + column);
  const int64_t* places = product.row_offsets + BLOCK_PIXELS;
  for (int64_t i = 0; into.start != NULL && i < product.rows; i++) {
    memcpy(product.c + (i * product.c_step), into.start + places[i], size);
  }
  product.a = self->padded + (group * product.depth);
  product.bias = into.bias;
  product.start = into.start != NULL ? product.c : NULL;
  product.activation = into.activation;
  if (fer_is_depthwise(self->geometry)) {
    product.a = self->padded + column;
    product.b = fer_strip_at(weights, 0, strip);
    product.b_step = layout->width;
    product.columns = fer_min(layout->width, layout->columns - column);
    FER_SIMD_SELECT(fer_panel)->multiply_by_column(&product);
  } else {
    fer_multiply_strips(&product, weights, group, strip, strips);
  }
  for (int64_t i = 0; i < product.rows; i++) {
    memcpy(into.c + places[i], product.c + (i * product.c_step), size);
  }
}

static int64_t strip_blocks(const fer_phased_plan* plan) {
  return fer_divide_up(plan->weights.per_matrix, plan->block_strips);
}

static void compute_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_phased_plan* plan = self->plan;
  const fer_plane* plane = &plan->plane;
  const int64_t strip = index % strip_blocks(plan) * plan->block_strips;
  index /= strip_blocks(plan);
  const int64_t across = index % plane->across.stride;
  const int64_t down = index / plane->across.stride % plane->down.stride;
  const int64_t first = first_tap(plane, down, across);
  int64_t* offsets = fer_workspace_at(self->call, plan->offsets, worker);
  const fer_panel_product product = {
      .rows = locate_pixels(self, line_of(&plane->down, down), line_of(&plane->across, across),
                            index / plane->across.stride / plane->down.stride, offsets),
      .depth = fer_group_sizes_of(self->geometry).inputs,
      .row_offsets = offsets,
      .segment_offsets = plan->tap_offsets + first,
      .segments = taps_in(&plane->down, down) * taps_in(&plane->across, across),
      .alpha = 1,
      .start_step = FER_MAX_PANEL_WIDTH,
      .c = fer_workspace_at(self->call, plan->sums, worker),
      .c_step = FER_MAX_PANEL_WIDTH};
  fer_strips weights = plan->weights;
  weights.data = fer_float_at(weights.data, first * product.depth * weights.layout.width);
  weights.layout.depth = product.segments * product.depth;
  for (int64_t group = 0; group < weights.layout.matrices && product.rows > 0; group++) {
    finish_strips(self, product, &weights, group, strip);
  }
}

void fer_phased_run(const fer_call* call, fer_phased_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  job self = {call, geometry, plan, (void*)((char*)call->scratch + plan->padded_offset)};
  fer_strips_update(call, &plan->weights);
  fer_threads_split(call->threads, geometry->batch * plan->height,
                    2 * plan->width * geometry->input_channels, pad_rows, &self);
  const int64_t phases = plan->plane.down.stride * plan->plane.across.stride;
  fer_run_blocks(call, plan->pixel_blocks * phases * strip_blocks(plan), compute_block, &self);
}
