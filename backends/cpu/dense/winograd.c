#include "backends/cpu/dense/winograd.h"

#include "backends/cpu/gemm.h"
#include "backends/cpu/simd/winograd.h"
#include "core/base/checked.h"

enum {
  SLICE = 64,
  LINE_FLOATS = 16, /* added to steps, so that the positions do not compete for one cache set */
  LARGEST_KEPT_FILTERS = 128 * 128,
  KEPT_BLOCK_TILES = 24,
  BLOCK_TILES = 64,
  /* Costs, in multiply-adds of one vector. */
  TILE_TRANSFORM_COST = 400,
  FILTER_TRANSFORM_COST = 160,
};

typedef struct job {
  const fer_call* call;
  const fer_convolution* geometry;
  const fer_winograd_plan* plan;
  const fer_winograd_routines* routines;
} job;

static int64_t tiles_along(const fer_window_axis* axis) {
  return fer_divide_up(axis->output, FER_TILE_SIDE);
}

static bool is_plain_three(const fer_window_axis* axis) {
  return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

static bool keeps_transformed(const fer_convolution* geometry) {
  return geometry->input_channels * geometry->output_channels <= LARGEST_KEPT_FILTERS;
}

/* Both costs are for one input channel and one vector of output channels. */
bool fer_winograd_pays(const fer_convolution* geometry) {
  const fer_plane plane = fer_plane_of(&geometry->window);
  if (geometry->groups > 1 || geometry->planar_input || !is_plain_three(&plane.down) ||
      !is_plain_three(&plane.across)) {
    return false;
  }
  const double tiles =
      (double)(geometry->batch * tiles_along(&plane.down) * tiles_along(&plane.across));
  const double transforms = (TILE_TRANSFORM_COST / (double)geometry->input_channels) +
                            (TILE_TRANSFORM_COST / (double)geometry->output_channels);
  const double cost = (tiles * (FER_POSITIONS + transforms)) + FILTER_TRANSFORM_COST;
  const double pixels = (double)(geometry->batch * fer_window_output_count(&geometry->window));
  return cost < pixels * FER_FILTER_TAPS * 75 / 100;
}

/* Such a strip is [slices][positions][channels of the slice][width]. */
static void pack_transformed(const fer_strip_layout* layout, const void* source, int64_t first,
                             int64_t count, void* strip) {
  const fer_winograd_routines* routines = FER_SIMD_SELECT(fer_winograd);
  const int64_t channels = layout->depth / FER_FILTER_TAPS;
  const int64_t slice = layout->details[1];
  float filter[FER_FILTER_TAPS * FER_MAX_PANEL_WIDTH] = {0};
  for (int64_t channel = 0; channel < channels; channel++) {
    const fer_matrix taps = {fer_float_at(source, first + (channel * FER_FILTER_TAPS)), 1,
                             layout->column_stride};
    fer_gather_matrix(&taps, FER_FILTER_TAPS, count, filter, layout->width);
    const int64_t begin = channel / slice * slice;
    const int64_t step = fer_min(channels - begin, slice) * layout->width;
    float* to = (float*)strip + (((begin * FER_POSITIONS) + channel - begin) * layout->width);
    for (int row = 0; row < FER_PATCH_SIDE; row++) {
      routines->transform_filters(filter, 1, layout->width, row, to + (step * row * FER_PATCH_SIDE),
                                  step);
    }
  }
}

static fer_status pack(fer_call* call, const fer_convolution* geometry, fer_winograd_plan* plan) {
  const int64_t depth = geometry->input_channels * FER_FILTER_TAPS;
  fer_strip_layout layout = {.matrices = 1,
                             .depth = depth,
                             .columns = geometry->output_channels,
                             .depth_stride = 1,
                             .column_stride = depth,
                             .width = fer_strip_width(geometry->output_channels)};
  if (!plan->kept_transformed) {
    return fer_pack_weights(call, FER_WEIGHTS_INPUT, layout, &plan->weights);
  }
  layout.strip_bytes =
      geometry->input_channels * FER_POSITIONS * layout.width * (int64_t)sizeof(float);
  layout.details[1] = plan->slice;
  return fer_strips_prepare(call, FER_WEIGHTS_INPUT, &layout, pack_transformed, &plan->weights);
}

/* A thread transforms the patches of each block of tiles that it meets, and fetches or transforms
 * the filters of each strip once for each block. So blocks are as tall as the cache allows. */
static fer_partition partition_tiles(const fer_winograd_plan* plan, int64_t tiles, int threads) {
  const int64_t strips = plan->weights.per_matrix;
  const int64_t most = plan->kept_transformed ? KEPT_BLOCK_TILES : BLOCK_TILES;
  const int64_t fewest = fer_divide_up(tiles, most);
  const int64_t blocks = fer_balanced_pieces(strips, fewest, fer_max(tiles / 4, fewest), threads);
  return (fer_partition){tiles, strips, blocks, strips, false};
}

fer_status fer_winograd_reshape(fer_call* call, fer_winograd_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  call->label = "builtin:winograd";
  plan->plane = fer_plane_of(&geometry->window);
  plan->kept_transformed = keeps_transformed(geometry);
  const int64_t lines = fer_divide_up(geometry->input_channels, LINE_FLOATS);
  const int64_t slices =
      fer_divide_up(geometry->input_channels, plan->kept_transformed ? 128 : SLICE);
  plan->slice = fer_divide_up(lines, slices) * LINE_FLOATS;
  FER_TRY(pack(call, geometry, plan));
  const int64_t tiles =
      geometry->batch * tiles_along(&plan->plane.down) * tiles_along(&plan->plane.across);
  plan->partition = partition_tiles(plan, tiles, fer_useful_threads(call));
  const int64_t block = fer_divide_up(tiles, plan->partition.row_blocks);
  const int64_t width = plan->weights.layout.width;
  plan->patch_step = (block * plan->slice) + LINE_FLOATS;
  plan->filter_step = (plan->slice * width) + LINE_FLOATS;
  plan->sum_step = (block * width) + LINE_FLOATS;
  FER_TRY(fer_reserve_workspace(call, slices * FER_POSITIONS, plan->patch_step, &plan->patches));
  FER_TRY(fer_reserve_workspace(call, plan->kept_transformed ? 0 : FER_PATCH_SIDE,
                                plan->filter_step, &plan->filters));
  FER_TRY(fer_reserve_workspace(call, FER_POSITIONS, plan->sum_step, &plan->sums));
  return fer_reserve_workspace(call, 1, FER_MARK_FLOATS, &plan->marks);
}

/* The input patch of a tile, or the tile itself in the output. */
static fer_patch locate(const job* self, int64_t tile, bool in_input) {
  const fer_window_axis* down = &self->plan->plane.down;
  const fer_window_axis* across = &self->plan->plane.across;
  const int64_t tile_row = tile / tiles_along(across);
  const int64_t image = tile_row / tiles_along(down);
  const int64_t y =
      (tile_row % tiles_along(down) * FER_TILE_SIDE) - (in_input ? down->pad_begin : 0);
  const int64_t x =
      (tile % tiles_along(across) * FER_TILE_SIDE) - (in_input ? across->pad_begin : 0);
  const int64_t height = in_input ? down->input : down->output;
  const int64_t width = in_input ? across->input : across->output;
  const int64_t side = in_input ? FER_PATCH_SIDE : FER_TILE_SIDE;
  const int64_t channels =
      in_input ? self->geometry->input_channels : self->geometry->output_channels;
  const int64_t row = (image * height) + fer_clamp(y, 0, height - 1);
  return (fer_patch){.first = ((row * width) + fer_clamp(x, 0, width - 1)) * channels,
                     .row_step = width * channels,
                     .pixel_step = channels,
                     .top = (int)fer_clamp(-y, 0, side),
                     .bottom = (int)fer_clamp(height - y, 0, side),
                     .left = (int)fer_clamp(-x, 0, side),
                     .right = (int)fer_clamp(width - x, 0, side)};
}

static void transform_patches(const job* self, const fer_sector* block, float* patches) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t channels = self->geometry->input_channels;
  for (int64_t i = 0; i < block->rows; i++) {
    fer_patch patch = locate(self, block->first_row + i, true);
    float* to = patches + (i * plan->slice);
    for (int64_t channel = 0; channel < channels; channel += plan->slice) {
      patch.channels = fer_min(channels - channel, plan->slice);
      self->routines->transform_patch(self->call->inputs[0].data, &patch, to, plan->patch_step);
      patch.first += plan->slice;
      to += FER_POSITIONS * plan->patch_step;
    }
  }
}

