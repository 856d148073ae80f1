/* What a plan would take on a GPU besides its arena, its scratch and its kernels' own weights. */
#ifndef FERRULE_BACKENDS_GPU_ESTIMATE_H_
#define FERRULE_BACKENDS_GPU_ESTIMATE_H_

#include "core/runtime/plan.h"

/* The accelerator's `count_plan`. */
fer_status fer_gpu_count_plan(fer_plan* plan, const fer_device* device, size_t crossing_size,
                              size_t* out_staging_size);

#endif
