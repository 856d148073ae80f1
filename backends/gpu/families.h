/* The tables of GPU kernels, one for each family. Each ends with a row of zeros. */
#ifndef FERRULE_BACKENDS_GPU_FAMILIES_H_
#define FERRULE_BACKENDS_GPU_FAMILIES_H_

#include "backends/gpu/dispatch.h"

extern const fer_kernel fer_gpu_picture_kernels[];
extern const fer_kernel fer_gpu_attention_kernels[];
extern const fer_kernel fer_gpu_matmul_kernels[];
extern const fer_kernel fer_gpu_convolution_kernels[];
extern const fer_kernel fer_gpu_low_bit_kernels[];
extern const fer_kernel fer_gpu_formula_kernels[];
extern const fer_kernel fer_gpu_elementwise_kernels[];
extern const fer_kernel fer_gpu_indexing_kernels[];
extern const fer_kernel fer_gpu_append_kernels[];
extern const fer_kernel fer_gpu_movement_kernels[];
extern const fer_kernel fer_gpu_normalize_kernels[];
extern const fer_kernel fer_gpu_pooling_kernels[];
extern const fer_kernel fer_gpu_quantise_kernels[];
extern const fer_kernel fer_gpu_reduce_kernels[];
extern const fer_kernel fer_gpu_resize_kernels[];
extern const fer_kernel fer_gpu_sampling_kernels[];

/* The types of input 0 that some kernel for the operator takes; false if it has no kernel. */
bool fer_gpu_kernel_dtypes(const char* op, fer_dtype_set* out_dtypes);

#endif
