/* One strip of weights (see strips.h) that are held in a few bits each: turning it into floats, and
 * its product with a few rows, which decodes it in registers. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_LOW_BITS_H_
#define FERRULE_BACKENDS_CPU_SIMD_LOW_BITS_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

enum { FER_MOST_ROWS_TOGETHER = 4 };

/* A weight is (field - zero) * scale; or, with 16 bits, just a float16 in [rows][width]. */
typedef struct fer_low_bit_strip {
  int bits;              /* 2, 4, 8 or 16 */
  int64_t width;         /* whole vectors */
  int64_t block;         /* rows that share a scale: a multiple of 16 */
  const uint32_t* words; /* [rows * bits / 32][width]; a word holds consecutive rows, low first */
  const float* scales;   /* [blocks][width] */
  const float* zeros;    /* the same; or NULL for `zero_bytes`, or if that is NULL too for `zero` */
  const uint8_t* zero_bytes;
  float zero;
  const int32_t* blocks; /* the block of each row, or NULL if they are in order */
} fer_low_bit_strip;

typedef struct fer_row_block {
  float sum;
  float scale; /* of its bytes, if the row is rounded */
} fer_row_block;

/* A row of data that has been prepared for strips whose blocks are in order. */
typedef struct fer_low_bit_row {
  bool rounded; /* to 8 bits, with a scale for each block */
  int64_t block;
  int64_t block_count;
  float* values; /* room for whole blocks */
  fer_row_block* blocks;
} fer_low_bit_row;

typedef struct fer_low_bit_routines {
  int width;        /* of the strips that `multiply_rows` takes */
  bool rounds_rows; /* whether rounded rows, which need weights of 4 bits, are faster */

  /* Writes `count` rows from `first` on as floats, [count][width]. */
  void (*decode)(const fer_low_bit_strip* strip, int64_t first, int64_t count, float* to);

  /* Fills a row from `depth` floats, which need no alignment. */
  void (*prepare_row)(const fer_low_bit_row* row, const void* from, int64_t depth);

  /* Gives [count][width] sums, for at most FER_MOST_ROWS_TOGETHER rows. */
  void (*multiply_rows)(const fer_low_bit_row* rows, int count, const fer_low_bit_strip* strip,
                        float* out_sums);
} fer_low_bit_routines;

FER_SIMD_DECLARE(fer_low_bit_routines, fer_low_bits);

#endif
