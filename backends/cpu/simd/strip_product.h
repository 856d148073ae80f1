/* Products of float rows with one strip of weights (see strips.h), held as floats or in a few bits
 * each. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_STRIP_PRODUCT_H_
#define FERRULE_BACKENDS_CPU_SIMD_STRIP_PRODUCT_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

/* output = start + input x strip, for `rows` rows and the strip's first `columns` columns. */
typedef struct fer_strip_product {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const float* input;
  int64_t input_stride;
  const float* start; /* NULL for zeros; may be `output` */
  int64_t start_stride;
  float* output;
  int64_t output_stride;
} fer_strip_product;

/* A strip whose weights are (field - zero) * scale. */
typedef struct fer_low_bit_strip {
  int bits;              /* 2, 4 or 8 */
  int64_t block;         /* rows that share a scale: a multiple of 16 */
  const uint32_t* words; /* [rows * bits / 32][width]; a word holds consecutive rows, low first */
  const float* scales;   /* [blocks][width] */
  const float* zeros;    /* the same, or NULL for 2^(bits - 1) */
  const int32_t* blocks; /* the block of each row, or NULL if they are in order */
} fer_low_bit_strip;

typedef struct fer_strip_routines {
  int width;

  /* `strip` is [depth][width]. */
  void (*multiply)(const fer_strip_product* product, const float* strip);

  /* Writes `count` rows from `first` on as floats, [count][width]. */
  void (*decode)(const fer_low_bit_strip* strip, int64_t first, int64_t count, float* to);

  /* For one row, whose depth is whole blocks in order. */
  void (*multiply_row)(const fer_strip_product* product, const fer_low_bit_strip* strip);
} fer_strip_routines;

FER_SIMD_DECLARE(fer_strip_routines, fer_strip);

#endif
