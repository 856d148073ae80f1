/* Convolution of any rank and either layout, as a matrix product of the weights and a tile of
 * gathered patches. */
#include "backends/cpu/convolution.h"

#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/gemm.h"
#include "core/base/checked.h"

enum { MAX_TILE = 64 };

/* One worker's view of the positions that it is computing. */
typedef struct tile {
  const fer_call* call;
  const fer_convolution* geometry;
  fer_group_sizes group;
  int64_t image;
  int64_t first;
  int64_t width;
  int64_t* sources; /* [taps, width]: input positions, or -1 */
  void* patches;    /* [group inputs, taps, width] */
  void* sums;       /* [group outputs, width] */
} tile;

fer_group_sizes fer_group_sizes_of(const fer_convolution* geometry) {
  const int64_t inputs = geometry->input_channels / geometry->groups;
  return (fer_group_sizes){inputs, geometry->output_channels / geometry->groups,
                           inputs == 0 ? 0 : fer_window_tap_count(&geometry->window)};
}

fer_line fer_channel_line(const fer_convolution* geometry, int64_t channels, int64_t positions,
                          int64_t image, int64_t channel) {
  const int64_t first = image * channels * positions;
  return geometry->channels_last ? (fer_line){first + channel, channels}
                                 : (fer_line){first + (channel * positions), 1};
}

static void find_sources(const tile* tile) {
  const fer_window* window = &tile->geometry->window;
  for (int64_t tap = 0; tap < tile->group.taps; tap++) {
    for (int64_t i = 0; i < tile->width; i++) {
      tile->sources[(tap * tile->width) + i] = fer_window_source(window, tile->first + i, tap);
    }
  }
}

static void gather_patches(const tile* tile, int64_t group) {
  fer_convolution geometry = *tile->geometry;
  geometry.channels_last = fer_reads_channels_last(tile->geometry);
  const fer_operand* x = &tile->call->inputs[0];
  const int64_t positions = fer_window_input_count(&geometry.window);
  const int64_t count = tile->group.taps * tile->width;
  const int64_t* sources = tile->sources;
  for (int64_t channel = 0; channel < tile->group.inputs; channel++) {
    const fer_line line = fer_channel_line(&geometry, geometry.input_channels, positions,
                                           tile->image, (group * tile->group.inputs) + channel);
    if (x->dtype == FER_FLOAT32) {
      const float* from = (const float*)x->data + line.first;
      float* to = (float*)tile->patches + (channel * count);
      for (int64_t i = 0; i < count; i++) {
        to[i] = sources[i] < 0 ? 0 : from[sources[i] * line.step];
      }
    } else {
      const double* from = (const double*)x->data + line.first;
      double* to = (double*)tile->patches + (channel * count);
      for (int64_t i = 0; i < count; i++) {
        to[i] = sources[i] < 0 ? 0 : from[sources[i] * line.step];
      }
    }
  }
}

static void multiply_patches(const tile* tile, int64_t group) {
  const fer_operand* weights = &tile->call->inputs[FER_WEIGHTS_INPUT];
  const fer_dtype dtype = weights->dtype;
  const fer_group_sizes sizes = tile->group;
  const int64_t depth = sizes.inputs * sizes.taps;
  const void* filters = fer_element_at(dtype, weights->data, group * sizes.outputs * depth);
  const fer_gemm gemm = {.rows = sizes.outputs,
                         .columns = tile->width,
                         .depth = depth,
                         .a = {filters, depth, 1},
                         .b = {tile->patches, tile->width, 1},
                         .c = tile->sums,
                         .c_row_step = tile->width};
  fer_gemm_run(dtype, &gemm);
}

static void store_sums(const tile* tile, const fer_epilogue* epilogue, int64_t group) {
  const fer_convolution* geometry = tile->geometry;
  const int64_t positions = fer_window_output_count(&geometry->window);
  for (int64_t row = 0; row < tile->group.outputs; row++) {
    const int64_t channel = (group * tile->group.outputs) + row;
    fer_line line =
        fer_channel_line(geometry, geometry->output_channels, positions, tile->image, channel);
    line.first += tile->first * line.step;
    void* sums = fer_element_at(epilogue->dtype, tile->sums, row * tile->width);
    fer_epilogue_store(epilogue, sums, tile->width, (fer_line){channel, 0}, line);
  }
}

