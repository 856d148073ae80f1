/* A matrix product on one thread, with no set-up and no scratch: the core of the plain kernels. */
#ifndef FERRULE_BACKENDS_CPU_GEMM_H_
#define FERRULE_BACKENDS_CPU_GEMM_H_

#include "core/graph/dtype.h"

/* Element (i, j) is at index i * row_step + j * column_step. `data` needs no alignment. */
typedef struct fer_matrix {
  const void* data;
  int64_t row_step;
  int64_t column_step;
} fer_matrix;

/* c = a b, or c += a b. `c` is aligned, and the elements of each of its rows are adjacent. */
typedef struct fer_gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  fer_matrix a; /* rows by depth */
  fer_matrix b; /* depth by columns */
  void* c;
  int64_t c_row_step;
  bool accumulate;
} fer_gemm;

/* For float32, which is vectorised, float64 and integers, which wrap around. */
void fer_gemm_run(fer_dtype dtype, const fer_gemm* gemm);

/* Copies the corner of a float32 matrix to rows that are `step` apart. */
void fer_gather_matrix(const fer_matrix* matrix, int64_t rows, int64_t columns, float* to,
                       int64_t step);

/* The address of an element of an unpacked type. */
static inline void* fer_element_at(fer_dtype dtype, const void* data, int64_t index) {
  return (char*)data + (index * (int64_t)fer_dtype_size(dtype));
}

#endif
