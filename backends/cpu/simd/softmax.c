#include "backends/cpu/simd/softmax.h"

#include <math.h>

#include "backends/cpu/simd/vector_math.h"
#include "core/base/checked.h"

enum {
  SHORT_ROW = 8,    /* rows up to this long are turned into columns */
  SUM_BLOCK = 4096, /* elements that are added up in float32 */
};

static void each_column(float* to, const float* from, int64_t rows, int64_t stride, int64_t columns,
                        bool logarithm) {
  for (int64_t column = 0; column < columns; column += FER_LANES) {
    const int64_t width = columns - column;
    const int64_t end = column + (rows * stride);
    fer_vector largest = fer_vector_splat(-INFINITY);
    for (int64_t i = column; i < end; i += stride) {
      largest = fer_vector_max(largest, fer_vector_load_up_to(from + i, width));
    }
    fer_vector sum = fer_vector_zero();
    for (int64_t i = column; i < end; i += stride) {
      const fer_vector shifted = fer_vector_load_up_to(from + i, width) - largest;
      const fer_vector power = fer_vector_exp_bounded(shifted);
      sum += power;
      fer_vector_store_up_to(to + i, logarithm ? shifted : power, width);
    }
    const fer_vector scale = logarithm ? fer_vector_splat(1) : 1.0f / sum;
    const fer_vector offset = logarithm ? -fer_vector_log(sum) : fer_vector_zero();
    for (int64_t i = column; i < end; i += stride) {
      const fer_vector x = fer_vector_load_up_to(to + i, width);
      fer_vector_store_up_to(to + i, fer_vector_fma(x, scale, offset), width);
    }
  }
}

FER_INLINE float largest_of(const float* from, int64_t count) {
  fer_vector even = fer_vector_splat(-INFINITY);
  fer_vector odd = even;
  int64_t i = 0;
  for (; i + (2 * FER_LANES) <= count; i += 2 * FER_LANES) {
    even = fer_vector_max(even, fer_vector_load(from + i));
    odd = fer_vector_max(odd, fer_vector_load(from + i + FER_LANES));
  }
  for (; i < count; i += FER_LANES) {
    const int width = (int)fer_min(count - i, FER_LANES);
    even = fer_vector_max(even, fer_vector_load_padded(from + i, width, -INFINITY));
  }
  return fer_vector_largest(fer_vector_max(even, odd));
}

/* Returns the sum of the powers. Stores them, or for `logarithm` their exponents. */
FER_INLINE float exponentiate(float* to, const float* from, int64_t count, float largest,
                              bool logarithm) {
  fer_vector sum = fer_vector_zero();
  int64_t i = 0;
  for (; i + FER_LANES <= count; i += FER_LANES) {
    const fer_vector shifted = fer_vector_load(from + i) - largest;
    const fer_vector power = fer_vector_exp_bounded(shifted);
    sum += power;
    fer_vector_store(to + i, logarithm ? shifted : power);
  }
  if (i < count) {
    const int rest = (int)(count - i);
    const fer_vector shifted = fer_vector_load_padded(from + i, rest, -INFINITY) - largest;
    const fer_vector power = fer_vector_exp_bounded(shifted);
    sum += power;
    fer_vector_store_part(to + i, logarithm ? shifted : power, rest);
  }
  return fer_vector_sum(sum);
}

static void one_row(float* to, const float* from, int64_t count, bool logarithm) {
  const float largest = largest_of(from, count);
  double sum = 0;
  for (int64_t i = 0; i < count; i += SUM_BLOCK) {
    sum += exponentiate(to + i, from + i, fer_min(count - i, SUM_BLOCK), largest, logarithm);
  }
  const fer_vector scale = fer_vector_splat(logarithm ? 1 : 1 / (float)sum);
  const fer_vector offset = fer_vector_splat(logarithm ? -logf((float)sum) : 0);
  for (int64_t i = 0; i < count; i += FER_LANES) {
    const fer_vector x = fer_vector_load_up_to(to + i, count - i);
    fer_vector_store_up_to(to + i, fer_vector_fma(x, scale, offset), count - i);
  }
}

static void short_rows(float* to, const float* from, int64_t rows, int64_t columns,
                       bool logarithm) {
  enum { BATCH = 128 };
  float turned[SHORT_ROW][BATCH];
  for (int64_t first = 0; first < rows; first += BATCH) {
    const int64_t count = fer_min(rows - first, BATCH);
    for (int64_t column = 0; column < columns; column++) {
      for (int64_t row = 0; row < count; row++) {
        turned[column][row] = from[((first + row) * columns) + column];
      }
    }
    each_column((float*)turned, (float*)turned, columns, BATCH, count, logarithm);
    for (int64_t column = 0; column < columns; column++) {
      for (int64_t row = 0; row < count; row++) {
        to[((first + row) * columns) + column] = turned[column][row];
      }
    }
  }
}

static void each_row(float* to, const float* from, int64_t rows, int64_t columns, bool logarithm) {
  if (columns <= SHORT_ROW) {
    short_rows(to, from, rows, columns, logarithm);
    return;
  }
  for (int64_t row = 0; row < rows; row++) {
    one_row(to + (row * columns), from + (row * columns), columns, logarithm);
  }
}

const fer_softmax_routines FER_SIMD(fer_softmax) = {each_row, each_column};
