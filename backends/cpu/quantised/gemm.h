/* The integer GEMM behind every quantised MatMul, Conv and LSTM. It works on unsigned data and
 * signed weights; the other two pairings are shifted by 128, together with their zero points. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_GEMM_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_GEMM_H_

#include "backends/cpu/simd/integer_product.h"
#include "backends/cpu/strips.h"
#include "core/ops/activation.h"

/* Values that repeat along the rows or the columns of all matrices. */
typedef struct fer_repeating {
  const void* data;
  int64_t count; /* 0 if omitted */
} fer_repeating;

/* What core/ops/quantised/integer.h describes, for one run. */
typedef struct fer_integer_operands {
  fer_dtype data_dtype;
  fer_repeating data_zero;
  fer_repeating data_scale;
  fer_repeating weight_zero;
  fer_repeating weight_scale;
  fer_repeating integer_bias;
  fer_repeating float_bias;
  fer_activation activation;
  fer_dtype output_dtype;
  float output_scale;
  float output_zero;
  void* output;
} fer_integer_operands;

/* From a call of one of the operators of that header. */
fer_integer_operands fer_integer_operands_of(const fer_call* call, fer_activation activation);

/* Where the data's rows come from. Product `p` has `rows` consecutive rows from `first_row` on, and
 * its results follow those of the product before it. */
typedef struct fer_integer_source {
  const void* context;
  void (*locate)(const void* context, int64_t product, int64_t* out_first_row, int64_t* out_matrix);
  /* Writes rows of one product into `buffer`, `row_bytes` apart. If it is NULL, all rows lie one
   * after the other in `matrix`. */
  void (*gather)(const void* context, int64_t first_row, int64_t count, void* buffer);
  const uint8_t* matrix;
} fer_integer_source;

typedef struct fer_integer_gemm {
  /* The caller sets these. */
  int64_t products;
  int64_t rows;
  int64_t taps;    /* the weights' depth is [channels][taps], and a row's is [taps][channels] */
  bool depthwise;  /* a row is the addresses of its taps, which have a byte for each column */
  bool transposed; /* results are [columns][rows] */
  int64_t side_by_side; /* if above 1, so many products in turn share the rows of the results */

  const fer_integer_routines* routines;
  bool by_dots;
  fer_strips weights;
  fer_dtype weight_dtype;
  int64_t row_length; /* of the source */
  int64_t row_bytes;  /* once prepared */
  int64_t block_rows;
  size_t worker_bytes;
} fer_integer_gemm;

/* During reshape. `layout` gives the sizes and strides of the weights, which are input `input`. */
FER_MUST_CHECK fer_status fer_integer_gemm_prepare(fer_call* call, int input,
                                                   fer_strip_layout layout, fer_integer_gemm* gemm);

/* Call fer_strips_update() on the weights first. `scratch` has `worker_bytes` for each thread. */
void fer_integer_gemm_run(const fer_integer_gemm* gemm, const fer_integer_source* source,
                          const fer_integer_operands* operands, fer_threads* threads,
                          void* scratch);

#endif
