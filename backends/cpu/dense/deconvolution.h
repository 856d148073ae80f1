/* Transposed convolution by phases. The outputs whose positions leave one remainder by the stride
 * all meet the same few taps, so each phase is an ordinary product, with no zeros in it and nothing
 * to add up afterwards. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_DECONVOLUTION_H_
#define FERRULE_BACKENDS_CPU_DENSE_DECONVOLUTION_H_

#include "backends/cpu/dense/plane.h"

typedef struct fer_phased_plan {
  fer_plane plane;
  fer_strips weights;   /* their rows are [phases][taps of the phase][inputs] */
  int64_t* tap_offsets; /* in that order, from a pixel of the padded input; in the call's arena */
  int64_t height;       /* of the padded input */
  int64_t width;
  size_t padded_offset;
  int64_t pixel_blocks; /* of one phase, through all images */
  int64_t block_strips;
  fer_workspace offsets; /* of a block's pixels: in the padded input, and then in the output */
  fer_workspace sums;
} fer_phased_plan;

/* False with dilations, and where the vectors would be mostly empty. */
bool fer_phases_suit(const fer_convolution* geometry);

fer_status fer_phased_reshape(fer_call* call, fer_phased_plan* plan);
void fer_phased_run(const fer_call* call, fer_phased_plan* plan);

#endif
