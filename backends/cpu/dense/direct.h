/* Convolution as one product of the input's patches and the packed weights. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_DIRECT_H_
#define FERRULE_BACKENDS_CPU_DENSE_DIRECT_H_

#include "backends/cpu/dense/paired.h"
#include "backends/cpu/dense/patches.h"

typedef struct fer_direct_plan {
  bool pointwise;   /* if so, the pixels are the patches */
  int64_t row_size; /* the pixels in one of the partition's rows */
  fer_strips weights;
  fer_partition partition;
  fer_patches patches;
  fer_workspace marks;
  fer_paired_plan paired;
} fer_direct_plan;

/* The call's `prepared` starts with its fer_plain_convolution, here and in winograd.h. */
fer_status fer_direct_reshape(fer_call* call, fer_direct_plan* plan);
void fer_direct_run(const fer_call* call, fer_direct_plan* plan);

#endif
