#include "backends/cpu/quantised/gemm.h"

#include <string.h>

#include "backends/cpu/dense/product.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/quantised/levels.h"
#include "backends/cpu/simd/activate.h"
#include "backends/cpu/transpose.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/quantised/integer.h"

enum {
  TILE_ROWS = 4 * FER_INTEGER_TILE_ROWS,
  MAX_BLOCK_ROWS = 3 * TILE_ROWS,
  BLOCK_BYTES = 256 * 1024,    /* of prepared rows, which should stay in the second-level cache */
  SMALLEST_LONE_COST = 100000, /* of a block that is worth handing out by itself */
  SIGN = 0x80,
};

/* The `details` of a strip's layout. A strip has the int32 sum of each column, then the weights,
 * then the order of their steps. */
enum { DETAIL_DEPTHWISE, DETAIL_TAPS, DETAIL_FLIP };

static int64_t steps_of(const fer_strip_layout* layout) {
  return fer_divide_up(layout->depth, FER_INTEGER_STEP);
}

static int64_t order_offset(const fer_strip_layout* layout) {
  return layout->width * ((int64_t)sizeof(int32_t) + (steps_of(layout) * FER_INTEGER_STEP));
}

static void pack_strip(const fer_strip_layout* layout, const void* source, int64_t first,
                       int64_t count, void* strip) {
  const fer_integer_routines* routines = FER_SIMD_SELECT(fer_integer);
  const bool depthwise = layout->details[DETAIL_DEPTHWISE] != 0;
  const int64_t group = depthwise ? 1 : 4;
  const int64_t taps = layout->details[DETAIL_TAPS];
  const uint8_t flip = (uint8_t)layout->details[DETAIL_FLIP];
  const int64_t stride = layout->column_stride;
  const uint8_t* bytes = (const uint8_t*)source + first;
  int32_t* sums = strip;
  int8_t* weights = (int8_t*)(sums + layout->width);
  const bool has_whole_rows = !depthwise && taps == 1 && stride == 1 && count == layout->width;
  const int64_t words = has_whole_rows ? layout->depth / 4 : 0;
  routines->interleave(weights, bytes, layout->depth_stride, words, flip);
  const int64_t channels = layout->depth / taps;
  for (int64_t row = 4 * words; row < layout->depth; row++) {
    const int64_t source_row = (row % channels * taps) + (row / channels);
    const uint8_t* from = bytes + (source_row * layout->depth_stride);
    int8_t* restrict to = weights + (row / group * group * layout->width) + (row % group);
    for (int64_t column = 0; column < count; column++) {
      to[column * group] = (int8_t)(from[column * stride] ^ flip);
    }
    for (int64_t column = 0; depthwise && column < count; column++) {
      sums[column] = (int32_t)((uint32_t)sums[column] + (uint32_t)(int32_t)to[column]);
    }
  }
  if (!depthwise) {
    routines->survey(weights, steps_of(layout), sums,
                     (fer_step_order*)((char*)strip + order_offset(layout)));
  }
}

/* A worker's scratch. The buffer for its rows follows. */
typedef struct workspace {
  _Alignas(FER_ALIGNMENT) int32_t tile[TILE_ROWS * FER_INTEGER_MAX_WIDTH];
  float results[TILE_ROWS * FER_INTEGER_MAX_WIDTH];
  const void* strip; /* whose columns are described, or NULL */
  fer_integer_columns columns;
  fer_integer_row rows[MAX_BLOCK_ROWS];
  int64_t block; /* whose rows are prepared, or -1 */
  const uint8_t* data;
  int64_t row_bytes;
  int64_t matrix;
} workspace;

