/* Reductions, for the operators that are one in disguise. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_REDUCE_H_
#define FERRULE_BACKENDS_GPU_KERNELS_REDUCE_H_

#include "core/ops/math/reduce.h"
#include "core/runtime/kernel.h"

/* Reduces input 0 into output 0, along the axes that have a bit in `axes`. */
FER_MUST_CHECK fer_status fer_gpu_reduce(fer_call* call, fer_reduce_kind kind, uint32_t axes);

#endif
