/* Checks the SIMD routines that work along rows or columns, for each instruction set, against plain
 * double arithmetic. */
#include <math.h>

#include "backends/cpu/simd/fold.h"
#include "backends/cpu/simd/normalize.h"
#include "backends/cpu/simd/softmax.h"
#include "core/base/status.h"
#include "tests/support/check.h"

enum { CAPACITY = 20000, GUARD = 12345 };

static fer_isa isa;
static int rows;
static int columns;
static float matrix[CAPACITY];
static float results[CAPACITY];

/* A row or a column of the matrix. */
typedef struct line {
  int start;
  int step;
  int count;
} line;

static line line_at(bool is_row, int index) {
  return is_row ? (line){index * columns, 1, columns} : (line){index, columns, rows};
}

static double plain_fold(fer_fold_kind kind, line along) {
  double total = kind == FER_FOLD_MAX || kind == FER_FOLD_MIN ? matrix[along.start] : 0;
  for (int i = 0; i < along.count; i++) {
    const double x = matrix[along.start + (i * along.step)];
    const double next[] = {total + x, total + fabs(x), total + (x * x), fmax(total, x),
                           fmin(total, x)};
    total = isnan(x) || isnan(total) ? NAN : next[kind];
  }
  return total;
}

static void check_folds(void) {
  const fer_fold_routines* routines = FER_SIMD_FOR(fer_fold, isa);
  for (fer_fold_kind kind = FER_FOLD_SUM; kind < FER_FOLD_PRODUCT; kind++) {
    for (int is_row = 0; is_row < 2; is_row++) {
      const int count = is_row ? rows : columns;
      results[count] = GUARD;
      (is_row ? routines->each_row : routines->each_column)[kind](results, matrix, rows, columns,
                                                                  columns);
      CHECK(results[count] == GUARD);
      for (int i = 0; i < count; i++) {
        const line along = line_at(is_row, i);
        CHECK_NEAR(results[i], plain_fold(kind, along), 2e-5 * along.count);
      }
    }
  }
}

static void check_folds_with_a_nan(void) {
  const int position = rows * columns / 3;
  const float kept = matrix[position];
  matrix[position] = NAN;
  check_folds();
  matrix[position] = kept;
}

static void check_softmax_line(line along, bool logarithm) {
  double sum = 0;
  for (int i = 0; i < along.count; i++) {
    sum += exp((double)matrix[along.start + (i * along.step)]);
  }
  for (int i = 0; i < along.count; i++) {
    const int at = along.start + (i * along.step);
    const double share = exp((double)matrix[at]) / sum;
    CHECK_NEAR(results[at], logarithm ? log(share) : share, 3e-6 * (logarithm ? 1 : share));
  }
}

static void check_softmax(void) {
  const fer_softmax_routines* routines = FER_SIMD_FOR(fer_softmax, isa);
  results[rows * columns] = GUARD;
  for (int logarithm = 0; logarithm < 2; logarithm++) {
    routines->each_row(results, matrix, rows, columns, logarithm);
    for (int row = 0; row < rows; row++) {
      check_softmax_line(line_at(true, row), logarithm);
    }
    routines->each_column(results, matrix, rows, columns, columns, logarithm);
    for (int column = 0; column < columns; column++) {
      check_softmax_line(line_at(false, column), logarithm);
    }
  }
  CHECK(results[rows * columns] == GUARD);
}

static void check_moments_of(line along, bool centred, double mean, double variance) {
  const double expected = centred ? plain_fold(FER_FOLD_SUM, along) / along.count : 0;
  CHECK_NEAR(mean, expected, 1e-5);
  CHECK_NEAR(variance, (plain_fold(FER_FOLD_SQUARES, along) / along.count) - (expected * expected),
             2e-5);
}

static void check_moments(void) {
  const fer_normalize_routines* routines = FER_SIMD_FOR(fer_normalize, isa);
  for (int centred = 0; centred < 2; centred++) {
    const fer_moments moments = routines->moments(matrix, columns, centred);
    check_moments_of(line_at(true, 0), centred, moments.mean, moments.variance);
  }
  float* squares = results + columns;
  routines->column_moments(results, squares, matrix, rows, columns, columns);
  for (int i = 0; i < columns; i++) {
    check_moments_of(line_at(false, i), true, results[i], squares[i] / (double)rows);
  }
}

static void check_maps(void) {
  const fer_normalize_routines* routines = FER_SIMD_FOR(fer_normalize, isa);
  const fer_column_maps maps = {matrix + 1, matrix + 2, matrix + 3};
  results[columns] = GUARD;
  routines->map(results, matrix, columns, 1, 2, 3);
  for (int i = 0; i < columns; i++) {
    CHECK_NEAR(results[i], ((matrix[i] - 1.0) * 2) + 3, 1e-5);
  }
  routines->map_scaled(results, matrix, columns, 1, 2, maps.factors, maps.offsets);
  for (int i = 0; i < columns; i++) {
    CHECK_NEAR(results[i], ((matrix[i] - 1.0) * 2 * maps.factors[i]) + maps.offsets[i], 1e-5);
  }
  CHECK(results[columns] == GUARD);
  routines->map_columns(results, matrix, rows, columns, &maps);
  for (int i = 0; i < rows * columns; i++) {
    const int column = i % columns;
    const double centred = (double)matrix[i] - maps.means[column];
    CHECK_NEAR(results[i], (centred * maps.factors[column]) + maps.offsets[column], 1e-5);
  }
}

static void at_awkward_sizes(void (*check)(void)) {
  static const int heights[] = {1, 3, 4, 9, 131};
  for (size_t i = 0; i < FER_COUNT_OF(heights); i++) {
    rows = heights[i];
    for (columns = 1; columns <= 83; columns++) {
      check();
    }
  }
  rows = 2;
  columns = 9001;
  check();
}

static void folds_match_plain_loops(void) { at_awkward_sizes(check_folds); }
static void folds_pass_a_nan_on(void) { at_awkward_sizes(check_folds_with_a_nan); }
static void softmax_matches_plain_loops(void) { at_awkward_sizes(check_softmax); }
static void moments_match_plain_loops(void) { at_awkward_sizes(check_moments); }
static void maps_match_plain_loops(void) { at_awkward_sizes(check_maps); }

int main(void) {
  for (int i = 0; i < CAPACITY; i++) {
    matrix[i] = (float)((3 * sin(i * 12.9898)) - 1);
  }
  for (isa = FER_CPU_PORTABLE; isa <= fer_cpu_isa(); isa++) {
    RUN(folds_match_plain_loops);
    RUN(folds_pass_a_nan_on);
    RUN(softmax_matches_plain_loops);
    RUN(moments_match_plain_loops);
    RUN(maps_match_plain_loops);
  }
  return 0;
}