static int64_t choose_block_rows(const fer_integer_gemm* gemm, int64_t strips, int threads) {
  const int64_t fitting = BLOCK_BYTES / gemm->row_bytes / FER_INTEGER_TILE_ROWS;
  const int64_t most =
      fer_clamp(fitting * FER_INTEGER_TILE_ROWS, FER_INTEGER_TILE_ROWS, MAX_BLOCK_ROWS);
  const int64_t rows = fer_max(gemm->rows, 1);
  const int64_t blocks = fer_balanced_pieces(gemm->products * strips, fer_divide_up(rows, most),
                                             rows / (2L * FER_INTEGER_TILE_ROWS), threads);
  const int64_t even = fer_divide_up(rows, blocks);
  return fer_min(fer_divide_up(even, FER_INTEGER_TILE_ROWS) * FER_INTEGER_TILE_ROWS, rows);
}

fer_status fer_integer_gemm_prepare(fer_call* call, int input, fer_strip_layout layout,
                                    fer_integer_gemm* gemm) {
  gemm->routines = FER_SIMD_SELECT(fer_integer);
  gemm->by_dots = fer_cpu_has_byte_dot(fer_cpu_isa());
  gemm->side_by_side = fer_max(gemm->side_by_side, 1);
  layout.width = gemm->routines->width;
  gemm->weight_dtype = call->inputs[input].dtype;
  gemm->row_length = layout.depth;
  /* An odd number of cache lines spreads the rows over the cache, with room to read past them. */
  const int64_t lines = fer_divide_up(gemm->row_length, FER_ALIGNMENT);
  gemm->row_bytes =
      gemm->depthwise ? layout.depth * (int64_t)sizeof(void*) : (lines | 1) * FER_ALIGNMENT;
  gemm->block_rows = choose_block_rows(gemm, fer_divide_up(layout.columns, layout.width),
                                       fer_threads_count(call->threads));
  if (steps_of(&layout) > UINT32_MAX ||
      !fer_checked_multiply(gemm->block_rows, gemm->row_bytes, &gemm->worker_bytes) ||
      !fer_checked_add(gemm->worker_bytes, sizeof(workspace) + FER_ALIGNMENT,
                       &gemm->worker_bytes)) {
    return fer_node_fail(call->node, FER_OUT_OF_MEMORY, "its rows are too long");
  }
  gemm->worker_bytes -= gemm->worker_bytes % FER_ALIGNMENT;
  const size_t order_bytes = sizeof(fer_step_order) + (steps_of(&layout) * sizeof(uint32_t));
  layout.strip_bytes = (int64_t)fer_round_up(order_offset(&layout) + order_bytes, FER_ALIGNMENT);
  layout.details[DETAIL_DEPTHWISE] = gemm->depthwise;
  layout.details[DETAIL_TAPS] = fer_max(gemm->taps, 1);
  layout.details[DETAIL_FLIP] = gemm->weight_dtype == FER_UINT8 ? SIGN : 0;
  return fer_strips_prepare(call, input, &layout, pack_strip, &gemm->weights);
}

static fer_repeating repeating_input(const fer_call* call, int index) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? (fer_repeating){input->data, input->count} : (fer_repeating){0};
}

fer_integer_operands fer_integer_operands_of(const fer_call* call, fer_activation activation) {
  fer_integer_operands operands = {
      .data_dtype = call->inputs[FER_INTEGER_DATA].dtype,
      .data_zero = repeating_input(call, FER_INTEGER_DATA_ZERO),
      .data_scale = repeating_input(call, FER_INTEGER_DATA_SCALE),
      .weight_zero = repeating_input(call, FER_INTEGER_WEIGHT_ZERO),
      .weight_scale = repeating_input(call, FER_INTEGER_WEIGHT_SCALE),
      .activation = activation,
      .output_dtype = call->outputs[0].dtype,
      .output_scale = 1,
      .output = call->outputs[0].data,
  };
  const fer_operand* bias = fer_call_input(call, FER_INTEGER_BIAS);
  if (bias != NULL) {
    *(bias->dtype == FER_INT32 ? &operands.integer_bias : &operands.float_bias) =
        repeating_input(call, FER_INTEGER_BIAS);
  }
  const fer_operand* zero = fer_call_input(call, FER_INTEGER_OUTPUT_ZERO);
  if (zero != NULL) {
    operands.output_scale = *(const float*)call->inputs[FER_INTEGER_OUTPUT_SCALE].data;
    operands.output_zero = (float)fer_load_integer(zero->dtype, zero->data, 0);
  }
  return operands;
}

