/* Transposing a matrix that fits the cache. */
#ifndef FERRULE_BACKENDS_CPU_TRANSPOSE_H_
#define FERRULE_BACKENDS_CPU_TRANSPOSE_H_

#include <stdint.h>

/* Writes each of the source's `columns` columns as a row of `rows` elements. Strides count bytes
 * from row to row, and `element_size` is 1, 2, 4 or 8. */
void fer_cpu_transpose_tile(char* to, int64_t to_stride, const char* from, int64_t from_stride,
                            int64_t rows, int64_t columns, int64_t element_size);

#endif
