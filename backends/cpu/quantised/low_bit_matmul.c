/* MatMulNBits. The weights keep their few bits: a lone row decodes them in registers, and more
 * rows share a small panel of floats. */
#include <inttypes.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/strip_product.h"
#include "backends/cpu/strips.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/vendor/low_bits.h"

enum { PANEL_FLOATS = 6 * 1024, BLOCK_ROWS = 192, MAX_LONE_ROWS = 2 };

typedef struct prepared {
  const fer_strip_routines* routines;
  fer_low_bit_matrix matrix;
  int64_t rows;
  bool row_by_row;
  fer_strips weights;
  fer_strips scales;
  fer_strips zeros;
  size_t scratch_offset; /* the rows padded to whole blocks, or a panel for each thread */
} prepared;

/* The details are the bits of a field. */
static void unpack_zeros(const fer_strip_layout* layout, const void* source, int64_t first,
                         int64_t count, void* strip) {
  for (int64_t column = 0; column < count; column++) {
    for (int64_t block = 0; block < layout->depth; block++) {
      const int64_t index = first + (column * layout->column_stride) + block;
      ((float*)strip)[(block * layout->width) + column] =
          (float)fer_load_bits((int)layout->details[0], source, index);
    }
  }
}

static fer_status prepare_weights(fer_call* call, prepared* self) {
  const fer_low_bit_matrix* matrix = &self->matrix;
  fer_strip_layout layout = {.matrices = 1,
                             .depth = matrix->blocks * matrix->block * matrix->bits / 32,
                             .columns = matrix->columns,
                             .depth_stride = 1,
                             .width = self->routines->width};
  layout.column_stride = layout.depth;
  FER_TRY(fer_strips_prepare_words(call, FER_LOW_BIT_WEIGHTS, layout, &self->weights));
  layout.depth = matrix->blocks;
  layout.column_stride = matrix->blocks;
  FER_TRY(fer_strips_prepare_words(call, FER_LOW_BIT_SCALES, layout, &self->scales));
  const fer_operand* zeros = fer_call_input(call, FER_LOW_BIT_ZEROS);
  if (zeros == NULL) {
    return FER_OK;
  }
  if (zeros->dtype == FER_FLOAT32) {
    return fer_strips_prepare_words(call, FER_LOW_BIT_ZEROS, layout, &self->zeros);
  }
  layout.column_stride = (int64_t)fer_round_up((size_t)matrix->blocks, 8 / matrix->bits);
  layout.strip_bytes = self->scales.layout.strip_bytes;
  layout.details[0] = matrix->bits;
  return fer_strips_prepare(call, FER_LOW_BIT_ZEROS, &layout, unpack_zeros, &self->zeros);
}

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  const fer_low_bit_matrix* matrix = &self->matrix;
  FER_TRY(fer_low_bit_matrix_of(call->node, &self->matrix));
  self->routines = FER_SIMD_SELECT(fer_strip);
  self->rows = call->outputs[0].count / matrix->columns;
  if (call->inputs[FER_LOW_BIT_WEIGHTS].count == 0) {
    return FER_OK;
  }
  FER_TRY(prepare_weights(call, self));
  call->operations = 2.0 * (double)call->outputs[0].count * (double)matrix->depth;
  self->row_by_row =
      self->rows <= MAX_LONE_ROWS && fer_call_input(call, FER_LOW_BIT_BLOCKS) == NULL;
  const int64_t floats = self->row_by_row ? self->rows * matrix->blocks * matrix->block
                                          : fer_threads_count(call->threads) * PANEL_FLOATS;
  return fer_call_reserve_scratch(call, floats, sizeof(float), &self->scratch_offset);
}

static const void* optional_data(const fer_call* call, int index) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? input->data : NULL;
}

static void multiply_by_panels(const prepared* self, const fer_low_bit_strip* strip,
                               fer_strip_product product, float* panel) {
  const int64_t step = PANEL_FLOATS / self->routines->width;
  for (int64_t first = 0; first < self->matrix.depth; first += step) {
    product.depth = fer_min(step, self->matrix.depth - first);
    self->routines->decode(strip, first, product.depth, panel);
    self->routines->multiply(&product, panel);
    product.input += product.depth;
    product.start = product.output;
    product.start_stride = product.output_stride;
  }
}