typedef struct job {
  const fer_integer_gemm* gemm;
  const fer_integer_source* source;
  const fer_integer_operands* operands;
  char* scratch;
  int64_t blocks;  /* in a product */
  bool needs_sums; /* of the rows, for a weights' zero point */
} job;

/* The values of `count` columns from `first` on, which never wrap unless there is only one. */
static void read_columns(void* to, fer_repeating from, size_t size, int64_t first, int64_t count) {
  if (from.count > 1) {
    memcpy(to, (const char*)from.data + (first % from.count * size), count * size);
  } else if (from.count == 0) {
    memset(to, 0, count * size);
  } else if (size == 1) {
    memset(to, *(const uint8_t*)from.data, count);
  } else {
    for (int64_t column = 0; column < count; column++) {
      memcpy((uint32_t*)to + column, from.data, sizeof(uint32_t));
    }
  }
}

static float scale_at(fer_repeating scales, int64_t index) {
  return scales.count > 0 ? ((const float*)scales.data)[index % scales.count] : 1;
}

static void describe_columns(const job* self, int64_t first, const int32_t* restrict sums,
                             fer_integer_columns* restrict columns) {
  const fer_integer_operands* operands = self->operands;
  const int64_t count = columns->count;
  uint8_t zeros[FER_INTEGER_MAX_WIDTH] = {0};
  read_columns(zeros, operands->weight_zero, 1, first, count);
  read_columns(columns->offset, operands->integer_bias, sizeof(int32_t), first, count);
  read_columns(columns->scale, operands->weight_scale, sizeof(float), first, count);
  read_columns(columns->bias, operands->float_bias, sizeof(float), first, count);
  const uint8_t flip = self->gemm->weight_dtype == FER_UINT8 ? SIGN : 0;
  const uint32_t depth = (uint32_t)self->gemm->weights.layout.depth;
  const float data_scale = operands->data_scale.count == 1 ? scale_at(operands->data_scale, 0) : 1;
  const float output_scale = operands->output_scale;
  /* Whole groups of eight, which divide every width, let the compiler use vectors. */
  for (int64_t column = 0; column < ((count + 7) & ~7); column++) {
    const int32_t zero = ((zeros[column] ^ flip) ^ SIGN) - SIGN;
    columns->zero[column] = zero;
    columns->sum[column] = (int32_t)((uint32_t)sums[column] - (depth * (uint32_t)zero));
    columns->scale[column] = data_scale * columns->scale[column] / output_scale;
    columns->bias[column] /= output_scale;
  }
}

/* Where all rows have one zero point and one scale, and the weights no zero point, the rows' terms
 * are the same for all of them. */
static void merge_row_terms(const fer_integer_row* row, fer_integer_columns* columns) {
  const uint32_t zero = (uint32_t)row->zero;
  for (int64_t column = 0; column < FER_INTEGER_MAX_WIDTH; column++) {
    columns->offset[column] =
        (int32_t)((uint32_t)columns->offset[column] - ((uint32_t)columns->sum[column] * zero));
  }
}

static uint8_t flip_of_data(const job* self) {
  return self->operands->data_dtype == FER_INT8 ? SIGN : 0;
}

static void describe_rows(const job* self, int64_t first, int64_t count, fer_integer_row* rows) {
  const fer_repeating zeros = self->operands->data_zero;
  const fer_repeating scales = self->operands->data_scale;
  const uint8_t flip = flip_of_data(self);
  for (int64_t row = 0; row < count; row++) {
    const int64_t index = zeros.count > 1 ? (first + row) % zeros.count : 0;
    const uint8_t zero = zeros.count > 0 ? ((const uint8_t*)zeros.data)[index] : 0;
    rows[row] = (fer_integer_row){.zero = zero ^ flip,
                                  .scale = scales.count > 1 ? scale_at(scales, first + row) : 1};
  }
}

