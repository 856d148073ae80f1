/* Transposed convolution of either layout: a matrix product gives what each tap of a run of input
 * positions contributes, and that is added to the output channels and rows that a worker owns. */
#include <string.h>

#include "backends/cpu/convolution.h"
#include "backends/cpu/gemm.h"
#include "core/base/checked.h"

enum { MAX_RUN = 64, PRODUCT_COLUMNS = 256, FEWEST_BAND_ROWS = 16 };

/* One worker's view of the channels that it is computing. */
typedef struct block {
  const fer_call* call;
  const fer_convolution* geometry;
  fer_group_sizes sizes;
  int64_t image;
  int64_t group;
  int64_t first; /* within the group */
  int64_t count;
  int64_t first_row; /* of the output, through all axes but the last */
  int64_t end_row;
  void* products; /* [run, count, taps] */
  void* sums;     /* [count, output positions] */
} block;

static int64_t block_channels(const fer_group_sizes* sizes) {
  return fer_clamp(PRODUCT_COLUMNS / fer_max(sizes->taps, 1), 1, sizes->outputs);
}

static void multiply_run(const block* block, int64_t position, int64_t length) {
  const fer_convolution* geometry = block->geometry;
  const fer_group_sizes sizes = block->sizes;
  const fer_operand* x = &block->call->inputs[0];
  const int64_t positions = fer_window_input_count(&geometry->window);
  const int64_t channel = block->group * sizes.inputs;
  const fer_line line =
      fer_channel_line(geometry, geometry->input_channels, positions, block->image, channel);
  const void* weights = fer_element_at(x->dtype, block->call->inputs[FER_WEIGHTS_INPUT].data,
                                       ((channel * sizes.outputs) + block->first) * sizes.taps);
  const fer_gemm gemm = {
      .rows = length,
      .columns = block->count * sizes.taps,
      .depth = sizes.inputs,
      .a = {fer_element_at(x->dtype, x->data, line.first + (position * line.step)), line.step,
            geometry->channels_last ? 1 : positions},
      .b = {weights, sizes.outputs * sizes.taps, 1},
      .c = block->products,
      .c_row_step = block->count * sizes.taps,
  };
  fer_gemm_run(x->dtype, &gemm);
}

static void add_line(fer_dtype dtype, void* sums, fer_line to, const void* products, fer_line from,
                     int64_t count) {
  for (int64_t i = 0; i < count && dtype == FER_FLOAT32; i++) {
    ((float*)sums)[to.first + (i * to.step)] +=
        ((const float*)products)[from.first + (i * from.step)];
  }
  for (int64_t i = 0; i < count && dtype == FER_FLOAT64; i++) {
    ((double*)sums)[to.first + (i * to.step)] +=
        ((const double*)products)[from.first + (i * from.step)];
  }
}

/* Adds what the taps of one row of the kernel give for a run that starts at `column` of an input
 * row. They all reach the output row `row`. */
static void add_taps(const block* block, int64_t tap_row, int64_t row, int64_t column,
                     int64_t length) {
  const fer_window* window = &block->geometry->window;
  const fer_window_axis* axis = &window->axes[window->rank - 1];
  const int64_t positions = fer_window_output_count(window);
  const int64_t width = block->count * block->sizes.taps;
  for (int64_t tap = 0; tap < axis->kernel; tap++) {
    const int64_t start = (column * axis->stride) + (tap * axis->dilation) - axis->pad_begin;
    const int64_t begin = fer_divide_up(fer_max(-start, 0), axis->stride);
    const int64_t end =
        fer_min(fer_divide_up(fer_max(axis->output - start, 0), axis->stride), length);
    for (int64_t channel = 0; channel < block->count && begin < end; channel++) {
      const int64_t to =
          (channel * positions) + (row * axis->output) + start + (begin * axis->stride);
      const int64_t from =
          (begin * width) + (channel * block->sizes.taps) + (tap_row * axis->kernel) + tap;
      add_line(block->call->inputs[0].dtype, block->sums, (fer_line){to, axis->stride},
               block->products, (fer_line){from, width}, end - begin);
    }
  }
}

/* The window over all axes but the last, from input rows to the output rows that they reach. */
static fer_window reversed_rows(const fer_window* window) {
  fer_window rows = *window;
  rows.rank--;
  for (int i = 0; i < rows.rank; i++) {
    rows.axes[i].input = window->axes[i].output;
    rows.axes[i].output = window->axes[i].input;
  }
  return rows;
}

/* The output row that a row of taps takes an input row to, or -1 if that is not the block's. */
static int64_t target_of(const block* block, const fer_window* rows, int64_t row, int64_t tap_row) {
  const int64_t target = fer_window_source(rows, row, tap_row);
  return target >= block->first_row && target < block->end_row ? target : -1;
}

static bool reaches(const block* block, const fer_window* rows, int64_t row) {
  bool found = false;
  for (int64_t tap_row = 0; !found && tap_row < fer_window_tap_count(rows); tap_row++) {
    found = target_of(block, rows, row, tap_row) >= 0;
  }
  return found;
}

