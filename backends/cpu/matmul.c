#include "backends/cpu/matmul.h"

#include <inttypes.h>

#include "backends/cpu/families.h"
#include "backends/cpu/gemm.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { TILE_ROWS = 96, TILE_COLUMNS = 128, GROUP_INDICES_INPUT = 2, GROUP_BIAS_INPUT = 3 };

/* The position in `operand` that broadcasting takes to position `index` in `result`. */
static int64_t broadcast_index(const fer_shape* result, const fer_shape* operand, int64_t index) {
  int64_t position = 0;
  int64_t step = 1;
  for (int back = 1; back <= operand->rank; back++) {
    const int64_t size = result->dims[result->rank - back];
    if (operand->dims[operand->rank - back] != 1) {
      position += (index % size) * step;
      step *= size;
    }
    index /= size;
  }
  return position;
}

/* The bias for a row of results that starts at `first`. */
static fer_line bias_line(const fer_call* call, int64_t first) {
  const fer_operand* bias = fer_call_input(call, FER_BIAS_INPUT);
  if (bias == NULL || bias->count == 1) {
    return (fer_line){0, 0};
  }
  return (fer_line){broadcast_index(&call->outputs[0].shape, &bias->shape, first),
                    bias->shape.dims[bias->shape.rank - 1] > 1 ? 1 : 0};
}

/* The part from (`row`, `column`) on of an operand's matrix `index`, as it is after any transpose.
 */
static fer_matrix matrix_from(const fer_operand* operand, bool transposed, int64_t rows,
                              int64_t columns, int64_t index, int64_t row, int64_t column) {
  const int64_t row_step = transposed ? 1 : columns;
  const int64_t column_step = transposed ? rows : 1;
  const int64_t first = (index * rows * columns) + (row * row_step) + (column * column_step);
  const void* data = fer_element_at(operand->dtype, operand->data, operand->count > 0 ? first : 0);
  return (fer_matrix){data, row_step, column_step};
}

static int64_t tile_size(const fer_product* product) {
  return fer_min(product->rows, TILE_ROWS) * fer_min(product->columns, TILE_COLUMNS);
}

static void multiply_tile(const fer_call* call, const fer_epilogue* epilogue, int64_t matrix,
                          int64_t row, int64_t column, void* sums) {
  const fer_plain_matmul* plan = call->prepared;
  const fer_product* product = &plan->geometry;
  const int64_t width = fer_min(product->columns - column, TILE_COLUMNS);
  const fer_gemm gemm = {
      .rows = fer_min(product->rows - row, TILE_ROWS),
      .columns = width,
      .depth = product->depth,
      .a = matrix_from(&call->inputs[0], product->transpose_a, product->rows, product->depth,
                       broadcast_index(&product->batch, &product->a_batch, matrix), row, 0),
      .b = matrix_from(&call->inputs[1], product->transpose_b, product->depth, product->columns,
                       broadcast_index(&product->batch, &product->b_batch, matrix), 0, column),
      .c = sums,
      .c_row_step = width,
  };
  fer_gemm_run(epilogue->dtype, &gemm);
  for (int64_t i = 0; i < gemm.rows; i++) {
    const fer_line output = {(((matrix * product->rows) + row + i) * product->columns) + column, 1};
    const fer_line bias = bias_line(call, output.first);
    fer_epilogue_store(epilogue, fer_element_at(epilogue->dtype, sums, i * width), width, bias,
                       output);
  }
}

static void multiply_tiles(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const fer_plain_matmul* plan = call->prepared;
  const fer_product* product = &plan->geometry;
  fer_epilogue epilogue = fer_epilogue_of_call(call, &plan->activation);
  epilogue.alpha = product->alpha;
  epilogue.beta = plan->beta;
  if (plan->beta == 0) {
    epilogue.bias = NULL; /* as in BLAS, a NaN in it does not count then */
  }
  void* sums = fer_element_at(epilogue.dtype, (char*)call->scratch + plan->sums_offset,
                              worker * tile_size(product));
  const int64_t down = fer_divide_up(product->rows, TILE_ROWS);
  const int64_t across = fer_divide_up(product->columns, TILE_COLUMNS);
  for (int64_t item = begin; item < end; item++) {
    multiply_tile(call, &epilogue, item / down / across, (item % down) * TILE_ROWS,
                  (item / down % across) * TILE_COLUMNS, sums);
  }
}

