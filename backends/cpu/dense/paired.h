/* Products of many rows with a constant matrix on the microkernel of simd/pairs.h. It reads the
 * same strips as the ordinary one, which takes whatever it refuses. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_PAIRED_H
#define FERRULE_BACKENDS_CPU_DENSE_PAIRED_H

#include "backends/cpu/dense/product.h"

typedef struct fer_paired_plan {
  const struct fer_weight_survey* survey;
  int64_t rows;
  int64_t slabs; /* of rows, which are prepared and multiplied in turn */
  size_t tiles_offset;
  size_t rows_offset;
} fer_paired_plan;

/* Whether it is the faster, on this processor, for such strips and so many rows. */
bool fer_pairs_pay(const fer_call* call, const fer_strips* weights, int64_t rows);

FER_MUST_CHECK fer_status fer_paired_reshape(fer_call* call, const fer_strips* weights,
                                             int64_t rows, fer_paired_plan* out_plan);

/* `product` is as for fer_multiply_block(), with evenly spaced rows. */
void fer_paired_run(const fer_call* call, const fer_paired_plan* plan, const fer_strips* weights,
                    const fer_panel_product* product);

#endif
