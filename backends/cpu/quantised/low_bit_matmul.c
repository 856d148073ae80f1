/* MatMulNBits. */
#include <inttypes.h>

#include "backends/cpu/families.h"
#include "backends/cpu/quantised/low_bit_product.h"
#include "core/base/checked.h"
#include "core/ops/vendor/low_bits.h"

enum { INT8_ACCURACY = 4 };

typedef struct prepared {
  fer_low_bit_matrix matrix;
  fer_low_bit_product product;
} prepared;

static fer_status prepare_weights(fer_call* call, const fer_low_bit_matrix* matrix,
                                  fer_low_bit_weights* weights) {
  fer_strip_layout layout = {.matrices = 1,
                             .depth = matrix->blocks * matrix->block * matrix->bits / 32,
                             .columns = matrix->columns,
                             .depth_stride = 1,
                             .width = FER_SIMD_SELECT(fer_low_bits)->width};
  weights->depth = matrix->depth;
  weights->shared = (fer_low_bit_strip){.bits = matrix->bits,
                                        .width = layout.width,
                                        .block = matrix->block,
                                        .zero = (float)(1 << (matrix->bits - 1))};
  layout.column_stride = layout.depth;
  FER_TRY(fer_strips_prepare_words(call, FER_LOW_BIT_WEIGHTS, layout, &weights->words));
  layout.depth = matrix->blocks;
  layout.column_stride = matrix->blocks;
  FER_TRY(fer_strips_prepare_words(call, FER_LOW_BIT_SCALES, layout, &weights->scales));
  const fer_operand* zeros = fer_call_input(call, FER_LOW_BIT_ZEROS);
  if (zeros == NULL) {
    return FER_OK;
  }
  if (zeros->dtype == FER_FLOAT32) {
    return fer_strips_prepare_words(call, FER_LOW_BIT_ZEROS, layout, &weights->zeros);
  }
  layout.column_stride = (int64_t)fer_round_up((size_t)matrix->blocks, 8 / matrix->bits);
  return fer_pack_zero_bytes(call, FER_LOW_BIT_ZEROS, layout, matrix->bits, false,
                             &weights->zero_bytes);
}

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  FER_TRY(fer_low_bit_matrix_of(call->node, &self->matrix));
  if (call->inputs[FER_LOW_BIT_WEIGHTS].count == 0) {
    return FER_OK;
  }
  fer_low_bit_product* product = &self->product;
  product->rows = call->outputs[0].count / self->matrix.columns;
  product->may_round = fer_node_integer(call->node, "accuracy_level", 0) == INT8_ACCURACY;
  product->is_ordered = fer_call_input(call, FER_LOW_BIT_BLOCKS) == NULL;
  FER_TRY(prepare_weights(call, &self->matrix, &product->weights));
  return fer_low_bit_product_reshape(call, product);
}

static const void* optional_data(const fer_call* call, int index) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? input->data : NULL;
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

static fer_status run(fer_call* call) {
  prepared* self = call->prepared;
  const float* bias = optional_data(call, FER_LOW_BIT_BIAS);
  float* output = call->outputs[0].data;
  if (call->inputs[FER_LOW_BIT_WEIGHTS].count == 0) {
    for (int64_t index = 0; index < call->outputs[0].count; index++) {
      output[index] = bias != NULL ? bias[index % self->matrix.columns] : 0;
    }
    return FER_OK;
  }
  FER_TRY(check_blocks(call, &self->matrix));
  self->product.weights.shared.blocks = optional_data(call, FER_LOW_BIT_BLOCKS);
  const fer_epilogue epilogue = {
      .dtype = FER_FLOAT32, .alpha = 1, .beta = 1, .bias = bias, .output = output};
  fer_low_bit_product_run(call, &self->product, &epilogue);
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
