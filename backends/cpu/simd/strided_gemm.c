/* The float32 product of gemm.h. It packs a small panel of `b` on the stack, and streams the rows
 * of `a` past it. */
#include "backends/cpu/gemm.h"
#include "backends/cpu/simd/vector.h"
#include "core/base/checked.h"

enum { BLOCK_ROWS = 6, PANEL_WIDTH = 2 * FER_LANES, PANEL_DEPTH = 128 };

typedef float loose_float __attribute__((aligned(1), may_alias));

/* Up to PANEL_DEPTH rows of `b`, each readable for PANEL_WIDTH floats. */
typedef struct panel {
  const loose_float* data;
  int64_t row_step;
  int64_t first_row;
  int64_t first_column;
  int64_t depth;
  int64_t width;
} panel;

static void load_panel(const fer_gemm* gemm, float* buffer, panel* panel) {
  const fer_matrix* b = &gemm->b;
  const loose_float* source = (const loose_float*)b->data + (panel->first_row * b->row_step) +
                              (panel->first_column * b->column_step);
  const bool whole_rows = b->column_step == 1 && panel->width == PANEL_WIDTH;
  if (whole_rows && gemm->rows <= 2 * BLOCK_ROWS) {
    panel->data = source;
    panel->row_step = b->row_step;
    return;
  }
  for (int64_t k = 0; k < panel->depth; k++) {
    float* to = buffer + (k * PANEL_WIDTH);
    const loose_float* from = source + (k * b->row_step);
    if (whole_rows) {
      memcpy(to, (const void*)from, PANEL_WIDTH * sizeof(float));
      continue;
    }
    memset(to, 0, PANEL_WIDTH * sizeof(float));
    for (int64_t column = 0; column < panel->width; column++) {
      to[column] = from[column * b->column_step];
    }
  }
  panel->data = buffer;
  panel->row_step = PANEL_WIDTH;
}

FER_INLINE void store_sum(float* to, fer_vector sum, int64_t count, bool accumulate) {
  if (count > 0) {
    fer_vector_store_up_to(to, accumulate ? sum + fer_vector_load_up_to(to, count) : sum, count);
  }
}

FER_INLINE void multiply_block(const fer_gemm* gemm, const panel* panel, int64_t first_row,
                               const int rows) {
  const int64_t row_step = gemm->a.row_step;
  const int64_t column_step = gemm->a.column_step;
  const loose_float* a =
      (const loose_float*)gemm->a.data + (first_row * row_step) + (panel->first_row * column_step);
  fer_vector low[BLOCK_ROWS] = {0};
  fer_vector high[BLOCK_ROWS] = {0};
  for (int64_t k = 0; k < panel->depth; k++) {
    const loose_float* b = panel->data + (k * panel->row_step);
    const fer_vector b_low = fer_vector_load(b);
    const fer_vector b_high = fer_vector_load(b + FER_LANES);
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
      const fer_vector factor = fer_vector_splat(a[(row * row_step) + (k * column_step)]);
      low[row] = fer_vector_fma(factor, b_low, low[row]);
      high[row] = fer_vector_fma(factor, b_high, high[row]);
    }
  }
  const bool accumulate = gemm->accumulate || panel->first_row > 0;
#pragma GCC unroll 6
  for (int row = 0; row < rows; row++) {
    float* c = (float*)gemm->c + ((first_row + row) * gemm->c_row_step) + panel->first_column;
    store_sum(c, low[row], panel->width, accumulate);
    store_sum(c + FER_LANES, high[row], panel->width - FER_LANES, accumulate);
  }
}

static void multiply_panel(const fer_gemm* gemm, const panel* panel) {
  int64_t row = 0;
  for (; row + BLOCK_ROWS <= gemm->rows; row += BLOCK_ROWS) {
    multiply_block(gemm, panel, row, BLOCK_ROWS);
  }
  for (; row + 2 <= gemm->rows; row += 2) {
    multiply_block(gemm, panel, row, 2);
  }
  if (row < gemm->rows) {
    multiply_block(gemm, panel, row, 1);
  }
}

static void multiply(const fer_gemm* gemm) {
  _Alignas(64) float buffer[PANEL_DEPTH * PANEL_WIDTH];
  /* A product of no depth still takes one round, which stores its zeros. */
  for (int64_t k = 0; k == 0 || k < gemm->depth; k += PANEL_DEPTH) {
    for (int64_t column = 0; column < gemm->columns; column += PANEL_WIDTH) {
      panel panel = {.first_row = k,
                     .first_column = column,
                     .depth = fer_min(gemm->depth - k, PANEL_DEPTH),
                     .width = fer_min(gemm->columns - column, PANEL_WIDTH)};
      load_panel(gemm, buffer, &panel);
      multiply_panel(gemm, &panel);
    }
  }
}

const fer_gemm_routines FER_SIMD(fer_strided_gemm) = {multiply};
