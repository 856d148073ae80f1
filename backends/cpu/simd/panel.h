/* The float32 microkernel: rows of one matrix times a narrow panel of another, in register tiles.
 * It copies nothing and blocks nothing for the caches; see dense/product.h for that. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_PANEL_H_
#define FERRULE_BACKENDS_CPU_SIMD_PANEL_H_

#include "backends/cpu/isa.h"
#include "core/ops/activation.h"

/* No instruction set has a wider panel. */
enum { FER_MAX_PANEL_WIDTH = 64 };

/* c = activation(alpha * a b + bias + start). Steps and offsets count floats, and neither `a` nor
 * `b` needs any alignment. */
typedef struct fer_panel_product {
  int64_t rows;
  int64_t columns;
  int64_t depth;

  const void* a;
  int64_t a_step;
  const int64_t* row_offsets; /* if set, where each row of `a` starts, in place of `a_step` */

  /* If `segment_offsets` is set, a row of `a` is in `segments` pieces of `depth` floats, at these
   * offsets from its start, and `b` has segments * depth rows. Pieces of one float cost no more
   * than adjacent ones. */
  const int64_t* segment_offsets;
  int64_t segments;

  const void* b; /* each row must be readable up to a whole number of vectors */
  int64_t b_step;
  const void* upcoming; /* optional: memory that is fetched into the cache meanwhile */
  int64_t upcoming_floats;

  float alpha;
  const float* bias;  /* optional: one for each column */
  const float* start; /* optional; it may be `c` */
  int64_t start_step;
  fer_activation activation;
  float* c;
  int64_t c_step;
} fer_panel_product;

typedef struct fer_panel_routines {
  int lanes;
  int width; /* the columns and the rows of the best tile */
  int height;

  /* Any sizes work. It is fastest if `columns` is `width` and the rows of `b` are adjacent. */
  void (*multiply)(const fer_panel_product* product);

  /* For depthwise filters: `a` has row offsets and segments, and each of those a float for each
   * column, which meets only that column of the segment's row of `b`. `alpha` must be 1. */
  void (*multiply_by_column)(const fer_panel_product* product);
} fer_panel_routines;

FER_SIMD_DECLARE(fer_panel_routines, fer_panel);

/* The address of a float that may be misaligned. */
static inline const void* fer_float_at(const void* data, int64_t index) {
  return (const char*)data + (index * (int64_t)sizeof(float));
}

#endif
