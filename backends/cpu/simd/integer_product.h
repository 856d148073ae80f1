/* The inner loops of the integer GEMM: rows of unsigned bytes times a strip of signed ones. All
 * sums are exact modulo 2^32. A tile is int32 [rows][width].
 *
 * A strip is [words][width][4]: a 32-bit word holds four neighbours along the depth. Two rows of
 * words are a step. Without a dot product of bytes, the quickest instructions keep sums in 16 bits,
 * so each step is first given the quickest method that its weights cannot overflow. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_INTEGER_PRODUCT_H_
#define FERRULE_BACKENDS_CPU_SIMD_INTEGER_PRODUCT_H_

#include "backends/cpu/isa.h"
#include "backends/cpu/simd/quantise.h"
#include "core/graph/dtype.h"

enum { FER_INTEGER_MAX_WIDTH = 64, FER_INTEGER_TILE_ROWS = 12, FER_INTEGER_STEP = 8 };

/* How many products are added up in 16 bits: four, two or one. */
typedef enum fer_step_kind {
  FER_STEP_LIGHT,
  FER_STEP_MEDIUM,
  FER_STEP_HEAVY,
  FER_STEP_KINDS,
} fer_step_kind;

typedef struct fer_step_order {
  uint32_t counts[FER_STEP_KINDS];
  uint32_t steps[]; /* the light ones first */
} fer_step_order;

typedef struct fer_integer_product {
  const uint8_t* rows;
  int64_t row_bytes;
  int64_t row_count;
  int64_t columns; /* the others of the tile may be left as they are */
  int64_t steps;
  const int8_t* strip;
  const fer_step_order* order; /* NULL for dot products, which need fer_cpu_has_byte_dot() */
  int32_t* tile;
  const char* upcoming; /* weights that are fetched into the cache meanwhile */
  int64_t upcoming_bytes;
} fer_integer_product;

/* Each column has data of its own, which is read where it lies. */
typedef struct fer_depthwise_product {
  const uint8_t* const* pixels; /* [rows][taps] */
  int64_t row_count;
  int64_t taps;
  int64_t first_column; /* within a pixel */
  int64_t columns;
  uint8_t flip;         /* each byte of the data is XORed with this */
  const int8_t* strip;  /* [taps][width] */
  const int32_t* zeros; /* are taken off the strip here */
  int32_t* tile;
} fer_depthwise_product;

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
  bool is_plain;     /* whether the rows are taken to have no zero, no sum and a scale of 1 */
  fer_dtype dtype;   /* of the output: int32, float32, int8 or uint8 */
  fer_levels levels; /* of an output of 8 bits */
} fer_integer_columns;

typedef struct fer_integer_routines {
  int width;

  /* Fills `words` rows of a strip from whole rows of bytes, each XORed with `flip`. */
  void (*interleave)(int8_t* strip, const uint8_t* from, int64_t row_bytes, int64_t words,
                     uint8_t flip);

  /* Gives the sum of each column of a strip, and the order of its steps. */
  void (*survey)(const int8_t* strip, int64_t steps, int32_t* out_sums, fer_step_order* out_order);

  void (*multiply)(const fer_integer_product* product);

  /* Writes `count` bytes, each XORed with `flip`, and returns their sum. `to` needs room for a
   * multiple of 64 bytes, and may be `from`. */
  int32_t (*copy_row)(uint8_t* to, const uint8_t* from, int64_t count, uint8_t flip);

  void (*multiply_depthwise)(const fer_depthwise_product* product);

  /* `output_stride` counts elements. */
  void (*finish)(const fer_integer_columns* columns, const fer_integer_row* rows, int64_t row_count,
                 const int32_t* tile, void* output, int64_t output_stride);
} fer_integer_routines;

FER_SIMD_DECLARE(fer_integer_routines, fer_integer);

#endif
