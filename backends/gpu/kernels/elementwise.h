#ifndef FERRULE_BACKENDS_GPU_KERNELS_ELEMENTWISE_H_
#define FERRULE_BACKENDS_GPU_KERNELS_ELEMENTWISE_H_

#include "backends/gpu/kernels/walk.h"

/* Applies a fer_binary_kind to operands 1 and 2 of a walk, which are floats if input 0 is. */
FER_MUST_CHECK fer_status fer_gpu_combine(fer_call* call, fer_walk* walk, uint32_t kind);

#endif