/* Rows are copied only to flip or to sum them, or if a step would read past their end. */
static void prepare_rows(const job* self, int64_t block, int64_t count, workspace* space) {
  const fer_integer_gemm* gemm = self->gemm;
  const fer_integer_source* source = self->source;
  int64_t first = 0;
  source->locate(source->context, block / self->blocks, &first, &space->matrix);
  first += block % self->blocks * gemm->block_rows;
  describe_rows(self, first, space->columns.is_plain ? 1 : count, space->rows);
  uint8_t* buffer = (uint8_t*)(space + 1);
  const bool gathers = source->gather != NULL;
  if (gathers) {
    source->gather(source->context, first, count, buffer);
  }
  const uint8_t* data = gathers ? buffer : source->matrix + (first * gemm->row_length);
  const int64_t row_bytes = gathers ? gemm->row_bytes : gemm->row_length;
  const uint8_t flip = flip_of_data(self);
  const bool copies =
      !gemm->depthwise && (flip != 0 || self->needs_sums || row_bytes % FER_INTEGER_STEP != 0);
  for (int64_t row = 0; copies && row < count; row++) {
    space->rows[row].sum = gemm->routines->copy_row(
        buffer + (row * gemm->row_bytes), data + (row * row_bytes), gemm->row_length, flip);
  }
  space->data = copies ? buffer : data;
  space->row_bytes = copies ? gemm->row_bytes : row_bytes;
  space->block = block;
}

static int64_t result_index(const fer_integer_gemm* gemm, int64_t product, int64_t row,
                            int64_t column) {
  const int64_t columns = gemm->weights.layout.columns;
  if (gemm->transposed) {
    return (((product * columns) + column) * gemm->rows) + row;
  }
  const int64_t shared_row = (product / gemm->side_by_side * gemm->rows) + row;
  return (((shared_row * gemm->side_by_side) + (product % gemm->side_by_side)) * columns) + column;
}

/* Finishes the tile, whose first result is at (`row`, `column`) of `product`. */
static void store_tile(const job* self, workspace* space, const fer_integer_row* rows,
                       int64_t row_count, int64_t product, int64_t row, int64_t column) {
  const fer_integer_gemm* gemm = self->gemm;
  const fer_activation* activation = &self->operands->activation;
  const bool activates =
      activation->kind != FER_ACTIVATION_NONE && space->columns.dtype == FER_FLOAT32;
  const int64_t columns = gemm->weights.layout.columns * gemm->side_by_side;
  const int64_t width = gemm->routines->width;
  const size_t size = fer_dtype_size(space->columns.dtype);
  char* to = (char*)self->operands->output + (result_index(gemm, product, row, column) * size);
  if (!gemm->transposed && !activates) {
    gemm->routines->finish(&space->columns, rows, row_count, space->tile, to, columns);
    return;
  }
  float* results = space->results;
  gemm->routines->finish(&space->columns, rows, row_count, space->tile, results, width);
  if (activates) {
    FER_SIMD_SELECT(fer_activate)->apply(activation, results, results, row_count * width);
  }
  if (!gemm->transposed) {
    fer_gather_matrix(&(fer_matrix){results, width, 1}, row_count, space->columns.count, (float*)to,
                      columns);
    return;
  }
  fer_cpu_transpose_tile(to, gemm->rows * size, (const char*)results, width * size, row_count,
                         space->columns.count, size);
}

