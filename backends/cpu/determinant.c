/* Det, by Gaussian elimination with partial pivoting, in double precision. */
#include <math.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"

static void swap_rows(double* a, double* b, int64_t size) {
  for (int64_t i = 0; i < size; i++) {
    const double kept = a[i];
    a[i] = b[i];
    b[i] = kept;
  }
}

/* Overwrites `matrix`. */
static double determinant_of(double* matrix, int64_t size) {
  const double* end = matrix + (size * size);
  double product = 1;
  for (int64_t column = 0; column < size; column++) {
    double* top = matrix + (column * size);
    double* pivot = top;
    for (double* row = top + size; row < end; row += size) {
      if (fabs(row[column]) > fabs(pivot[column]) || isnan(row[column])) {
        pivot = row;
      }
    }
    if (pivot != top) {
      swap_rows(top, pivot, size);
      product = -product;
    }
    product *= top[column];
    for (double* row = top + size; row < end && top[column] != 0; row += size) {
      const double factor = row[column] / top[column];
      for (int64_t i = column + 1; i < size; i++) {
        row[i] -= factor * top[i];
      }
    }
  }
  return product;
}

static int64_t matrix_size(const fer_call* call) {
  return call->inputs[0].shape.dims[call->inputs[0].shape.rank - 1];
}

static void determinant_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const int64_t size = matrix_size(call);
  double* matrix = fer_scratch_of_worker(call, *(const fer_worker_scratch*)call->prepared, worker);
  for (int64_t index = begin; index < end; index++) {
    for (int64_t i = 0; i < size * size; i++) {
      matrix[i] = fer_element(&call->inputs[0], (index * size * size) + i);
    }
    fer_set_element(&call->outputs[0], index, determinant_of(matrix, size));
  }
}

static fer_status determinant_reshape(fer_call* call) {
  const int64_t size = matrix_size(call);
  return fer_reserve_for_workers(call, size * size, sizeof(double), call->prepared);
}

static fer_status determinant_run(fer_call* call) {
  const int64_t size = matrix_size(call);
  fer_threads_split(call->threads, call->outputs[0].count, size * size * size, determinant_task,
                    call);
  return FER_OK;
}

const fer_kernel fer_cpu_determinant_kernels[] = {
    {.op = "Det",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(fer_worker_scratch),
     .reshape = determinant_reshape,
     .run = determinant_run},
    {0},
};