/* Adds one slice of channels to the sums of every position. `product` is that of the first, and
 * its `b` is the slice of the strip. */
static void multiply_slice(const job* self, fer_panel_product product, float* filters) {
  const fer_winograd_plan* plan = self->plan;
  const fer_panel_routines* panel = FER_SIMD_SELECT(fer_panel);
  const float* scales = self->routines->scales;
  const float* packed = product.b;
  const int64_t size = product.depth * product.b_step;
  const int64_t share = plan->kept_transformed ? size : size * FER_FILTER_TAPS / FER_POSITIONS;
  const int64_t ahead = plan->kept_transformed ? share : share * FER_POSITIONS;
  product.upcoming_floats = share;
  for (int position = 0; position < FER_POSITIONS; position++) {
    const int row = position / FER_PATCH_SIDE;
    const int column = position % FER_PATCH_SIDE;
    if (!plan->kept_transformed && column == 0) {
      self->routines->transform_filters(packed, product.depth, product.b_step, row, filters,
                                        plan->filter_step);
    }
    product.b = plan->kept_transformed ? packed + (position * size)
                                       : filters + (column * plan->filter_step);
    product.upcoming = packed + ahead + (position * share);
    product.alpha = scales[row] * scales[column];
    panel->multiply(&product);
    product.a = fer_float_at(product.a, plan->patch_step);
    product.c += plan->sum_step;
    product.start = product.start != NULL ? product.c : NULL;
  }
}

