#include "backends/cpu/gemm.h"

#include "core/graph/convert.h"

static int64_t index_in(const fer_matrix* matrix, int64_t row, int64_t column) {
  return (row * matrix->row_step) + (column * matrix->column_step);
}

static void multiply_doubles(const fer_gemm* gemm, int64_t row, int64_t column) {
  double* result = (double*)gemm->c + (row * gemm->c_row_step) + column;
  double sum = gemm->accumulate ? *result : 0;
  for (int64_t k = 0; k < gemm->depth; k++) {
    sum += fer_load_double(FER_FLOAT64, gemm->a.data, index_in(&gemm->a, row, k)) *
           fer_load_double(FER_FLOAT64, gemm->b.data, index_in(&gemm->b, k, column));
  }
  *result = sum;
}

static void multiply_integers(fer_dtype dtype, const fer_gemm* gemm, int64_t row, int64_t column) {
  const int64_t at = (row * gemm->c_row_step) + column;
  uint64_t sum = gemm->accumulate ? (uint64_t)fer_load_integer(dtype, gemm->c, at) : 0;
  for (int64_t k = 0; k < gemm->depth; k++) {
    sum += (uint64_t)fer_load_integer(dtype, gemm->a.data, index_in(&gemm->a, row, k)) *
           (uint64_t)fer_load_integer(dtype, gemm->b.data, index_in(&gemm->b, k, column));
  }
  fer_store_integer(dtype, gemm->c, at, (int64_t)sum);
}

void fer_gemm_run(fer_dtype dtype, const fer_gemm* gemm) {
  if (dtype == FER_FLOAT32) {
    FER_SIMD_SELECT(fer_strided_gemm)->multiply(gemm);
    return;
  }
  for (int64_t row = 0; row < gemm->rows; row++) {
    for (int64_t column = 0; column < gemm->columns; column++) {
      if (dtype == FER_FLOAT64) {
        multiply_doubles(gemm, row, column);
      } else {
        multiply_integers(dtype, gemm, row, column);
      }
    }
  }
}
