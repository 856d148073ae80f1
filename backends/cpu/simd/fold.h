/* Reductions of float32 arrays. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_FOLD_H_
#define FERRULE_BACKENDS_CPU_SIMD_FOLD_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

/* Every one passes a NaN on. */
typedef enum fer_fold_kind {
  FER_FOLD_SUM,
  FER_FOLD_MAGNITUDES, /* their sum */
  FER_FOLD_SQUARES,    /* their sum */
  FER_FOLD_MAX,
  FER_FOLD_MIN,
  FER_FOLD_PRODUCT,
  FER_FOLD_COUNT,
} fer_fold_kind;

/* Takes a matrix of at least one row and one column, whose rows are `stride` apart. It accumulates
 * in float32, so keep what is folded into one result to some thousands of elements. */
typedef void (*fer_fold_function)(float* to, const float* from, int64_t rows, int64_t stride,
                                  int64_t columns);

/* Both are NULL for FER_FOLD_PRODUCT. */
typedef struct fer_fold_routines {
  fer_fold_function each_row[FER_FOLD_COUNT];
  fer_fold_function each_column[FER_FOLD_COUNT];
} fer_fold_routines;

FER_SIMD_DECLARE(fer_fold_routines, fer_fold);

#endif