static void sum_block(const block* block) {
  const fer_window* window = &block->geometry->window;
  const fer_window rows = reversed_rows(window);
  const int64_t width = window->axes[rows.rank].input;
  for (int64_t row = 0; row < fer_window_output_count(&rows); row++) {
    for (int64_t column = 0; column < width && reaches(block, &rows, row); column += MAX_RUN) {
      const int64_t length = fer_min(width - column, MAX_RUN);
      multiply_run(block, (row * width) + column, length);
      for (int64_t tap_row = 0; tap_row < fer_window_tap_count(&rows); tap_row++) {
        const int64_t target = target_of(block, &rows, row, tap_row);
        if (target >= 0) {
          add_taps(block, tap_row, target, column, length);
        }
      }
    }
  }
}

static void compute_block(const block* block, const fer_epilogue* epilogue) {
  const fer_convolution* geometry = block->geometry;
  const int64_t positions = fer_window_output_count(&geometry->window);
  const int64_t width = geometry->window.axes[geometry->window.rank - 1].output;
  const int64_t first = block->first_row * width;
  const int64_t length = (block->end_row * width) - first;
  for (int64_t i = 0; i < block->count; i++) {
    memset(fer_element_at(epilogue->dtype, block->sums, (i * positions) + first), 0,
           fer_dtype_bytes(epilogue->dtype, length));
  }
  if (block->call->inputs[0].count > 0) {
    sum_block(block);
  }
  for (int64_t i = 0; i < block->count; i++) {
    const int64_t channel = (block->group * block->sizes.outputs) + block->first + i;
    fer_line line =
        fer_channel_line(geometry, geometry->output_channels, positions, block->image, channel);
    line.first += first * line.step;
    fer_epilogue_store(epilogue,
                       fer_element_at(epilogue->dtype, block->sums, (i * positions) + first),
                       length, (fer_line){channel, 0}, line);
  }
}

static int64_t output_rows(const fer_window* window) {
  return fer_window_output_count(window) / window->axes[window->rank - 1].output;
}

static int64_t channel_blocks(const fer_plain_convolution* plan) {
  return fer_divide_up(fer_group_sizes_of(&plan->geometry).outputs, plan->tile);
}

/* The rows are divided only if the channels are too few for the threads. */
static int64_t band_count(const fer_call* call) {
  const fer_plain_convolution* plan = call->prepared;
  const int64_t blocks = plan->geometry.batch * plan->geometry.groups * channel_blocks(plan);
  const int64_t most = fer_max(output_rows(&plan->geometry.window) / FEWEST_BAND_ROWS, 1);
  return fer_clamp(fer_threads_count(call->threads) / blocks, 1, most);
}

static void compute_blocks(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const fer_plain_convolution* plan = call->prepared;
  const fer_convolution* geometry = &plan->geometry;
  const fer_epilogue epilogue = fer_epilogue_of_call(call, &plan->activation);
  block block = {.call = call, .geometry = geometry, .sizes = fer_group_sizes_of(geometry)};
  const int64_t skipped = worker * plan->tile;
  char* scratch = call->scratch;
  block.products = fer_element_at(epilogue.dtype, scratch + plan->patches_offset,
                                  skipped * MAX_RUN * block.sizes.taps);
  block.sums = fer_element_at(epilogue.dtype, scratch + plan->sums_offset,
                              skipped * fer_window_output_count(&geometry->window));
  const int64_t blocks = channel_blocks(plan);
  const int64_t bands = band_count(call);
  const int64_t rows = output_rows(&geometry->window);
  for (int64_t index = begin; index < end; index++) {
    const int64_t item = index / bands;
    block.first_row = rows * (index % bands) / bands;
    block.end_row = rows * ((index % bands) + 1) / bands;
    block.image = item / blocks / geometry->groups;
    block.group = item / blocks % geometry->groups;
    block.first = (item % blocks) * plan->tile;
    block.count = fer_min(plan->tile, block.sizes.outputs - block.first);
    compute_block(&block, &epilogue);
  }
}

fer_status fer_plain_deconvolution_reserve(fer_call* call) {
  fer_plain_convolution* plan = call->prepared;
  const fer_group_sizes sizes = fer_group_sizes_of(&plan->geometry);
  plan->tile = block_channels(&sizes);
  const int64_t channels = plan->tile * fer_threads_count(call->threads);
  const size_t size = fer_dtype_size(call->inputs[0].dtype);
  FER_TRY(
      fer_call_reserve_scratch(call, channels * MAX_RUN * sizes.taps, size, &plan->patches_offset));
  return fer_call_reserve_scratch(call, channels * fer_window_output_count(&plan->geometry.window),
                                  size, &plan->sums_offset);
}

void fer_plain_deconvolution_compute(fer_call* call) {
  const fer_plain_convolution* plan = call->prepared;
  const fer_convolution* geometry = &plan->geometry;
  const int64_t items =
      geometry->batch * geometry->groups * channel_blocks(plan) * band_count(call);
  const double cost = call->operations / (double)items;
  fer_threads_split(call->threads, items, cost < INT32_MAX ? (int64_t)cost : INT32_MAX,
                    compute_blocks, call);
}
