/* A copy between two strided arrangements of elements. It is all that a device needs to run
 * Transpose, Slice, Expand, Tile, DepthToSpace, SpaceToDepth and the parts of Concat and Split. */
#ifndef FERRULE_CORE_OPS_STRIDED_H_
#define FERRULE_CORE_OPS_STRIDED_H_

#include "core/ops/op.h"

enum { FER_MAX_COPY_RANK = 2 * FER_MAX_RANK };

/* Strides count elements. Those of the source may be zero or negative. */
typedef struct fer_copy_axis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
} fer_copy_axis;

/* All zeros is the copy of one element. */
typedef struct fer_copy {
  int rank;
  int64_t from_offset;
  int64_t to_offset;
  fer_copy_axis axes[FER_MAX_COPY_RANK]; /* outermost first */
} fer_copy;

/* Adds an innermost axis. One of size 1 is dropped, and one that continues the last joins it. */
void fer_copy_add_axis(fer_copy* copy, int64_t size, int64_t from_stride, int64_t to_stride);

/* Describes a copy to a row-major destination, from the sizes and source strides of its axes. */
void fer_copy_to_dense(fer_copy* out_copy, int rank, const int64_t* sizes,
                       const int64_t* from_strides);

/* Describes the copy of `rows` runs of `width` elements. */
void fer_copy_of_rows(fer_copy* out_copy, int64_t rows, int64_t width, int64_t from_stride,
                      int64_t to_stride);

int64_t fer_copy_count(const fer_copy* copy);

/* Whether one run of consecutive elements goes to another. */
bool fer_copy_is_contiguous(const fer_copy* copy);

/* The `detail` of an operator whose output is one copy from input 0. */
typedef struct fer_copy_rule {
  /* Called once the shape rule has passed, with the output's shape known and not empty. It gives
   * false if it needs the contents of an input that are not known. */
  bool (*describe)(const fer_inference* inference, fer_copy* out_copy);
} fer_copy_rule;

/* The `elements` rule of such an operator. */
void fer_elements_of_copy(const fer_inference* inference, fer_dim* out_elements);

#endif
