/* Convolution as a product whose rows are read where they lie in the image, with no matrix of
 * patches. Only a band that meets the padding is copied first. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_DIRECT_H_
#define FERRULE_BACKENDS_CPU_DENSE_DIRECT_H_

#include "backends/cpu/dense/plane.h"

typedef struct fer_direct_plan {
  fer_plane plane;
  bool pointwise; /* if so, the partition's rows are pixels, and not rows of the output */
  fer_strips weights;
  fer_partition partition;
  int64_t width;            /* of the input, with any padding that is read */
  int64_t segments;         /* the pieces of a patch that are adjacent in memory */
  int64_t* segment_offsets; /* in the call's arena */
  fer_workspace bands;
  fer_workspace row_offsets;
  fer_workspace marks;
} fer_direct_plan;

/* False where the padding would dwarf the tensors. */
bool fer_direct_suits(const fer_convolution* geometry);

/* The call's `prepared` starts with its fer_plain_convolution, here and in this folder's other
 * convolutions. */
fer_status fer_direct_reshape(fer_call* call, fer_direct_plan* plan);
void fer_direct_run(const fer_call* call, fer_direct_plan* plan);

#endif
