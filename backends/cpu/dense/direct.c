#include "backends/cpu/dense/direct.h"

#include <string.h>

#include "backends/cpu/transpose.h"
#include "core/base/checked.h"

enum { BLOCK_PIXELS = 256, MOST_PADDING = 64 };

typedef struct job {
  const fer_call* call;
  const fer_convolution* geometry;
  const fer_direct_plan* plan;
} job;

/* The input positions that an axis has or reads, padding included. */
static int64_t padded_size(const fer_window_axis* axis) {
  return fer_max(fer_axis_span(axis, axis->output), axis->pad_begin + axis->input);
}

bool fer_direct_suits(const fer_convolution* geometry) {
  const fer_plane plane = fer_plane_of(&geometry->window);
  const double padded = (double)padded_size(&plane.down) * (double)padded_size(&plane.across);
  const int64_t real = fer_window_input_count(&geometry->window) +
                       fer_window_output_count(&geometry->window) +
                       fer_window_tap_count(&geometry->window);
  return padded <= MOST_PADDING * (double)real;
}

static bool is_pointwise(const fer_window_axis* axis) {
  return axis->kernel == 1 && axis->stride == 1 && axis->output == axis->input;
}

/* The taps of a row are one segment if nothing lies between them, and so may be all the rows. */
static fer_status find_segments(fer_call* call, const fer_convolution* geometry,
                                fer_direct_plan* plan) {
  const fer_window_axis* down = &plan->plane.down;
  const fer_window_axis* across = &plan->plane.across;
  const bool joins_taps = geometry->groups == 1 && (across->dilation == 1 || across->kernel == 1);
  const bool joins_rows = joins_taps && down->dilation == 1 && across->kernel == plan->width;
  const int64_t per_row = joins_taps ? 1 : across->kernel;
  plan->segments = joins_rows ? 1 : down->kernel * per_row;
  FER_TRY(fer_arena_new(call->arena, (size_t)plan->segments, &plan->segment_offsets));
  for (int64_t i = 0; i < plan->segments; i++) {
    const int64_t pixel =
        (i / per_row * down->dilation * plan->width) + (i % per_row * across->dilation);
    plan->segment_offsets[i] = pixel * geometry->input_channels;
  }
  return FER_OK;
}

static fer_status reserve_bands(fer_call* call, const fer_convolution* geometry,
                                fer_direct_plan* plan) {
  const fer_window_axis* down = &plan->plane.down;
  const int64_t rows = fer_divide_up(plan->partition.rows, plan->partition.row_blocks);
  const int64_t images = fer_min(geometry->batch, fer_divide_up(rows - 1, down->output) + 1);
  const bool copies = geometry->planar_input || plan->width > plan->plane.across.input ||
                      padded_size(down) > down->input;
  const int64_t height = images * fer_axis_span(down, fer_min(rows, down->output));
  FER_TRY(fer_reserve_workspace(call, copies ? height * plan->width : 0, geometry->input_channels,
                                &plan->bands));
  FER_TRY(fer_reserve_workspace(call, rows * plan->plane.across.output,
                                sizeof(int64_t) / sizeof(float), &plan->row_offsets));
  return fer_reserve_workspace(call, 1, FER_MARK_FLOATS, &plan->marks);
}

fer_status fer_direct_reshape(fer_call* call, fer_direct_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  plan->plane = fer_plane_of(&geometry->window);
  plan->pointwise = is_pointwise(&plan->plane.down) && is_pointwise(&plan->plane.across) &&
                    !geometry->planar_input;
  call->label = plan->pointwise ? "builtin:pointwise" : "builtin:direct";
  FER_TRY(fer_pack_filters(call, FER_WEIGHTS_INPUT, geometry->groups, &plan->weights));
  const int64_t row_size = plan->pointwise ? 1 : plan->plane.across.output;
  const int64_t rows = geometry->batch * fer_window_output_count(&geometry->window) / row_size;
  plan->partition =
      fer_partition_of(&plan->weights.layout, rows, row_size, fer_divide_up(BLOCK_PIXELS, row_size),
                       fer_useful_threads(call));
  if (plan->pointwise) {
    return FER_OK;
  }
  plan->width = padded_size(&plan->plane.across);
  FER_TRY(find_segments(call, geometry, plan));
  return reserve_bands(call, geometry, plan);
}