static void convolve_tiles(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const fer_plain_convolution* plan = call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(call, &plan->activation);
  const fer_group_sizes sizes = fer_group_sizes_of(&plan->geometry);
  const int64_t positions = fer_window_output_count(&plan->geometry.window);
  const int64_t tile_count = fer_divide_up(positions, plan->tile);
  const int64_t skipped = worker * plan->tile;
  char* scratch = call->scratch;
  tile tile = {
      .call = call,
      .geometry = &plan->geometry,
      .group = sizes,
      .sources = fer_element_at(FER_INT64, scratch + plan->sources_offset, skipped * sizes.taps),
      .patches = fer_element_at(epilogue.dtype, scratch + plan->patches_offset,
                                skipped * sizes.inputs * sizes.taps),
      .sums = fer_element_at(epilogue.dtype, scratch + plan->sums_offset, skipped * sizes.outputs),
  };
  for (int64_t item = begin; item < end; item++) {
    tile.image = item / tile_count;
    tile.first = (item % tile_count) * plan->tile;
    tile.width = fer_min(plan->tile, positions - tile.first);
    find_sources(&tile);
    for (int64_t group = 0; group < plan->geometry.groups; group++) {
      gather_patches(&tile, group);
      multiply_patches(&tile, group);
      store_sums(&tile, &epilogue, group);
    }
  }
}

fer_status fer_plain_convolution_describe(fer_call* call) {
  fer_plain_convolution* plan = call->prepared;
  FER_TRY(fer_convolution_of(call->node, NULL, &call->inputs[0].shape,
                             &call->inputs[FER_WEIGHTS_INPUT].shape, &plan->geometry));
  call->operations = fer_convolution_operations(&plan->geometry);
  return fer_node_fused_activation(call->node, &plan->activation);
}

fer_status fer_plain_convolution_reshape(fer_call* call) {
  FER_TRY(fer_plain_convolution_describe(call));
  fer_plain_convolution* plan = call->prepared;
  if (plan->geometry.transposed) {
    return fer_plain_deconvolution_reserve(call);
  }
  const fer_group_sizes sizes = fer_group_sizes_of(&plan->geometry);
  plan->tile = fer_min(fer_window_output_count(&plan->geometry.window), MAX_TILE);
  const int64_t columns = plan->tile * fer_threads_count(call->threads);
  const size_t size = fer_dtype_size(call->inputs[0].dtype);
  FER_TRY(
      fer_call_reserve_scratch(call, columns * sizes.taps, sizeof(int64_t), &plan->sources_offset));
  FER_TRY(fer_call_reserve_scratch(call, columns * sizes.inputs * sizes.taps, size,
                                   &plan->patches_offset));
  return fer_call_reserve_scratch(call, columns * sizes.outputs, size, &plan->sums_offset);
}

fer_status fer_plain_convolution_run(fer_call* call) {
  const fer_plain_convolution* plan = call->prepared;
  if (plan->geometry.transposed) {
    fer_plain_deconvolution_compute(call);
    return FER_OK;
  }
  const int64_t positions = fer_window_output_count(&plan->geometry.window);
  const int64_t tile_count = plan->geometry.batch * fer_divide_up(positions, plan->tile);
  const int64_t cost = plan->tile * call->inputs[FER_WEIGHTS_INPUT].count;
  fer_threads_split(call->threads, tile_count, cost, convolve_tiles, call);
  return FER_OK;
}

#define CONVOLUTION_KERNEL(type)                     \
  {type,                                             \
   .dtypes = FER_WIDE_FLOATS,                        \
   .prepared_size = sizeof(fer_plain_convolution),   \
   .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT), \
   .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), \
   .reshape = fer_plain_convolution_reshape,         \
   .run = fer_plain_convolution_run}

const fer_kernel fer_cpu_convolution_kernels[] = {
    CONVOLUTION_KERNEL("Conv"),
    CONVOLUTION_KERNEL("ConvTranspose"),
    CONVOLUTION_KERNEL("ferrule.Convolution"),
    CONVOLUTION_KERNEL("ferrule.Deconvolution"),
    {0},
};