fer_status fer_plain_matmul_describe(fer_call* call) {
  fer_plain_matmul* plan = call->prepared;
  fer_product* product = &plan->geometry;
  FER_TRY(
      fer_product_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape, product));
  call->operations = fer_product_operations(product);
  const int64_t matrices = fer_shape_count(&product->batch);
  if (fer_shape_count(&product->b_batch) == 1 && (!product->transpose_a || matrices == 1)) {
    product->rows *= matrices;
    product->batch.rank = 0;
    product->a_batch.rank = 0;
    product->b_batch.rank = 0;
  }
  return fer_node_fused_activation(call->node, &plan->activation);
}

fer_strip_layout fer_layout_of_weights(const fer_product* product) {
  return (fer_strip_layout){.matrices = 1,
                            .depth = product->depth,
                            .columns = product->columns,
                            .depth_stride = product->transpose_b ? 1 : product->columns,
                            .column_stride = product->transpose_b ? product->depth : 1};
}

fer_status fer_plain_matmul_reshape(fer_call* call) {
  FER_TRY(fer_plain_matmul_describe(call));
  fer_plain_matmul* plan = call->prepared;
  plan->beta = fer_node_float(call->node, "beta", 1);
  const int64_t count = tile_size(&plan->geometry) * fer_threads_count(call->threads);
  return fer_call_reserve_scratch(call, count, fer_dtype_size(call->inputs[0].dtype),
                                  &plan->sums_offset);
}

fer_status fer_plain_matmul_run(fer_call* call) {
  const fer_product* product = &((const fer_plain_matmul*)call->prepared)->geometry;
  const int64_t tiles = fer_shape_count(&product->batch) * fer_divide_up(product->rows, TILE_ROWS) *
                        fer_divide_up(product->columns, TILE_COLUMNS);
  fer_threads_split(call->threads, tiles, tile_size(product) * product->depth, multiply_tiles,
                    call);
  return FER_OK;
}

static fer_status grouped_reshape(fer_call* call) {
  call->operations = 2.0 * (double)call->outputs[0].count * (double)call->inputs[0].shape.dims[1];
  *(bool*)call->prepared = fer_node_integer(call->node, "transB", 0) != 0;
  return FER_OK;
}

static void multiply_selections(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_operand* indices = &call->inputs[GROUP_INDICES_INPUT];
  const fer_operand* bias = fer_call_input(call, GROUP_BIAS_INPUT);
  const fer_operand* output = &call->outputs[0];
  const fer_dtype dtype = output->dtype;
  const bool transposed = *(const bool*)call->prepared;
  const int64_t depth = call->inputs[0].shape.dims[1];
  const int64_t columns = output->shape.dims[2];
  for (int64_t item = begin; item < end; item++) {
    const int64_t group = fer_load_integer(indices->dtype, indices->data, item);
    const fer_gemm gemm = {
        .rows = 1,
        .columns = columns,
        .depth = depth,
        .a = matrix_from(&call->inputs[0], false, 1, depth, item / output->shape.dims[1], 0, 0),
        .b = matrix_from(&call->inputs[1], transposed, depth, columns, group, 0, 0),
        .c = fer_element_at(dtype, output->data, item * columns),
        .accumulate = bias != NULL,
    };
    if (bias != NULL) {
      fer_convert(dtype, gemm.c, dtype, fer_element_at(dtype, bias->data, group * columns),
                  columns);
    }
    fer_gemm_run(dtype, &gemm);
  }
}

static fer_status grouped_run(fer_call* call) {
  const fer_operand* indices = &call->inputs[GROUP_INDICES_INPUT];
  const int64_t groups = call->inputs[1].shape.dims[0];
  for (int64_t i = 0; i < indices->count; i++) {
    const int64_t group = fer_load_integer(indices->dtype, indices->data, i);
    if (group < 0 || group >= groups) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "group index %" PRId64 " is outside [0, %" PRId64 ")", group, groups);
    }
  }
  fer_threads_split(call->threads, indices->count, call->inputs[1].count / groups,
                    multiply_selections, call);
  return FER_OK;
}

#define MATMUL_KERNEL(type)                          \
  {type,                                             \
   .dtypes = FER_WIDE_FLOATS | FER_INTEGERS,         \
   .prepared_size = sizeof(fer_plain_matmul),        \
   .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT), \
   .unaligned_inputs = FER_INPUT(0) | FER_INPUT(1),  \
   .reshape = fer_plain_matmul_reshape,              \
   .run = fer_plain_matmul_run}

const fer_kernel fer_cpu_matmul_kernels[] = {
    MATMUL_KERNEL("MatMul"),
    MATMUL_KERNEL("Gemm"),
    MATMUL_KERNEL("ferrule.MatMul"),
    {"GroupedMatMul", .dtypes = FER_WIDE_FLOATS, .prepared_size = sizeof(bool),
     .unaligned_inputs = FER_INPUT(0) | FER_INPUT(1), .reshape = grouped_reshape,
     .run = grouped_run},
    {0},
};
