/* The strided product and pooling against their definitions. */
#include <math.h>
#include <string.h>

#include "backends/cpu/gemm.h"
#include "backends/cpu/simd/pooling.h"
#include "tests/support/check.h"

enum { MAX_SIZE = 140, GUARD = 12345 };

static float values[MAX_SIZE * MAX_SIZE];
static _Alignas(4) char misaligned[sizeof values + 1];
static float results[MAX_SIZE * MAX_SIZE];

static void fill(void) {
  for (size_t i = 0; i < FER_COUNT_OF(values); i++) {
    values[i] = (float)((int)(i * 7919 % 17) - 8);
    results[i] = GUARD;
  }
  memcpy(misaligned + 1, values, sizeof values);
}

static float element(const fer_matrix* matrix, int64_t row, int64_t column) {
  return values[(row * matrix->row_step) + (column * matrix->column_step)];
}

static int64_t count_wrong(const fer_gemm* gemm) {
  int64_t wrong = 0;
  for (int64_t row = 0; row <= gemm->rows; row++) {
    for (int64_t column = 0; column < MAX_SIZE; column++) {
      const bool inside = row < gemm->rows && column < gemm->columns;
      float expected = inside && !gemm->accumulate ? 0 : GUARD;
      for (int64_t k = 0; inside && k < gemm->depth; k++) {
        expected += element(&gemm->a, row, k) * element(&gemm->b, k, column);
      }
      wrong += results[(row * MAX_SIZE) + column] != expected;
    }
  }
  return wrong;
}

static void products_are_exact_on_awkward_sizes(void) {
  static const int64_t sizes[][3] = {{1, 1, 1},      {9, 33, 130}, {15, 71, 5},
                                     {31, 130, 100}, {6, 32, 0},   {3, 17, 129}};
  for (size_t i = 0; i < 4 * FER_COUNT_OF(sizes); i++) {
    const fer_matrix plain = {misaligned + 1, MAX_SIZE, 1};
    const fer_matrix transposed = {misaligned + 1, 1, MAX_SIZE};
    const fer_gemm gemm = {.rows = sizes[i / 4][0],
                           .columns = sizes[i / 4][1],
                           .depth = sizes[i / 4][2],
                           .a = i % 2 ? plain : transposed,
                           .b = i % 4 < 2 ? plain : transposed,
                           .c = results,
                           .c_row_step = MAX_SIZE,
                           .accumulate = i % 3 == 0};
    fill();
    fer_gemm_run(FER_FLOAT32, &gemm);
    CHECK_EQUAL(count_wrong(&gemm), 0);
  }
}

static void boxes_pool_every_channel_and_no_more(void) {
  for (fer_isa isa = FER_CPU_PORTABLE; isa <= fer_cpu_isa(); isa++) {
    for (int64_t channels = 1; channels < MAX_SIZE; channels += 23) {
      const fer_pooling_box box = {values, {2, 1, 3}, {1000, 0, 150}, channels};
      fill();
      FER_SIMD_FOR(fer_box_pooling, isa)->largest(&box, results);
      FER_SIMD_FOR(fer_box_pooling, isa)->scaled_sum(&box, 0.5f, results + MAX_SIZE);
      for (int64_t channel = 0; channel < channels; channel++) {
        float largest = -INFINITY;
        float sum = 0;
        for (int tap = 0; tap < 6; tap++) {
          const float value = values[(tap / 3 * 1000) + (tap % 3 * 150) + channel];
          largest = fmaxf(largest, value);
          sum += value;
        }
        CHECK(results[channel] == largest && results[MAX_SIZE + channel] == sum / 2);
      }
      CHECK(results[channels] == GUARD && results[MAX_SIZE + channels] == GUARD);
    }
  }
}

int main(void) {
  RUN(products_are_exact_on_awkward_sizes);
  RUN(boxes_pool_every_channel_and_no_more);
  return 0;
}
