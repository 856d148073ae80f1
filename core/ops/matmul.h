/* MatMul, Gemm, and their fused form:
 *
 *   ferrule.MatMul(a, b, bias?, residual?)
 *
 * It gives activation(alpha * a b + bias + residual). `a` and `b` are as for MatMul, after `transA`
 * and `transB` have swapped their last two axes. `bias` is a vector with a value for each column,
 * and `residual` has just the result's shape. The other attributes are those of activation.h. */
#ifndef FERRULE_CORE_OPS_MATMUL_H_
#define FERRULE_CORE_OPS_MATMUL_H_

#include "core/ops/op.h"

typedef struct fer_product {
  bool transpose_a;
  bool transpose_b;
  float alpha;
  fer_dim rows;    /* 1 if `a` is a vector */
  fer_dim columns; /* 1 if `b` is a vector */
  fer_dim depth;
  fer_shape a_batch; /* the axes before the matrices, padded with ones to the rank of `batch` */
  fer_shape b_batch;
  fer_shape batch;
  fer_shape output;
} fer_product;

/* Checks that operands of known rank can be multiplied, given the node's transA, transB and alpha.
 * `symbols` may be NULL for concrete shapes. */
FER_MUST_CHECK fer_status fer_product_of(const fer_node* node, fer_symbols* symbols,
                                         const fer_shape* a, const fer_shape* b,
                                         fer_product* out_product);

/* Multiplications and additions in one run of a concrete product. */
double fer_product_operations(const fer_product* product);

#endif
