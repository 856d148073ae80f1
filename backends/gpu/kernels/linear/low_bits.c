/* MatMulNBits, on weights that stay as small as they are. Those of 2 bits get 4. */
#include "core/ops/vendor/low_bits.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/linear/product.h"
#include "core/base/checked.h"

static fer_dtype field_dtype(int bits) {
  if (bits == 2) {
    return FER_UINT2;
  }
  return bits == 4 ? FER_UINT4 : FER_UINT8;
}

/* Without zero points, the middle level is zero, so the levels become signed. */
static fer_packing packing_of(const fer_call* call, int bits) {
  fer_packing packing = {call->inputs[FER_LOW_BIT_WEIGHTS].data, field_dtype(bits),
                         .dtype = bits == 8 ? FER_UINT8 : FER_UINT4};
  if (fer_call_input(call, FER_LOW_BIT_ZEROS) == NULL) {
    packing.dtype = bits == 8 ? FER_INT8 : FER_INT4;
    packing.shift = 1 << (bits - 1);
  }
  return packing;
}

static fer_status bind_zeros(fer_call* call, const fer_low_bit_matrix* matrix,
                             fer_binding* out_binding) {
  const fer_operand* zeros = fer_call_input(call, FER_LOW_BIT_ZEROS);
  *out_binding = fer_bind_input(FER_LOW_BIT_ZEROS);
  if (zeros == NULL || zeros->dtype != FER_UINT8) {
    return FER_OK;
  }
  const int64_t pitch = fer_divide_up(matrix->blocks * matrix->bits, 8) * 8 / matrix->bits;
  const fer_arrangement by_column = {{1, 1, matrix->columns, matrix->blocks}, {0, 0, pitch, 1}};
  return fer_gpu_pack(call, &(fer_packing){zeros->data, field_dtype(matrix->bits), FER_FLOAT16, 0},
                      &by_column, 1, out_binding);
}

static fer_status reshape(fer_call* call) {
  fer_low_bit_matrix matrix;
  FER_TRY(fer_low_bit_matrix_of(call->node, &matrix));
  const int64_t rows = call->outputs[0].count / matrix.columns;
  fer_gpu_product product = {
      .a = {{1, 1, rows, matrix.depth}, {0, 0, matrix.depth, 1}},
      .b = {{1, 1, matrix.columns, matrix.depth}, {0, 0, matrix.blocks * matrix.block, 1}},
      .batches = 1,
      .groups = 1,
      .rows = rows,
      .columns = matrix.columns,
      .taps = 1,
      .levels = {packing_of(call, matrix.bits), fer_bind_input(FER_LOW_BIT_SCALES),
                 .block = matrix.blocks > 1 ? matrix.block : 0},
      .epilogue = fer_gpu_plain_epilogue(fer_bind_output(0)),
  };
  product.epilogue.bias = fer_bind_input(FER_LOW_BIT_BIAS);
  call->operations = 2.0 * (double)call->outputs[0].count * (double)matrix.depth;
  FER_TRY(bind_zeros(call, &matrix, &product.levels.zeros));
  return fer_gpu_multiply(call, &product);
}

static bool accepts(const fer_node* node) {
  const fer_tensor* weights = fer_node_constant(node, FER_LOW_BIT_WEIGHTS);
  const fer_edge* zeros = fer_node_input(node, FER_LOW_BIT_ZEROS);
  const bool takes_zeros = zeros == NULL || fer_dtype_in(fer_edge_dtype(zeros), FER_GPU_FLOATS) ||
                           (fer_edge_dtype(zeros) == FER_UINT8 && zeros->constant != NULL);
  return weights != NULL && weights->count > 0 && takes_zeros &&
         fer_node_input(node, FER_LOW_BIT_BLOCKS) == NULL;
}

const fer_kernel fer_gpu_low_bit_kernels[] = {
    {"com.microsoft.MatMulNBits", "product", FER_GPU_FLOATS, accepts, .reshape = reshape},
    {0},
};