static void multiply_strips(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const prepared* self = call->prepared;
  const fer_low_bit_matrix* matrix = &self->matrix;
  float* scratch = (float*)((char*)call->scratch + self->scratch_offset);
  const float* bias = optional_data(call, FER_LOW_BIT_BIAS);
  for (int64_t item = begin; item < end; item++) {
    const int64_t index = item % self->weights.per_matrix;
    const int64_t row = item / self->weights.per_matrix * BLOCK_ROWS;
    const int64_t column = index * self->routines->width;
    const fer_low_bit_strip strip = {
        .bits = matrix->bits,
        .block = matrix->block,
        .words = fer_strip_at(&self->weights, 0, index),
        .scales = fer_strip_at(&self->scales, 0, index),
        .zeros = self->zeros.data != NULL ? fer_strip_at(&self->zeros, 0, index) : NULL,
        .blocks = optional_data(call, FER_LOW_BIT_BLOCKS)};
    fer_strip_product product = {
        .rows = fer_min(BLOCK_ROWS, self->rows - row),
        .columns = fer_min(self->routines->width, matrix->columns - column),
        .input = (const float*)call->inputs[FER_LOW_BIT_DATA].data + (row * matrix->depth),
        .input_stride = matrix->depth,
        .start = bias != NULL ? bias + column : NULL,
        .output = (float*)call->outputs[0].data + (row * matrix->columns) + column,
        .output_stride = matrix->columns};
    if (!self->row_by_row) {
      multiply_by_panels(self, &strip, product, scratch + (worker * PANEL_FLOATS));
      continue;
    }
    product.depth = matrix->blocks * matrix->block;
    for (int64_t each = 0; each < self->rows; each++, product.output += matrix->columns) {
      product.input = scratch + (each * product.depth);
      self->routines->multiply_row(&product, &strip);
    }
  }
}

static fer_status check_blocks(const fer_call* call, const fer_low_bit_matrix* matrix) {
  const int32_t* blocks = optional_data(call, FER_LOW_BIT_BLOCKS);
  for (int64_t row = 0; blocks != NULL && row < matrix->depth; row++) {
    if (blocks[row] < 0 || blocks[row] >= matrix->blocks) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "g_idx[%" PRId64 "] is %d, but there are %" PRId64 " blocks", row,
                           (int)blocks[row], matrix->blocks);
    }
  }
  return FER_OK;
}

/* Copies rows of `length` floats, or zeros if `from` is NULL, and pads each with zeros. */
static void copy_padded(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                        int64_t rows, int64_t length) {
  memset(to, 0, rows * to_stride * sizeof(float));
  for (int64_t row = 0; from != NULL && row < rows; row++) {
    memcpy(to + (row * to_stride), from + (row * from_stride), length * sizeof(float));
  }
}

static fer_status run(fer_call* call) {
  prepared* self = call->prepared;
  const fer_low_bit_matrix* matrix = &self->matrix;
  if (call->inputs[FER_LOW_BIT_WEIGHTS].count == 0) {
    copy_padded(call->outputs[0].data, matrix->columns, optional_data(call, FER_LOW_BIT_BIAS), 0,
                self->rows, matrix->columns);
    return FER_OK;
  }
  FER_TRY(check_blocks(call, matrix));
  fer_strips_update(call, &self->weights);
  fer_strips_update(call, &self->scales);
  if (fer_call_input(call, FER_LOW_BIT_ZEROS) != NULL) {
    fer_strips_update(call, &self->zeros);
  }
  if (self->row_by_row) {
    copy_padded((float*)((char*)call->scratch + self->scratch_offset),
                matrix->blocks * matrix->block, call->inputs[FER_LOW_BIT_DATA].data, matrix->depth,
                self->rows, matrix->depth);
  }
  const int64_t cost = fer_min(self->rows, BLOCK_ROWS) * matrix->depth * self->routines->width;
  fer_threads_split(call->threads, fer_divide_up(self->rows, BLOCK_ROWS) * self->weights.per_matrix,
                    cost, multiply_strips, call);
  return FER_OK;
}

static bool accepts(const fer_node* node) {
  const fer_edge* zeros = fer_node_input(node, FER_LOW_BIT_ZEROS);
  return zeros == NULL || fer_edge_dtype(zeros) == FER_UINT8 ||
         fer_edge_dtype(zeros) == FER_FLOAT32;
}

const fer_kernel fer_cpu_low_bit_matmul_kernels[] = {
    {.op = "com.microsoft.MatMulNBits",
     .dtypes = FER_ONLY(FER_FLOAT32),
     .accepts = accepts,
     .prepared_size = sizeof(prepared),
     .unaligned_inputs = FER_INPUT(FER_LOW_BIT_WEIGHTS) | FER_INPUT(FER_LOW_BIT_SCALES) |
                         FER_INPUT(FER_LOW_BIT_ZEROS),
     .reshape = reshape,
     .run = run},
    {0},
};
