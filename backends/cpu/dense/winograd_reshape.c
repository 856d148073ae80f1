#include <math.h>

#include "backends/cpu/dense/winograd.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/quantised/compact.h"
#include "core/base/checked.h"

enum {
  SLICE = 64,
  KEPT_SLICE = 128,
  LINE_FLOATS = 16, /* added to steps, so that the positions do not compete for one cache set */
  LARGEST_KEPT_SIDE = 128,
  KEPT_BLOCK_TILES = 24,
  BLOCK_TILES = 64,
  FEWEST_BLOCK_TILES = 24,
  FEW_THREADS = 4,
  /* Costs, in multiply-adds of one vector. */
  TILE_TRANSFORM_COST = 400,
  FILTER_TRANSFORM_COST = 140,
  GROUP_TRANSFORM_COST = 60,
};

static bool is_plain_three(const fer_window_axis* axis) {
  return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

static int64_t tile_count(const fer_convolution* geometry) {
  const fer_plane plane = fer_plane_of(&geometry->window);
  return geometry->batch * fer_tiles_along(&plane.down) * fer_tiles_along(&plane.across);
}

/* Transforming in the cache needs wide strips and tall blocks, which must be nearly full and enough
 * for the threads. The methods round differently, so up to FEW_THREADS threads choose alike. */
static bool fills_slices(const fer_convolution* geometry, int threads) {
  const int64_t width = FER_SIMD_SELECT(fer_winograd)->slice_width;
  const int64_t strips = fer_divide_up(geometry->output_channels, width);
  const int64_t blocks = tile_count(geometry) / FEWEST_BLOCK_TILES;
  const bool are_full = 4 * strips * width <= 5 * geometry->output_channels;
  return are_full && blocks * strips >= fer_max(threads, FEW_THREADS);
}

static fer_filter_method method_for(const fer_convolution* geometry, bool is_compact, int threads) {
  const bool in_registers = FER_SIMD_SELECT(fer_winograd)->multiply_group != NULL;
  const int64_t side = in_registers ? LARGEST_KEPT_SIDE : LARGEST_KEPT_SIDE / 2;
  if (!is_compact && geometry->input_channels * geometry->output_channels <= side * side) {
    return FER_FILTERS_KEPT;
  }
  const bool in_cache = !in_registers || fills_slices(geometry, threads);
  return in_cache ? FER_FILTERS_IN_CACHE : FER_FILTERS_IN_REGISTERS;
}

static int64_t width_for(fer_filter_method method, int64_t outputs) {
  const int64_t lanes = FER_SIMD_SELECT(fer_panel)->lanes;
  if (method == FER_FILTERS_KEPT) {
    return fer_strip_width(outputs);
  }
  return method == FER_FILTERS_IN_CACHE ? FER_SIMD_SELECT(fer_winograd)->slice_width : lanes;
}

/* Both costs are for one input channel and one vector of output channels. */
bool fer_winograd_pays(const fer_convolution* geometry) {
  const fer_plane plane = fer_plane_of(&geometry->window);
  if (geometry->groups > 1 || geometry->planar_input || !is_plain_three(&plane.down) ||
      !is_plain_three(&plane.across)) {
    return false;
  }
  const double tiles = (double)tile_count(geometry);
  const double transforms = (TILE_TRANSFORM_COST / (double)geometry->input_channels) +
                            (TILE_TRANSFORM_COST / (double)geometry->output_channels);
  const fer_filter_method method = method_for(geometry, false, 1);
  const double filters = method == FER_FILTERS_IN_REGISTERS
                             ? GROUP_TRANSFORM_COST * ceil(tiles / FER_GROUP_TILES)
                             : FILTER_TRANSFORM_COST;
  const int64_t outputs = geometry->output_channels;
  const int64_t width = width_for(method, outputs);
  const double waste = (double)(fer_divide_up(outputs, width) * width) /
                       (double)fer_round_up(outputs, FER_SIMD_SELECT(fer_panel)->lanes);
  const double cost = (tiles * ((FER_POSITIONS * waste) + transforms)) + (filters * waste);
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
                             .width = width_for(plan->method, geometry->output_channels)};
  if (call->inputs[FER_WEIGHTS_INPUT].dtype != FER_FLOAT32) {
    return fer_prepare_compact_strips(call, &layout, &plan->weights);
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
  if (plan->method == FER_FILTERS_KEPT) {
    const int64_t fewest = fer_divide_up(tiles, KEPT_BLOCK_TILES);
    const int64_t blocks = fer_balanced_pieces(strips, fewest, fer_max(tiles / 4, fewest), threads);
    return (fer_partition){tiles, strips, blocks, strips, false};
  }
  const int64_t blocks = fer_divide_up(tiles, BLOCK_TILES);
  const int64_t even =
      fer_balanced_pieces(1, blocks, fer_max(tiles / FEWEST_BLOCK_TILES, blocks), threads);
  return (fer_partition){tiles, strips, blocks < threads && strips >= threads ? blocks : even,
                         strips, false};
}

static int64_t slice_for(const fer_winograd_plan* plan, int64_t channels) {
  if (plan->method == FER_FILTERS_IN_REGISTERS) {
    return FER_GROUP_CHANNELS;
  }
  const int64_t slices =
      fer_divide_up(channels, plan->method == FER_FILTERS_KEPT ? KEPT_SLICE : SLICE);
  return fer_divide_up(fer_divide_up(channels, LINE_FLOATS), slices) * LINE_FLOATS;
}

static fer_status reserve(fer_call* call, int64_t channels, fer_winograd_plan* plan) {
  const bool grouped = plan->method == FER_FILTERS_IN_REGISTERS;
  const int64_t blocks = plan->partition.row_blocks;
  const int64_t rows = fer_divide_up(plan->partition.rows, blocks);
  const int64_t width = plan->weights.layout.width;
  const int64_t gap = grouped ? 0 : LINE_FLOATS;
  plan->groups = grouped ? rows : 1;
  plan->group_tiles = grouped ? FER_GROUP_TILES : rows;
  plan->patch_step = (plan->group_tiles * plan->slice) + gap;
  plan->sum_step = (plan->group_tiles * width) + gap;
  const int64_t positions = plan->groups * FER_POSITIONS;
  const int64_t copies = plan->shares_patches ? blocks : fer_threads_count(call->threads);
  plan->patches.stride =
      (size_t)(fer_divide_up(channels, plan->slice) * positions * plan->patch_step) * sizeof(float);
  FER_TRY(fer_call_reserve_scratch(call, copies, plan->patches.stride, &plan->patches.offset));
  FER_TRY(fer_reserve_workspace(call, plan->method == FER_FILTERS_IN_CACHE ? FER_PATCH_SIDE : 0,
                                (plan->slice + 1) * width, &plan->filters));
  FER_TRY(fer_reserve_workspace(call, plan->weights.expand != NULL ? plan->slice : 0,
                                FER_FILTER_TAPS * width, &plan->expanded));
  FER_TRY(fer_reserve_workspace(call, positions, plan->sum_step, &plan->sums));
  return fer_reserve_workspace(call, 1, FER_MARK_FLOATS, &plan->marks);
}

fer_status fer_winograd_reshape(fer_call* call, fer_winograd_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  const int threads = fer_useful_threads(call);
  call->label = "builtin:winograd";
  plan->plane = fer_plane_of(&geometry->window);
  plan->tiles = tile_count(geometry);
  plan->method =
      method_for(geometry, call->inputs[FER_WEIGHTS_INPUT].dtype != FER_FLOAT32, threads);
  plan->slice = slice_for(plan, geometry->input_channels);
  FER_TRY(pack(call, geometry, plan));
  plan->partition = partition_tiles(plan, plan->tiles, threads);
  plan->shares_patches =
      plan->method == FER_FILTERS_IN_CACHE && plan->partition.row_blocks < threads;
  return reserve(call, geometry->input_channels, plan);
}
