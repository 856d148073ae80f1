#include "core/ops/matmul.h"

#include "core/ops/activation.h"
#include "core/ops/families.h"
#include "core/ops/rules.h"

static fer_shape batch_axes(const fer_shape* operand, int rank) {
  fer_shape batch = {.rank = rank};
  const int missing = rank - (operand->rank - 2);
  for (int i = 0; i < rank; i++) {
    batch.dims[i] = i < missing ? 1 : operand->dims[i - missing];
  }
  return batch;
}

static bool broadcast_batches(fer_symbols* symbols, const fer_shape* a, const fer_shape* b,
                              fer_product* product) {
  const int operand_rank = a->rank > b->rank ? a->rank : b->rank;
  const int rank = operand_rank > 2 ? operand_rank - 2 : 0;
  product->a_batch = batch_axes(a, rank);
  product->b_batch = batch_axes(b, rank);
  product->batch.rank = rank;
  for (int i = 0; i < rank; i++) {
    const fer_dim left = product->a_batch.dims[i];
    const fer_dim right = product->b_batch.dims[i];
    if (left != 1 && right != 1 && fer_dims_conflict(left, right)) {
      return false;
    }
    product->batch.dims[i] = fer_dim_broadcast(symbols, left, right);
  }
  return true;
}

fer_status fer_product_of(const fer_node* node, fer_symbols* symbols, const fer_shape* a,
                          const fer_shape* b, fer_product* out_product) {
  const bool transpose_a = fer_node_integer(node, "transA", 0) != 0 && a->rank > 1;
  const bool transpose_b = fer_node_integer(node, "transB", 0) != 0 && b->rank > 1;
  *out_product = (fer_product){transpose_a, transpose_b, fer_node_float(node, "alpha", 1),
                               .rows = 1, .columns = 1};
  const int a_inner = a->rank - (transpose_a ? 2 : 1);
  const int b_inner = b->rank - (transpose_b || b->rank == 1 ? 1 : 2);
  if (a->rank < 1 || b->rank < 1 || fer_dims_conflict(a->dims[a_inner], b->dims[b_inner]) ||
      !broadcast_batches(symbols, a, b, out_product)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "cannot multiply %s%s by %s%s",
                         fer_shape_text(a).chars, transpose_a ? " transposed" : "",
                         fer_shape_text(b).chars, transpose_b ? " transposed" : "");
  }
  out_product->depth = fer_dims_merge(a->dims[a_inner], b->dims[b_inner]);
  fer_shape* output = &out_product->output;
  *output = out_product->batch;
  if (a->rank > 1) {
    out_product->rows = a->dims[a->rank - (transpose_a ? 1 : 2)];
    output->dims[output->rank++] = out_product->rows;
  }
  if (b->rank > 1) {
    out_product->columns = b->dims[b->rank - (transpose_b ? 2 : 1)];
    output->dims[output->rank++] = out_product->columns;
  }
  return FER_OK;
}

double fer_product_operations(const fer_product* product) {
  return 2.0 * (double)fer_shape_count(&product->output) * (double)product->depth;
}

static fer_status infer_product(const fer_inference* inference, fer_product* out_product) {
  FER_TRY(fer_product_of(inference->node, inference->symbols, fer_input_shape(inference, 0),
                         fer_input_shape(inference, 1), out_product));
  fer_set_output_shape(inference, 0, &out_product->output);
  fer_activation activation;
  return fer_node_fused_activation(inference->node, &activation);
}

static fer_status matmul_shape(const fer_inference* inference) {
  fer_product product;
  FER_TRY(infer_product(inference, &product));
  FER_TRY(fer_require_shape(inference, 2, "the bias", &FER_SHAPE(product.columns)));
  return fer_require_shape(inference, 3, "the residual", &product.output);
}

static fer_status gemm_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 1, "B", 2));
  fer_product product;
  FER_TRY(infer_product(inference, &product));
  return fer_require_broadcast_to(inference, 2, "C", &product.output);
}

static fer_status grouped_matmul_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 0, "the input", 2));
  FER_TRY(fer_require_rank(inference, 1, "the weights", 3));
  const fer_shape* input = fer_input_shape(inference, 0);
  const fer_shape* weights = fer_input_shape(inference, 1);
  fer_product product;
  FER_TRY(fer_product_of(inference->node, inference->symbols, input, weights, &product));
  FER_TRY(fer_require_shape(inference, 2, "group_indices",
                            &FER_SHAPE(input->dims[0], FER_DIM_UNKNOWN)));
  FER_TRY(
      fer_require_shape(inference, 3, "the bias", &FER_SHAPE(weights->dims[0], product.columns)));
  const fer_dim selections = fer_input_shape(inference, 2)->dims[1];
  fer_set_output_shape(inference, 0, &FER_SHAPE(input->dims[0], selections, product.columns));
  return FER_OK;
}

#define PRODUCT_ATTRIBUTES "alpha:float transA:int transB:int"

const fer_op fer_matmul_ops[] = {
    {"MatMul", "T T", "T", FER_NUMBERS, .shape = matmul_shape},
    {"Gemm", "T T T?", "T", FER_NUMBERS, PRODUCT_ATTRIBUTES " beta:float broadcast:int",
     .shape = gemm_shape},
    {"GroupedMatMul", "T T index T?", "T", FER_FLOATS, "transB:int", .shape = grouped_matmul_shape},
    {"ferrule.MatMul", "T T T? T?", "T", FER_FLOATS,
     PRODUCT_ATTRIBUTES " " FER_ACTIVATION_ATTRIBUTES, .shape = matmul_shape},
    {0},
};
