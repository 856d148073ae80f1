/* The matrix product behind MatMul, Gemm, convolution and deconvolution. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_LINEAR_PRODUCT_H_
#define FERRULE_BACKENDS_GPU_KERNELS_LINEAR_PRODUCT_H_

#include "backends/gpu/kernels/linear/arrange.h"
#include "backends/gpu/kernels/linear/epilogue.h"

enum { FER_GEOMETRY_WORDS = 18 };

/* Integer weights, which stand for (level - zero) * scale. */
typedef struct fer_gpu_levels {
  fer_packing packing; /* without `data`, the weights are floats */
  fer_binding scales;  /* [columns], or with blocks [columns, taps, blocks] */
  fer_binding zeros;   /* the same, as floats; optional */
  int64_t block;       /* a multiple of 8, or 0 */
} fer_gpu_levels;

/* A depthwise convolution that gives `a` as it is read. Its window is the product's geometry, and
 * its filters and bias are inputs 1 and 2. The product must keep its floats. */
typedef struct fer_gpu_stage {
  int64_t side; /* of its square kernel; 0 if there is no stage */
  fer_activation activation;
} fer_gpu_stage;

/* Multiplies input 0 by input `b_input`, each arranged with the depth of one tap as its last axis:
 *
 *   a   [matrices, rows, depth], or [positions, groups, depth] if there are groups or a window
 *   b   [matrices or groups, columns, taps, depth]
 *   y   [batches, rows, columns], or [rows, groups, columns] */
typedef struct fer_gpu_product {
  fer_arrangement a;
  fer_arrangement b;
  int b_input;
  bool keeps_floats; /* neither operand is rounded to fp16 for the product's sake */
  int64_t batches;   /* the same as `groups`, if there are several */
  int64_t groups;
  int64_t rows;
  int64_t columns;
  int64_t taps;
  uint32_t window_rank;                  /* 2 or 3; 0 if a row reads just its own position */
  uint32_t geometry[FER_GEOMETRY_WORDS]; /* see shaders/include/product.glsl */
  fer_gpu_levels levels;
  fer_gpu_stage stage;
  fer_gpu_epilogue epilogue;
} fer_gpu_product;

/* Adds its dispatches, and labels the call. */
FER_MUST_CHECK fer_status fer_gpu_multiply(fer_call* call, const fer_gpu_product* product);

#endif
