#include "backends/cpu/simd/fold.h"

#include <math.h>

#include "backends/cpu/simd/vector.h"

enum { CHAINS = 4 }; /* independent accumulators, which hide the latency of each step */

FER_INLINE bool is_extreme(fer_fold_kind kind) {
  return kind == FER_FOLD_MAX || kind == FER_FOLD_MIN;
}

FER_INLINE float identity(fer_fold_kind kind) {
  if (is_extreme(kind)) {
    return kind == FER_FOLD_MAX ? -INFINITY : INFINITY;
  }
  return 0;
}

FER_INLINE fer_vector step(fer_fold_kind kind, fer_vector total, fer_vector x) {
  switch (kind) {
    case FER_FOLD_MAGNITUDES:
      return total + fer_vector_abs(x);
    case FER_FOLD_SQUARES:
      return fer_vector_fma(x, x, total);
    case FER_FOLD_MAX:
      return fer_vector_select(fer_vector_equal(x, x), fer_vector_max(x, total), x);
    case FER_FOLD_MIN:
      return fer_vector_select(fer_vector_equal(x, x), fer_vector_min(x, total), x);
    default:
      return total + x;
  }
}

FER_INLINE fer_vector join(fer_fold_kind kind, const fer_vector* totals) {
  const fer_fold_kind joining = is_extreme(kind) ? kind : FER_FOLD_SUM;
  return step(joining, step(joining, totals[0], totals[1]), step(joining, totals[2], totals[3]));
}

FER_INLINE float fold_lanes(fer_fold_kind kind, fer_vector total) {
  if (!is_extreme(kind)) {
    return fer_vector_sum(total);
  }
  const fer_vector zero = fer_vector_zero();
  if (fer_mask_any(fer_vector_equal(total, total) ^ fer_vector_less_equal(zero, zero))) {
    return NAN;
  }
  return kind == FER_FOLD_MAX ? fer_vector_largest(total) : fer_vector_smallest(total);
}

FER_INLINE float fold_row(fer_fold_kind kind, const float* from, int64_t count) {
  fer_vector total = fer_vector_splat(identity(kind));
  int64_t i = 0;
  if (count >= CHAINS * FER_LANES) {
    fer_vector totals[CHAINS] = {total, total, total, total};
    for (; i + (CHAINS * FER_LANES) <= count; i += CHAINS * FER_LANES) {
      for (int chain = 0; chain < CHAINS; chain++) {
        totals[chain] = step(kind, totals[chain], fer_vector_load(from + i + (chain * FER_LANES)));
      }
    }
    total = join(kind, totals);
  }
  for (; i + FER_LANES <= count; i += FER_LANES) {
    total = step(kind, total, fer_vector_load(from + i));
  }
  if (i < count) {
    total = step(kind, total, fer_vector_load_padded(from + i, (int)(count - i), identity(kind)));
  }
  return fold_lanes(kind, total);
}

FER_INLINE void fold_columns(fer_fold_kind kind, float* to, const float* from, int64_t rows,
                             int64_t stride, int64_t columns) {
  const fer_vector start = fer_vector_splat(identity(kind));
  for (int64_t column = 0; column < columns; column += FER_LANES) {
    const int64_t width = columns - column;
    fer_vector totals[CHAINS] = {start, start, start, start};
    int64_t row = 0;
    for (; row + CHAINS <= rows; row += CHAINS) {
      for (int chain = 0; chain < CHAINS; chain++) {
        const float* at = from + ((row + chain) * stride) + column;
        totals[chain] = step(kind, totals[chain], fer_vector_load_up_to(at, width));
      }
    }
    fer_vector total = join(kind, totals);
    for (; row < rows; row++) {
      total = step(kind, total, fer_vector_load_up_to(from + (row * stride) + column, width));
    }
    fer_vector_store_up_to(to + column, total, width);
  }
}

#define DEFINE_FOLD(name, kind)                                                          \
  static void name##_rows(float* to, const float* from, int64_t rows, int64_t stride,    \
                          int64_t columns) {                                             \
    for (int64_t row = 0; row < rows; row++) {                                           \
      to[row] = fold_row((kind), from + (row * stride), columns);                        \
    }                                                                                    \
  }                                                                                      \
  static void name##_columns(float* to, const float* from, int64_t rows, int64_t stride, \
                             int64_t columns) {                                          \
    fold_columns((kind), to, from, rows, stride, columns);                               \
  }

DEFINE_FOLD(sum, FER_FOLD_SUM)
DEFINE_FOLD(magnitudes, FER_FOLD_MAGNITUDES)
DEFINE_FOLD(squares, FER_FOLD_SQUARES)
DEFINE_FOLD(max, FER_FOLD_MAX)
DEFINE_FOLD(min, FER_FOLD_MIN)

const fer_fold_routines FER_SIMD(fer_fold) = {
    .each_row = {sum_rows, magnitudes_rows, squares_rows, max_rows, min_rows},
    .each_column = {sum_columns, magnitudes_columns, squares_columns, max_columns, min_columns},
};
