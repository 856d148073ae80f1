#include "backends/cpu/simd/regroup.h"

#include "backends/cpu/simd/vector_permute.h"

enum { ROWS_AT_ONCE = 8 };

FER_INLINE void fill_rows(fer_picked_vector vector, const float* const* sources, float* output,
                          int64_t row, int rows) {
  fer_vector results[ROWS_AT_ONCE] = {0};
  for (const fer_pick* pick = vector.picks; pick < vector.picks + vector.pick_count; pick++) {
    const fer_int_vector lanes = (fer_int_vector)fer_vector_load(pick->lanes);
    const int64_t step = pick->step;
    const float* from = sources[pick->source] + (row * step) + pick->column;
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
      results[i] =
          fer_vector_pick(fer_vector_load_up_to(from + (i * step), step), lanes, results[i]);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++) {
    fer_vector_store_up_to(output + ((row + i) * vector.step) + vector.column, results[i],
                           vector.lanes);
  }
}

static void fill(const fer_picked_vector* vector, const float* const* sources, float* output,
                 int64_t first_row, int64_t end_row) {
  int64_t row = first_row;
  for (; row + ROWS_AT_ONCE <= end_row; row += ROWS_AT_ONCE) {
    fill_rows(*vector, sources, output, row, ROWS_AT_ONCE);
  }
  for (; row < end_row; row++) {
    fill_rows(*vector, sources, output, row, 1);
  }
}

const fer_regroup_routines FER_SIMD(fer_regroup) = {FER_LANES, fill};
