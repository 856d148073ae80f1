/* Products of many rows with a constant matrix on the microkernel of simd/pairs.h. It reads the
 * same strips as the ordinary one, which takes whatever it refuses. Each thread prepares the rows
 * of its blocks for itself, which is cheaper than fetching them from another core. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_PAIRED_H
#define FERRULE_BACKENDS_CPU_DENSE_PAIRED_H

#include "backends/cpu/dense/plane.h"

typedef struct fer_paired_plan {
  const struct fer_weight_survey* survey; /* NULL if the pairs are not used */
  fer_workspace marks;
  fer_workspace rows;
  fer_workspace tiles;
} fer_paired_plan;

/* Whether it is the faster, on this processor, for such strips and so many rows. */
bool fer_pairs_pay(const fer_call* call, const fer_strips* weights, int64_t rows);

/* As fer_partition_of(), with blocks that suit this kernel. */
fer_partition fer_paired_partition(const fer_call* call, const fer_strips* weights, int64_t rows,
                                   int64_t row_size, int64_t most_rows);

FER_MUST_CHECK fer_status fer_paired_reshape(fer_call* call, const fer_strips* weights,
                                             int64_t block_rows, fer_paired_plan* out_plan);

/* In each run, before the first block. */
void fer_paired_start(const fer_call* call, const fer_paired_plan* plan);

/* As fer_multiply_block(). Blocks whose results start in the same row must have the same rows.
 * Segments must be whole multiples of FER_PAIRED_STEP. */
void fer_multiply_paired(const fer_call* call, const fer_paired_plan* plan,
                         const fer_panel_product* product, const fer_strips* weights,
                         fer_sector block, int worker);

#endif
