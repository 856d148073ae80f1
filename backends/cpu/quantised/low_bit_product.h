/* Products of float32 rows with weights that keep their few bits in memory. A lone row decodes them
 * in registers, as do rows that are rounded to bytes; other rows share a small panel of floats. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_LOW_BIT_PRODUCT_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_LOW_BIT_PRODUCT_H_

#include "backends/cpu/dense/plane.h"
#include "backends/cpu/simd/low_bits.h"

/* The parts of simd/low_bits.h's strips. Those that are absent have no packer. */
typedef struct fer_low_bit_weights {
  fer_low_bit_strip shared; /* what all strips have in common */
  int64_t depth;
  fer_strips words; /* padded to whole blocks */
  fer_strips scales;
  fer_strips zeros;
  fer_strips zero_bytes;
} fer_low_bit_weights;

/* During reshape: packs a matrix of zero points of `bits` each into `zero_bytes`. Signed ones are
 * shifted to unsigned. */
FER_MUST_CHECK fer_status fer_pack_zero_bytes(fer_call* call, int input, fer_strip_layout layout,
                                              int bits, bool is_signed, fer_strips* out_strips);

fer_low_bit_strip fer_low_bit_strip_at(const fer_low_bit_weights* weights, int64_t index);

typedef struct fer_low_bit_product {
  /* The caller sets these. */
  fer_low_bit_weights weights;
  int64_t rows;
  bool may_round;  /* the rows to 8 bits */
  bool is_ordered; /* whether the weights will have no `blocks` */

  bool row_by_row;
  fer_low_bit_row row; /* without its addresses */
  size_t values_offset;
  size_t blocks_offset;
  fer_workspace panels;
  fer_partition partition;
} fer_low_bit_product;

/* Sets the call's operations and its label. */
FER_MUST_CHECK fer_status fer_low_bit_product_reshape(fer_call* call, fer_low_bit_product* plan);

/* The rows are input 0. */
void fer_low_bit_product_run(const fer_call* call, fer_low_bit_product* plan,
                             const fer_epilogue* epilogue);

#endif
