/* A float32 microkernel for processors whose adders are apart from their multipliers, and so idle
 * in an ordinary product. For half of the terms it uses Winograd's identity for inner products,
 *
 *   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * whose last two terms, the excess, are summed once for a row and once for a column. That leaves
 * three multiplications of every four. Every other pair has its sign turned, so that the excess of
 * positive data does not pile up.
 *
 * The rounding error follows the norms of the row and the column, rather than each product. So rows
 * are scaled to the size of the weights, and operands for which that is not enough are refused. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_PAIRS_H
#define FERRULE_BACKENDS_CPU_SIMD_PAIRS_H

#include "backends/cpu/simd/panel.h"

enum {
  FER_PAIRED_WIDTH = 16, /* of a strip of weights, which is [depth][width] */
  FER_PAIRED_HEIGHT = 5, /* of a tile of rows, which is [depth / step][height][step] */
  FER_PAIRED_STEP = 8,   /* divides every depth */
  FER_FEWEST_PAIRED_ROWS = 12,
};

typedef struct fer_paired_strip {
  float excess[FER_PAIRED_WIDTH];
  bool suits; /* false if a column is sparse, out of scale or not finite */
} fer_paired_strip;

typedef struct fer_paired_row {
  float excess[2]; /* in each half of a strip */
  float factor;    /* undoes the scaling */
} fer_paired_row;

/* Mean squares of a matrix of weights. */
typedef struct fer_weight_energy {
  float overall;
  const float* by_row;
} fer_weight_energy;

/* Prepared rows, at least FER_FEWEST_PAIRED_ROWS, dealt evenly into as few tiles as hold them. */
typedef struct fer_paired_rows {
  int64_t count;
  int64_t depth;
  float* tiles;
  fer_paired_row* rows;
} fer_paired_rows;

static inline int64_t fer_paired_tile_count(int64_t rows) {
  return (rows + FER_PAIRED_HEIGHT - 1) / FER_PAIRED_HEIGHT;
}

/* The first row of a tile. The short tiles come last, and lack one row each. */
static inline int64_t fer_paired_tile_start(int64_t rows, int64_t tile) {
  const int64_t whole = rows - (fer_paired_tile_count(rows) * (FER_PAIRED_HEIGHT - 1));
  return (tile * (FER_PAIRED_HEIGHT - 1)) + (tile < whole ? tile : whole);
}

typedef struct fer_paired_part {
  const fer_paired_rows* rows;
  const fer_paired_strip* strip;
  int64_t first_k; /* where the panel starts in the strip */
} fer_paired_part;

/* All are NULL where an instruction set has no such kernel. */
typedef struct fer_pair_routines {
  /* Adds the squares of each of a strip's rows to `sums`. */
  void (*add_squares)(const float* strip, int64_t depth, float* sums);

  fer_paired_strip (*survey)(const float* strip, int64_t depth, float energy);

  /* Fills the tiles from the rows of `product`. Returns false if one of those does not suit. */
  bool (*prepare)(const fer_panel_product* product, const fer_weight_energy* energy,
                  const fer_paired_rows* rows);

  /* The `b` and `depth` of `product` are a panel of one strip, and its `a` and `alpha` are unused.
   * As much memory as the panel takes is fetched from `upcoming`. */
  void (*multiply)(const fer_panel_product* product, const fer_paired_part* part);
} fer_pair_routines;

FER_SIMD_DECLARE(fer_pair_routines, fer_pairs);

#endif
