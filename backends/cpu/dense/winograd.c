#include "backends/cpu/dense/winograd.h"

#include <math.h>

#include "backends/cpu/gemm.h"
#include "backends/cpu/simd/winograd.h"
#include "core/base/checked.h"

enum {
  SLICE = 64,
  KEPT_SLICE = 128,
  LINE_FLOATS = 16, /* added to steps, so that the positions do not compete for one cache set */
  LARGEST_KEPT_FILTERS = 128 * 128,
  KEPT_BLOCK_TILES = 24,
  BLOCK_TILES = 64,
  /* Costs, in multiply-adds of one vector. */
  TILE_TRANSFORM_COST = 400,
  FILTER_TRANSFORM_COST = 160,
  GROUP_TRANSFORM_COST = 60,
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

static fer_filter_method method_for(const fer_convolution* geometry, bool is_compact) {
  if (!is_compact && geometry->input_channels * geometry->output_channels <= LARGEST_KEPT_FILTERS) {
    return FER_FILTERS_KEPT;
  }
  return FER_SIMD_SELECT(fer_winograd)->multiply_group != NULL ? FER_FILTERS_IN_REGISTERS
                                                               : FER_FILTERS_IN_CACHE;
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
  const double filters = method_for(geometry, false) == FER_FILTERS_IN_REGISTERS
                             ? GROUP_TRANSFORM_COST * ceil(tiles / FER_GROUP_TILES)
                             : FILTER_TRANSFORM_COST;
  const double cost = (tiles * (FER_POSITIONS + transforms)) + filters;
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
  if (plan->method == FER_FILTERS_IN_REGISTERS) {
    layout.width = FER_SIMD_SELECT(fer_panel)->lanes;
  }
  if (plan->method != FER_FILTERS_KEPT) {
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
  const int64_t tile_floats = FER_POSITIONS * plan->weights.layout.depth / FER_FILTER_TAPS;
  if (plan->method == FER_FILTERS_IN_REGISTERS) {
    const int64_t groups = fer_divide_up(tiles, FER_GROUP_TILES);
    const int64_t most = fer_max(fer_cached_floats() * 3 / 2 / FER_GROUP_TILES / tile_floats, 1);
    return (fer_partition){groups, strips, fer_divide_up(groups, most), strips, false};
  }
  const int64_t most = plan->method == FER_FILTERS_KEPT ? KEPT_BLOCK_TILES : BLOCK_TILES;
  const int64_t fewest = fer_divide_up(tiles, most);
  const int64_t blocks = fer_balanced_pieces(strips, fewest, fer_max(tiles / 4, fewest), threads);
  return (fer_partition){tiles, strips, blocks, strips, false};
}

static int64_t slice_for(fer_filter_method method, int64_t channels) {
  if (method == FER_FILTERS_IN_REGISTERS) {
    return FER_GROUP_CHANNELS;
  }
  const int64_t slices = fer_divide_up(channels, method == FER_FILTERS_KEPT ? KEPT_SLICE : SLICE);
  return fer_divide_up(fer_divide_up(channels, LINE_FLOATS), slices) * LINE_FLOATS;
}

static fer_status reserve(fer_call* call, int64_t channels, fer_winograd_plan* plan) {
  const bool grouped = plan->method == FER_FILTERS_IN_REGISTERS;
  const int64_t rows = fer_divide_up(plan->partition.rows, plan->partition.row_blocks);
  const int64_t width = plan->weights.layout.width;
  const int64_t gap = grouped ? 0 : LINE_FLOATS;
  plan->groups = grouped ? rows : 1;
  plan->group_tiles = grouped ? FER_GROUP_TILES : rows;
  plan->patch_step = (plan->group_tiles * plan->slice) + gap;
  plan->filter_step = (plan->slice * width) + gap;
  plan->sum_step = (plan->group_tiles * width) + gap;
  const int64_t positions = plan->groups * FER_POSITIONS;
  FER_TRY(fer_reserve_workspace(call, fer_divide_up(channels, plan->slice) * positions,
                                plan->patch_step, &plan->patches));
  FER_TRY(fer_reserve_workspace(call, plan->method == FER_FILTERS_IN_CACHE ? FER_PATCH_SIDE : 0,
                                plan->filter_step, &plan->filters));
  FER_TRY(fer_reserve_workspace(call, positions, plan->sum_step, &plan->sums));
  return fer_reserve_workspace(call, 1, FER_MARK_FLOATS, &plan->marks);
}

fer_status fer_winograd_reshape(fer_call* call, fer_winograd_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  call->label = "builtin:winograd";
  plan->plane = fer_plane_of(&geometry->window);
  plan->method = method_for(geometry, call->inputs[FER_WEIGHTS_INPUT].dtype != FER_FLOAT32);
  plan->slice = slice_for(plan->method, geometry->input_channels);
  FER_TRY(pack(call, geometry, plan));
  plan->tiles = geometry->batch * tiles_along(&plan->plane.down) * tiles_along(&plan->plane.across);
  plan->partition = partition_tiles(plan, plan->tiles, fer_useful_threads(call));
  return reserve(call, geometry->input_channels, plan);
}

/* A tile of a block: where its corner is in the output, and where it is in the workspaces. */
typedef struct place {
  int64_t image;
  int64_t y;
  int64_t x;
  int64_t group;
  int64_t member;
} place;

static place first_place(const fer_winograd_plan* plan, int64_t tile) {
  const int64_t row = tile / tiles_along(&plan->plane.across);
  const int64_t image = row / tiles_along(&plan->plane.down);
  return (place){image, (row - (image * tiles_along(&plan->plane.down))) * FER_TILE_SIDE,
                 (tile - (row * tiles_along(&plan->plane.across))) * FER_TILE_SIDE, 0, 0};
}

static void move_on(const fer_winograd_plan* plan, place* at) {
  at->x += FER_TILE_SIDE;
  if (at->x >= plan->plane.across.output) {
    at->x = 0;
    at->y += FER_TILE_SIDE;
  }
  if (at->y >= plan->plane.down.output) {
    at->y = 0;
    at->image++;
  }
  if (++at->member == plan->group_tiles) {
    at->member = 0;
    at->group++;
  }
}

/* The input patch of a tile, or the tile itself in the output. */
static fer_patch locate(const job* self, const place* at, bool in_input) {
  const fer_window_axis* down = &self->plan->plane.down;
  const fer_window_axis* across = &self->plan->plane.across;
  const int64_t y = at->y - (in_input ? down->pad_begin : 0);
  const int64_t x = at->x - (in_input ? across->pad_begin : 0);
  const int64_t height = in_input ? down->input : down->output;
  const int64_t width = in_input ? across->input : across->output;
  const int64_t side = in_input ? FER_PATCH_SIDE : FER_TILE_SIDE;
  const int64_t channels =
      in_input ? self->geometry->input_channels : self->geometry->output_channels;
  const int64_t row = (at->image * height) + fer_clamp(y, 0, height - 1);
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
  const int64_t group_step = FER_POSITIONS * plan->patch_step;
  place at = first_place(plan, block->first_row);
  for (int64_t i = 0; i < block->rows; i++, move_on(plan, &at)) {
    fer_patch patch = locate(self, &at, true);
    float* to = patches + (at.group * group_step) + (at.member * plan->slice);
    for (int64_t channel = 0; channel < channels; channel += plan->slice) {
      patch.channels = fer_min(channels - channel, plan->slice);
      self->routines->transform_patch(self->call->inputs[0].data, &patch, to, plan->patch_step);
      patch.first += plan->slice;
      to += plan->groups * group_step;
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
  const bool kept = plan->method == FER_FILTERS_KEPT;
  const int64_t size = product.depth * product.b_step;
  const int64_t share = kept ? size : size * FER_FILTER_TAPS / FER_POSITIONS;
  const int64_t ahead = kept ? share : share * FER_POSITIONS;
  product.upcoming_floats = share;
  for (int position = 0; position < FER_POSITIONS; position++) {
    const int row = position / FER_PATCH_SIDE;
    const int column = position % FER_PATCH_SIDE;
    if (!kept && column == 0) {
      self->routines->transform_filters(packed, product.depth, product.b_step, row, filters,
                                        plan->filter_step);
    }
    product.b = kept ? packed + (position * size) : filters + (column * plan->filter_step);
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
  const int64_t step = self->plan->sum_step;
  place at = first_place(self->plan, block->first_row);
  for (int64_t i = 0; i < block->rows; i++, move_on(self->plan, &at)) {
    fer_patch tile = locate(self, &at, false);
    tile.channels = fer_min(layout->columns - column, layout->width);
    const float* own = sums + (at.group * FER_POSITIONS * step) + (at.member * layout->width);
    self->routines->transform_sums(own, step, &tile, &results);
  }
}

static void multiply_slices(const job* self, const fer_sector* block, int worker) {
  const fer_winograd_plan* plan = self->plan;
  const float* patches = fer_workspace_at(self->call, plan->patches, worker);
  float* sums = fer_workspace_at(self->call, plan->sums, worker);
  const int64_t channels = self->geometry->input_channels;
  const int64_t width = plan->weights.layout.width;
  const int64_t channel_step =
      (plan->method == FER_FILTERS_KEPT ? FER_POSITIONS : FER_FILTER_TAPS) * width;
  const float* strip = fer_strip_at(&plan->weights, 0, block->first_strip);
  for (int64_t channel = 0; channel < channels; channel += plan->slice) {
    const fer_panel_product product = {.rows = block->rows,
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
}

/* A slice of the filters stays in the first-level cache for all groups, which fetch the next. */
static void multiply_groups(const job* self, const fer_sector* block, int worker) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t channels = self->geometry->input_channels;
  const int64_t filter_floats = FER_FILTER_TAPS * plan->weights.layout.width;
  const int64_t groups = fer_divide_up(block->rows, FER_GROUP_TILES);
  const int64_t step = fer_divide_up(filter_floats, groups * FER_PATCH_SIDE) * sizeof(float);
  const float* patches = fer_workspace_at(self->call, plan->patches, worker);
  fer_tile_group group = {.filters = fer_strip_at(&plan->weights, 0, block->first_strip),
                          .upcoming_step = step};
  for (int64_t channel = 0; channel < channels; channel += plan->slice) {
    group.channels = fer_min(channels - channel, plan->slice);
    group.adds = channel > 0;
    group.patches = patches;
    group.sums = fer_workspace_at(self->call, plan->sums, worker);
    group.upcoming = group.filters + (group.channels * filter_floats);
    for (int64_t tile = 0; tile < block->rows; tile += FER_GROUP_TILES) {
      group.tiles = (int)fer_min(block->rows - tile, FER_GROUP_TILES);
      self->routines->multiply_group(&group);
      group.patches += FER_POSITIONS * plan->patch_step;
      group.sums += FER_POSITIONS * plan->sum_step;
      group.upcoming = (const char*)group.upcoming + (FER_PATCH_SIDE * group.channels * step);
    }
    group.filters += group.channels * filter_floats;
    patches += plan->groups * FER_POSITIONS * plan->patch_step;
  }
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_winograd_plan* plan = self->plan;
  const bool grouped = plan->method == FER_FILTERS_IN_REGISTERS;
  fer_sector block = fer_partition_block(&plan->partition, index);
  if (grouped) {
    block.first_row *= FER_GROUP_TILES;
    block.rows = fer_min(block.rows * FER_GROUP_TILES, plan->tiles - block.first_row);
  }
  if (fer_move_mark(self->call, plan->marks, worker, block.first_row)) {
    transform_patches(self, &block, fer_workspace_at(self->call, plan->patches, worker));
  }
  (grouped ? multiply_groups : multiply_slices)(self, &block, worker);
  finish_tiles(self, &block, fer_workspace_at(self->call, plan->sums, worker));
}

void fer_winograd_run(const fer_call* call, fer_winograd_plan* plan) {
  job self = {call, &((const fer_plain_convolution*)call->prepared)->geometry, plan,
              FER_SIMD_SELECT(fer_winograd)};
  fer_strips_update(call, &plan->weights);
  fer_clear_marks(call, plan->marks);
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
}
