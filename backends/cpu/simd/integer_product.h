/* The inner loops of the integer GEMM: rows of unsigned bytes times a strip of signed ones. No sum
 * ever passes through 16 bits, so all are exact modulo 2^32. A tile is int32 [rows][width]. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_INTEGER_PRODUCT_H_
#define FERRULE_BACKENDS_CPU_SIMD_INTEGER_PRODUCT_H_

#include "backends/cpu/isa.h"
#include "core/graph/dtype.h"

enum { FER_INTEGER_MAX_WIDTH = 64, FER_INTEGER_TILE_ROWS = 6 };

/* One instruction multiplies `group` neighbours along the depth. So a row is a list of 32-bit
 * words, each of four bytes or of two bytes widened to 16 bits, and a strip is
 * [words][width][group]. */
typedef struct fer_integer_multiplier {
  const char* name;
  int group;
  void (*multiply)(const uint8_t* rows, int64_t row_bytes, int64_t row_count, int64_t words,
                   const int8_t* strip, int32_t* tile);
} fer_integer_multiplier;

/* An element of a tile becomes
 *   sum = element - row.zero * column.sum - row.sum * column.zero + column.offset
 * and then, unless the output is int32, sum * (column.scale * row.scale) + column.bias. */
typedef struct fer_integer_row {
  int32_t zero;
  int32_t sum;
  float scale;
} fer_integer_row;

typedef struct fer_integer_columns {
  int32_t zero[FER_INTEGER_MAX_WIDTH];
  int32_t sum[FER_INTEGER_MAX_WIDTH]; /* of the weights, each less its zero point */
  int32_t offset[FER_INTEGER_MAX_WIDTH];
  float scale[FER_INTEGER_MAX_WIDTH];
  float bias[FER_INTEGER_MAX_WIDTH];
  int64_t count;
  fer_dtype dtype; /* of the output: int32, float32, int8 or uint8 */
  float output_zero;
} fer_integer_columns;

typedef struct fer_integer_routines {
  int width;
  fer_integer_multiplier widening;
  fer_integer_multiplier dot; /* needs fer_cpu_has_byte_dot() */

  /* Writes `count` bytes, each XORed with `flip`, as bytes or widened; and returns their sum. `to`
   * needs room for a multiple of 64 bytes. */
  int32_t (*copy_row)(uint8_t* to, const uint8_t* from, int64_t count, uint8_t flip, bool widen);

  /* Each column has data of its own: tap `t` of a row is `width` bytes at t * tap_bytes. The strip
   * is [taps][width], and `zeros` are taken off it here. */
  void (*multiply_depthwise)(const uint8_t* rows, int64_t row_bytes, int64_t row_count,
                             int64_t taps, int64_t tap_bytes, const int8_t* strip,
                             const int32_t* zeros, int32_t* tile);

  /* `output_stride` counts elements. The output may be the tile, with a stride of `width`. */
  void (*finish)(const fer_integer_columns* columns, const fer_integer_row* rows, int64_t row_count,
                 const int32_t* tile, void* output, int64_t output_stride);
} fer_integer_routines;

FER_SIMD_DECLARE(fer_integer_routines, fer_integer);

#endif