static void finish_tiles(const job* self, const fer_sector* block, const float* sums) {
  const fer_plain_convolution* plain = self->call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plain->activation);
  const fer_strip_layout* layout = &self->plan->weights.layout;
  const int64_t column = block->first_strip * layout->width;
  const fer_panel_product into = fer_product_into(&epilogue, layout->columns, 0, column);
  const fer_tile_results results = {into.bias, into.start, into.activation, into.c};
  for (int64_t i = 0; i < block->rows; i++) {
    fer_patch tile = locate(self, block->first_row + i, false);
    tile.channels = fer_min(layout->columns - column, layout->width);
    self->routines->transform_sums(sums + (i * layout->width), self->plan->sum_step, &tile,
                                   &results);
  }
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_winograd_plan* plan = self->plan;
  const fer_sector block = fer_partition_block(&plan->partition, index);
  float* patches = fer_workspace_at(self->call, plan->patches, worker);
  float* sums = fer_workspace_at(self->call, plan->sums, worker);
  if (fer_move_mark(self->call, plan->marks, worker, block.first_row)) {
    transform_patches(self, &block, patches);
  }
  const int64_t channels = self->geometry->input_channels;
  const int64_t width = plan->weights.layout.width;
  const int64_t channel_step = (plan->kept_transformed ? FER_POSITIONS : FER_FILTER_TAPS) * width;
  const float* strip = fer_strip_at(&plan->weights, 0, block.first_strip);
  for (int64_t channel = 0; channel < channels; channel += plan->slice) {
    const fer_panel_product product = {.rows = block.rows,
                                       .columns = width,
                                       .depth = fer_min(channels - channel, plan->slice),
                                       .a = patches,
                                       .a_step = plan->slice,
                                       .b = strip + (channel * channel_step),
                                       .b_step = width,
                                       .start = channel > 0 ? sums : NULL,
                                       .start_step = width,
                                       .c = sums,
                                       .c_step = width};
    multiply_slice(self, product, fer_workspace_at(self->call, plan->filters, worker));
    patches += FER_POSITIONS * plan->patch_step;
  }
  finish_tiles(self, &block, sums);
}

void fer_winograd_run(const fer_call* call, fer_winograd_plan* plan) {
  job self = {call, &((const fer_plain_convolution*)call->prepared)->geometry, plan,
              FER_SIMD_SELECT(fer_winograd)};
  fer_strips_update(call, &plan->weights);
  fer_clear_marks(call, plan->marks);
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
}
