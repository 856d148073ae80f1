/* The windows of an integer convolution over channels-last images, of any number of axes. Rows
 * count through the output positions, then the groups, then the images. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_PATCHES_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_PATCHES_H_

#include "core/ops/convolution.h"
#include "core/runtime/kernel.h"

typedef struct fer_byte_patches {
  fer_window window;
  int64_t groups;
  int64_t channels;    /* in a group */
  int64_t pixel_bytes; /* of all groups */
  int64_t taps;
  int64_t run_taps;       /* how many lie side by side in an image */
  int64_t* displacements; /* [taps][axes], from the first tap; in the call's arena */
  uint64_t* offsets;      /* the same in bytes, which may have wrapped if no window fits an image */

  /* These are set for each run. */
  const uint8_t* images;
  const uint8_t* padding; /* a pixel of zero points */
} fer_byte_patches;

/* During reshape. A depthwise convolution is given as one group. */
FER_MUST_CHECK fer_status fer_byte_patches_prepare(fer_call* call, const fer_convolution* geometry,
                                                   int64_t groups, fer_byte_patches* out_patches);

/* Whether the images themselves are the rows. */
bool fer_patches_are_pixels(const fer_byte_patches* patches);

/* These two write `count` rows that lie within one image and group. */

/* A row is [taps][channels]. */
void fer_copy_byte_patches(const fer_byte_patches* patches, int64_t first, int64_t count,
                           uint8_t* rows, int64_t row_bytes);

/* A row has the address of each tap's pixel. */
void fer_locate_byte_patches(const fer_byte_patches* patches, int64_t first, int64_t count,
                             const uint8_t** rows);

#endif