static void multiply_block(const job* self, int64_t block, int64_t strip, workspace* space) {
  const fer_integer_gemm* gemm = self->gemm;
  const fer_strip_layout* layout = &gemm->weights.layout;
  const int64_t first_row = block % self->blocks * gemm->block_rows;
  const int64_t row_count = fer_min(gemm->block_rows, gemm->rows - first_row);
  if (space->block != block) {
    prepare_rows(self, block, row_count, space);
  }
  const int64_t column = strip * layout->width;
  const int32_t* sums = fer_strip_at(&gemm->weights, space->matrix, strip);
  const int8_t* weights = (const int8_t*)(sums + layout->width);
  if (space->strip != sums) {
    space->strip = sums;
    space->columns.count = fer_min(layout->width, layout->columns - column);
    describe_columns(self, (space->matrix * layout->columns) + column, sums, &space->columns);
    if (space->columns.is_plain) {
      merge_row_terms(space->rows, &space->columns);
    }
  }
  const int64_t share = fer_divide_up(layout->strip_bytes, fer_divide_up(row_count, TILE_ROWS));
  const bool is_last = strip + 1 == gemm->weights.per_matrix;
  const char* upcoming = (const char*)sums + (is_last ? 0 : layout->strip_bytes);
  const void* order = gemm->by_dots ? NULL : (const char*)sums + order_offset(layout);
  for (int64_t row = 0; row < row_count; row += TILE_ROWS) {
    const int64_t count = fer_min(TILE_ROWS, row_count - row);
    const uint8_t* rows = space->data + (row * space->row_bytes);
    if (gemm->depthwise) {
      gemm->routines->multiply_depthwise(&(fer_depthwise_product){
          (const uint8_t* const*)rows, count, layout->depth, column, space->columns.count,
          flip_of_data(self), weights, space->columns.zero, space->tile});
    } else {
      gemm->routines->multiply(&(fer_integer_product){
          rows, space->row_bytes, count, space->columns.count, steps_of(layout), weights, order,
          space->tile, upcoming + (row / TILE_ROWS * share), share});
    }
    store_tile(self, space, space->rows + row, count, block / self->blocks, first_row + row,
               column);
  }
}

static workspace* workspace_of(const job* self, int worker) {
  return (workspace*)(self->scratch + (worker * self->gemm->worker_bytes));
}

static void multiply_range(void* context, int64_t begin, int64_t end, int worker) {
  const job* self = context;
  const int64_t strips = self->gemm->weights.per_matrix;
  for (int64_t item = begin; item < end; item++) {
    multiply_block(self, item / strips, item % strips, workspace_of(self, worker));
  }
}

static bool has_weight_zero(const fer_integer_gemm* gemm, fer_repeating zeros) {
  const uint8_t neutral = gemm->weight_dtype == FER_UINT8 ? SIGN : 0;
  uint8_t differences = zeros.count > 0 ? 0 : neutral;
  for (int64_t index = 0; index < zeros.count; index++) {
    differences |= ((const uint8_t*)zeros.data)[index] ^ neutral;
  }
  return differences != 0;
}

void fer_integer_gemm_run(const fer_integer_gemm* gemm, const fer_integer_source* source,
                          const fer_integer_operands* operands, fer_threads* threads,
                          void* scratch) {
  const bool has_zero = has_weight_zero(gemm, operands->weight_zero);
  const bool is_plain =
      !has_zero && operands->data_zero.count <= 1 && operands->data_scale.count <= 1;
  job self = {gemm,
              source,
              operands,
              scratch,
              fer_divide_up(gemm->rows, gemm->block_rows),
              has_zero && !gemm->depthwise};
  const fer_levels levels = fer_levels_of(operands->output_dtype, operands->output_scale,
                                          operands->output_zero, &operands->activation);
  for (int worker = 0; worker < fer_threads_count(threads); worker++) {
    workspace* space = workspace_of(&self, worker);
    space->block = -1;
    space->strip = NULL;
    space->columns = (fer_integer_columns){
        .dtype = operands->output_dtype, .is_plain = is_plain, .levels = levels};
  }
  const fer_strip_layout* layout = &gemm->weights.layout;
  /* Four products of bytes take about as long as one of floats. */
  const int64_t cost = gemm->block_rows * layout->width * ((layout->depth / 4) + 2);
  const int64_t count = gemm->products * self.blocks * gemm->weights.per_matrix;
  if (cost >= SMALLEST_LONE_COST) {
    fer_threads_each(threads, count, multiply_range, &self);
  } else {
    fer_threads_split(threads, count, cost, multiply_range, &self);
  }
}