/* Writes row `y` of an image, which may be one of padding, with the padding at its sides. */
static void copy_row(const job* self, int64_t image, int64_t y, float* to) {
  const fer_plane* plane = &self->plan->plane;
  const int64_t channels = self->geometry->input_channels;
  const int64_t size = sizeof(float);
  const int64_t pixel = channels * size;
  const int64_t width = plane->across.input;
  const int64_t left = plane->across.pad_begin;
  if (y < 0 || y >= plane->down.input) {
    memset(to, 0, (size_t)(self->plan->width * pixel));
    return;
  }
  const int64_t positions = plane->down.input * width;
  const float* from = (const float*)self->call->inputs[0].data + (image * positions * channels);
  float* inside = to + (left * channels);
  memset(to, 0, (size_t)(left * pixel));
  if (self->geometry->planar_input) {
    fer_cpu_transpose_tile((char*)inside, pixel, (const char*)(from + (y * width)),
                           positions * size, channels, width, size);
  } else {
    memcpy(inside, from + (y * width * channels), (size_t)(width * pixel));
  }
  memset(inside + (width * channels), 0, (size_t)((self->plan->width - left - width) * pixel));
}

static bool reads_in_place(const job* self, const fer_sector* block) {
  const fer_plane* plane = &self->plan->plane;
  const fer_window_axis* down = &plane->down;
  if (self->geometry->planar_input || self->plan->width > plane->across.input) {
    return false;
  }
  const int64_t row = block->first_row % down->output;
  const int64_t top = (row * down->stride) - down->pad_begin;
  return padded_size(down) == down->input ||
         (row + block->rows <= down->output && top >= 0 &&
          top + fer_axis_span(down, block->rows) <= down->input);
}

/* Notes where each pixel's patch starts: in `band`, which it fills, or else in the input. */
static void locate_patches(const job* self, const fer_sector* block, float* band,
                           int64_t* offsets) {
  const fer_window_axis* down = &self->plan->plane.down;
  const fer_window_axis across = self->plan->plane.across;
  const int64_t channels = self->geometry->input_channels;
  const int64_t row_step = self->plan->width * channels;
  int64_t copied = 0;
  for (int64_t done = 0, rows = 0; done < block->rows; done += rows) {
    const int64_t image = (block->first_row + done) / down->output;
    const int64_t row = (block->first_row + done) % down->output;
    const int64_t top = (row * down->stride) - down->pad_begin;
    const int64_t origin = band != NULL ? copied : (image * down->input) + top;
    rows = fer_min(block->rows - done, down->output - row);
    for (int64_t y = 0; band != NULL && y < fer_axis_span(down, rows); y++, copied++) {
      copy_row(self, image, top + y, band + (copied * row_step));
    }
    for (int64_t y = 0; y < rows; y++) {
      const int64_t first = (origin + (y * down->stride)) * row_step;
      for (int64_t x = 0; x < across.output; x++) {
        *offsets++ = first + (x * across.stride * channels);
      }
    }
  }
}

/* Gives the product for the block's rows and the first group. */
static fer_panel_product gather_rows(const job* self, const fer_sector* block, int worker,
                                     fer_panel_product product) {
  const fer_direct_plan* plan = self->plan;
  product.a = self->call->inputs[0].data;
  product.depth = plan->weights.layout.depth;
  if (plan->pointwise) {
    product.a_step = self->geometry->input_channels;
    product.a = fer_float_at(product.a, block->first_row * product.a_step);
    return product;
  }
  float* band =
      reads_in_place(self, block) ? NULL : fer_workspace_at(self->call, plan->bands, worker);
  int64_t* offsets = fer_workspace_at(self->call, plan->row_offsets, worker);
  if (fer_move_mark(self->call, plan->marks, worker, block->first_row)) {
    locate_patches(self, block, band, offsets);
  }
  product.a = band != NULL ? band : product.a;
  product.row_offsets = offsets;
  product.segment_offsets = plan->segment_offsets;
  product.segments = plan->segments;
  product.depth /= plan->segments;
  return product;
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_direct_plan* plan = self->plan;
  const fer_convolution* geometry = self->geometry;
  const fer_plain_convolution* plain = self->call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plain->activation);
  const fer_group_sizes sizes = fer_group_sizes_of(geometry);
  const fer_sector block = fer_partition_block(&plan->partition, index);
  const int64_t row_size = plan->pointwise ? 1 : plan->plane.across.output;
  const fer_sector pixels = {0, block.rows * row_size, block.first_strip, block.strips};
  for (int64_t group = 0; group < geometry->groups; group++) {
    fer_panel_product product = fer_product_into(&epilogue, geometry->output_channels,
                                                 block.first_row * row_size, group * sizes.outputs);
    product = gather_rows(self, &block, worker, product);
    product.a = fer_float_at(product.a, group * sizes.inputs);
    fer_multiply_block(&product, &plan->weights, group, pixels);
  }
}

void fer_direct_run(const fer_call* call, fer_direct_plan* plan) {
  job self = {call, &((const fer_plain_convolution*)call->prepared)->geometry, plan};
  fer_strips_update(call, &plan->weights);
  if (!plan->pointwise) {
    fer_clear_marks(call, plan->marks);
  }
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
}
