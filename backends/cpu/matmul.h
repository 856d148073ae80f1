/* The plain matrix product, for faster kernels to fall back on when a shape does not suit them. */
#ifndef FERRULE_BACKENDS_CPU_MATMUL_H_
#define FERRULE_BACKENDS_CPU_MATMUL_H_

#include "backends/cpu/epilogue.h"
#include "backends/cpu/strips.h"
#include "core/ops/matmul.h"

/* Such a kernel's `prepared` starts with this. */
typedef struct fer_plain_matmul {
  fer_product geometry;
  fer_activation activation;
  float beta;
  size_t sums_offset;
} fer_plain_matmul;

/* Fills in the geometry, the activation and `call->operations`, and reserves nothing. Where all of
 * `a` meets one matrix, the geometry is that of one product, with no batch. */
fer_status fer_plain_matmul_describe(fer_call* call);

/* The sizes and the strides of `b`, if it is one matrix. */
fer_strip_layout fer_layout_of_weights(const fer_product* product);

/* `a` and `b` need no alignment. */
fer_status fer_plain_matmul_reshape(fer_call* call);
fer_status fer_plain_matmul_run(fer_call* call);

#endif
