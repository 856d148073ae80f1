/* Matrices of weights rearranged into strips of a few columns, each of which a kernel then reads
 * from front to back. Constants are packed once and shared; other inputs on every run. */
#ifndef FERRULE_BACKENDS_CPU_STRIPS_H_
#define FERRULE_BACKENDS_CPU_STRIPS_H_

#include "core/runtime/kernel.h"

typedef struct fer_strip_layout fer_strip_layout;

/* Fills one strip from `count` columns, the first of which starts at element `first` of `source`.
 * The strip has been zeroed. */
typedef void (*fer_strip_packer)(const fer_strip_layout* layout, const void* source, int64_t first,
                                 int64_t count, void* strip);

/* This is the key of the shared copy, so it has no padding. Strides count elements. */
struct fer_strip_layout {
  int64_t matrices;
  int64_t depth;
  int64_t columns;
  int64_t matrix_stride;
  int64_t depth_stride;
  int64_t column_stride;
  int64_t width; /* columns in a strip */
  int64_t strip_bytes;
  int64_t details[3]; /* for the packer */
};

/* Memory that will be read soon, and may pass the end of the weights. */
typedef struct fer_upcoming {
  const void* data;
  int64_t bytes;
} fer_upcoming;

typedef struct fer_strips {
  fer_strip_layout layout;
  fer_strip_packer pack;
  int input;
  int64_t per_matrix;
  size_t scratch_offset;
  const char* data; /* valid after fer_strips_update() */

  /* If set, the weights are kept in a smaller form, from which this fills some rows of a strip.
   * It tells where as many further rows are kept. */
  fer_upcoming (*expand)(const struct fer_strips* strips, int64_t index, int64_t first_row,
                         int64_t rows, void* to);
  const void* compact;
} fer_strips;

/* During reshape. */
FER_MUST_CHECK fer_status fer_strips_prepare(fer_call* call, int input,
                                             const fer_strip_layout* layout, fer_strip_packer pack,
                                             fer_strips* out_strips);

/* The same for elements of four bytes, as [depth][width]. It sets `strip_bytes` itself. */
FER_MUST_CHECK fer_status fer_strips_prepare_words(fer_call* call, int input,
                                                   fer_strip_layout layout, fer_strips* out_strips);

/* During run: packs the input, unless it is a constant; or expands it. */
void fer_strips_update(const fer_call* call, fer_strips* strips);

static inline const void* fer_strip_at(const fer_strips* strips, int64_t matrix, int64_t strip) {
  return strips->data + (((matrix * strips->per_matrix) + strip) * strips->layout.strip_bytes);
}

#endif
