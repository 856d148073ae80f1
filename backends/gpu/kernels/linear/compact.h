/* The weights of core/ops/compact.h, for a product. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_LINEAR_COMPACT_H_
#define FERRULE_BACKENDS_GPU_KERNELS_LINEAR_COMPACT_H_

#include "backends/gpu/kernels/linear/product.h"

bool fer_gpu_accepts_compact(const fer_node* node);

/* Gives an otherwise complete product its levels, if the call's weights are integers. */
FER_MUST_CHECK fer_status fer_gpu_take_levels(fer_call* call, fer_gpu_product* product);

#endif
