/* The plain convolution, for faster kernels to fall back on when a shape does not suit them. */
#ifndef FERRULE_BACKENDS_CPU_CONVOLUTION_H_
#define FERRULE_BACKENDS_CPU_CONVOLUTION_H_

#include "backends/cpu/epilogue.h"
#include "core/ops/convolution.h"

/* Such a kernel's `prepared` starts with this. */
typedef struct fer_plain_convolution {
  fer_convolution geometry;
  fer_activation activation;
  int64_t tile; /* output positions computed at once; if transposed, output channels */
  size_t sources_offset;
  size_t patches_offset;
  size_t sums_offset;
} fer_plain_convolution;

/* Fills in the geometry, the activation and `call->operations`, and reserves nothing. */
fer_status fer_plain_convolution_describe(fer_call* call);

/* The weights need no alignment. */
fer_status fer_plain_convolution_reshape(fer_call* call);
fer_status fer_plain_convolution_run(fer_call* call);

/* ---- What convolution.c and deconvolution.c share ---- */

/* The sizes of one group's product. There are no taps without inputs. */
typedef struct fer_group_sizes {
  int64_t inputs;
  int64_t outputs;
  int64_t taps;
} fer_group_sizes;

fer_group_sizes fer_group_sizes_of(const fer_convolution* geometry);

/* The elements of one channel of one image, in the input or the output. */
fer_line fer_channel_line(const fer_convolution* geometry, int64_t channels, int64_t positions,
                          int64_t image, int64_t channel);

fer_status fer_plain_deconvolution_reserve(fer_call* call);
void fer_plain_deconvolution_compute(fer_call* call);

#endif
