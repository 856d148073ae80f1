#include "backends/cpu/gemm.h"

#include <string.h>

#include "backends/cpu/simd/panel.h"
#include "backends/cpu/transpose.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { PANEL_DEPTH = 96, GATHERED_ROWS = 24, FEW_ROWS = 12, LINE_FLOATS = 16 };

static int64_t index_in(const fer_matrix* matrix, int64_t row, int64_t column) {
  return (row * matrix->row_step) + (column * matrix->column_step);
}

/* A copy of a known size needs no call, so that many rows can be on their way at once. */
static void gather_lines(const fer_matrix* matrix, int64_t rows, int64_t columns, float* to,
                         int64_t step) {
  const void* from = matrix->data;
  const int64_t from_step = matrix->row_step;
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column += LINE_FLOATS) {
      memcpy(to + (row * step) + column, fer_float_at(from, (row * from_step) + column),
             LINE_FLOATS * sizeof(float));
    }
  }
}

void fer_gather_matrix(const fer_matrix* matrix, int64_t rows, int64_t columns, float* to,
                       int64_t step) {
  const void* corner = matrix->data;
  const int64_t size = sizeof(float);
  if (matrix->row_step == 1 && matrix->column_step != 1) {
    fer_cpu_transpose_tile((char*)to, step * size, corner, matrix->column_step * size, columns,
                           rows, size);
    return;
  }
  if (matrix->column_step == 1 && columns % LINE_FLOATS == 0) {
    gather_lines(matrix, rows, columns, to, step);
    return;
  }
  const int64_t run = matrix->column_step == 1 ? columns : 1;
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column += run) {
      memcpy(to + (row * step) + column, fer_float_at(corner, index_in(matrix, row, column)),
             (size_t)(run * size));
    }
  }
}

/* Sweeps the rows of `a`, from column `k` on, over the panel that `product` has. */
static void multiply_panel(const fer_gemm* gemm, fer_panel_product product, int64_t k) {
  float buffer[GATHERED_ROWS * PANEL_DEPTH];
  const bool gathers = gemm->a.column_step != 1;
  const int64_t height = gathers ? GATHERED_ROWS : gemm->rows;
  float* c = product.c;
  for (int64_t row = 0; row < gemm->rows; row += height) {
    product.rows = fer_min(gemm->rows - row, height);
    product.a = fer_float_at(gemm->a.data, index_in(&gemm->a, row, k));
    product.a_step = gemm->a.row_step;
    if (gathers) {
      fer_gather_matrix(&(fer_matrix){product.a, gemm->a.row_step, gemm->a.column_step},
                        product.rows, product.depth, buffer, PANEL_DEPTH);
      product.a = buffer;
      product.a_step = PANEL_DEPTH;
    }
    product.c = c + (row * product.c_step);
    product.start = gemm->accumulate || k > 0 ? product.c : NULL;
    FER_SIMD_SELECT(fer_panel)->multiply(&product);
  }
}

static void multiply_floats(const fer_gemm* gemm) {
  _Alignas(64) float buffer[PANEL_DEPTH * FER_MAX_PANEL_WIDTH];
  const fer_panel_routines* panel = FER_SIMD_SELECT(fer_panel);
  const int64_t width = panel->width;
  /* A product of no depth still takes one round, which stores its zeros. */
  for (int64_t k = 0; k == 0 || k < gemm->depth; k += PANEL_DEPTH) {
    for (int64_t column = 0; column < gemm->columns; column += width) {
      fer_panel_product product = {.columns = fer_min(gemm->columns - column, width),
                                   .depth = fer_min(gemm->depth - k, PANEL_DEPTH),
                                   .b = fer_float_at(gemm->b.data, index_in(&gemm->b, k, column)),
                                   .b_step = gemm->b.row_step,
                                   .alpha = 1,
                                   .start_step = gemm->c_row_step,
                                   .c = (float*)gemm->c + column,
                                   .c_step = gemm->c_row_step};
      const bool ragged = product.columns % panel->lanes != 0;
      if (ragged) {
        memset(buffer, 0, (size_t)(product.depth * width) * sizeof(float));
      }
      if (ragged || gemm->b.column_step != 1 || (gemm->rows > FEW_ROWS && product.b_step > width)) {
        fer_gather_matrix(&(fer_matrix){product.b, gemm->b.row_step, gemm->b.column_step},
                          product.depth, product.columns, buffer, width);
        product.b = buffer;
        product.b_step = width;
      }
      multiply_panel(gemm, product, k);
    }
  }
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
    multiply_floats(gemm);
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
