/* The plain convolution, for faster kernels to fall back on when a shape does not suit them. */
#ifndef FERRULE_BACKENDS_CPU_CONVOLUTION_H_
#define FERRULE_BACKENDS_CPU_CONVOLUTION_H_

#include "backends/cpu/epilogue.h"
#include "core/ops/convolution.h"

/* Such a kernel's `prepared` starts with this. */
typedef struct fer_plain_convolution {
  fer_convolution geometry;
  fer_activation activation;
  int64_t tile; /* output positions computed at once */
  size_t sources_offset;
  size_t patches_offset;
  size_t sums_offset;
} fer_plain_convolution;

/* Fills in the geometry, the activation and `call->operations`, and reserves nothing. */
fer_status fer_plain_convolution_describe(fer_call* call);

/* The weights need no alignment. */
fer_status fer_plain_convolution_reshape(fer_call* call);
fer_status fer_plain_convolution_run(fer_call* call);

#endif
