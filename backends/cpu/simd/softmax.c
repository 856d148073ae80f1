#include "backends/cpu/simd/softmax.h"

#include <math.h>

#include "backends/cpu/simd/vector_math.h"
#include "core/base/checked.h"

enum {
  SHORT_ROW = 8, /* rows up to this long are turned into columns */
  FEW_ROWS = 8,
  SUM_BLOCK = 4096, /* elements that are added up in float32 */
};

/* For a logarithm, the ones that the largest elements give are counted apart from the rest. A
 * probability very near to 1 then keeps its logarithm. */
typedef struct power_sums {
  fer_vector rest;
  fer_vector ones;
} power_sums;

/* Adds exp(shifted) to the sums. Returns that, or for `logarithm` its exponent. */
FER_INLINE fer_vector add_power(power_sums* sums, fer_vector shifted, bool logarithm) {
  const fer_vector power = fer_vector_exp_bounded(shifted);
  if (!logarithm) {
    sums->rest += power;
    return power;
  }
  const fer_vector one = fer_vector_floor(power);
  sums->ones += one;
  sums->rest += power - one;
  return shifted;
}

static void each_column(float* to, const float* from, int64_t rows, int64_t stride, int64_t columns,
                        bool logarithm) {
  for (int64_t column = 0; column < columns; column += FER_LANES) {
    const int64_t width = columns - column;
    const int64_t end = column + (rows * stride);
    fer_vector largest = fer_vector_splat(-INFINITY);
    for (int64_t i = column; i < end; i += stride) {
      largest = fer_vector_max(largest, fer_vector_load_up_to(from + i, width));
    }
    power_sums sums = {0};
    for (int64_t i = column; i < end; i += stride) {
      const fer_vector shifted = fer_vector_load_up_to(from + i, width) - largest;
      fer_vector_store_up_to(to + i, add_power(&sums, shifted, logarithm), width);
    }
    const fer_vector scale = logarithm ? fer_vector_splat(1) : 1.0f / sums.rest;
    const fer_vector offset =
        logarithm ? -fer_vector_log1p(sums.rest + (sums.ones - 1.0f)) : fer_vector_zero();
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

FER_INLINE power_sums exponentiate(float* to, const float* from, int64_t count, float largest,
                                   bool logarithm) {
  power_sums sums = {0};
  int64_t i = 0;
  for (; i + FER_LANES <= count; i += FER_LANES) {
    fer_vector_store(to + i, add_power(&sums, fer_vector_load(from + i) - largest, logarithm));
  }
  if (i < count) {
    const int rest = (int)(count - i);
    const fer_vector shifted = fer_vector_load_padded(from + i, rest, -INFINITY) - largest;
    fer_vector_store_part(to + i, add_power(&sums, shifted, logarithm), rest);
  }
  return sums;
}

/* Returns the factor that finishes the row, or for `logarithm` the offset. */
FER_INLINE float exponentiate_row(float* to, const float* from, int64_t count, float largest,
                                  bool logarithm) {
  double rest = 0;
  double ones = 0;
  for (int64_t i = 0; i < count; i += SUM_BLOCK) {
    const int64_t size = fer_min(count - i, SUM_BLOCK);
    const power_sums sums = exponentiate(to + i, from + i, size, largest, logarithm);
    rest += fer_vector_sum(sums.rest);
    ones += logarithm ? fer_vector_sum(sums.ones) : 0;
  }
  return logarithm ? -log1pf((float)(rest + (ones - 1))) : 1 / (float)rest;
}

/* Each step of a row waits for a reduction, so it is taken for several rows before the next is. */
FER_INLINE void few_rows(float* to, const float* from, int64_t rows, int64_t columns,
                         bool logarithm) {
  float values[FEW_ROWS];
  for (int64_t row = 0; row < rows; row++) {
    values[row] = largest_of(from + (row * columns), columns);
  }
  for (int64_t row = 0; row < rows; row++) {
    const int64_t start = row * columns;
    values[row] = exponentiate_row(to + start, from + start, columns, values[row], logarithm);
  }
  for (int64_t row = 0; row < rows; row++, to += columns) {
    const float value = values[row];
    for (int64_t i = 0; i < columns; i += FER_LANES) {
      const fer_vector x = fer_vector_load_up_to(to + i, columns - i);
      fer_vector_store_up_to(to + i, logarithm ? x + value : x * value, columns - i);
    }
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
  const int64_t at_once = fer_clamp(SUM_BLOCK / columns, 1, FEW_ROWS);
  for (int64_t row = 0; row < rows; row += at_once) {
    const int64_t start = row * columns;
    if (logarithm) {
      few_rows(to + start, from + start, fer_min(at_once, rows - row), columns, true);
    } else {
      few_rows(to + start, from + start, fer_min(at_once, rows - row), columns, false);
    }
  }
}

const fer_softmax_routines FER_SIMD(fer_softmax) = {each_row, each_column};
