/* The rows of a convolution's product, read where they lie in the image, with no matrix of
 * patches. Only a band that meets the padding, or comes from planes, is copied first. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_PATCHES_H_
#define FERRULE_BACKENDS_CPU_DENSE_PATCHES_H_

#include "backends/cpu/dense/plane.h"

typedef struct fer_patches {
  fer_plane plane;
  int64_t channels;
  bool planar;      /* if so, each row of a band is [channels][width] */
  int64_t width;    /* of the input, with any padding that is read */
  int64_t segments; /* the pieces of a patch, in the order [taps][channels] */
  int64_t segment_size;
  int64_t* segment_offsets; /* in the call's arena */
  fer_workspace bands;
  fer_workspace row_offsets;
} fer_patches;

/* False where the padding would dwarf the tensors. */
bool fer_patches_suit(const fer_convolution* geometry);

/* For input 0 of the call, and at most `most_rows` rows of the output at a time. Rows count
 * through all the images. */
fer_status fer_patches_reshape(fer_call* call, const fer_convolution* geometry, fer_plane plane,
                               int64_t most_rows, fer_patches* out_patches);

/* Fills the worker's workspaces for those rows. */
void fer_locate_patches(const fer_call* call, const fer_patches* patches, int64_t first_row,
                        int64_t rows, int worker);

/* Sets the left operand and the depth of `product` to the first group of located patches. */
void fer_use_patches(const fer_call* call, const fer_patches* patches, int64_t first_row,
                     int64_t rows, int worker, fer_panel_product* product);

#endif
