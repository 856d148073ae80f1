/* Moving elements of any type. Nothing here needs aligned memory. */
#ifndef FERRULE_BACKENDS_CPU_COPY_H_
#define FERRULE_BACKENDS_CPU_COPY_H_

#include "core/base/threads.h"
#include "core/ops/strided.h"

/* The elements that are read and those that are written must not overlap. */
void fer_cpu_copy(fer_threads* threads, const fer_copy* copy, size_t element_size, void* to,
                  const void* from);

/* Does nothing if the two addresses are the same. */
void fer_cpu_copy_bytes(fer_threads* threads, void* to, const void* from, size_t size);

/* Writes `count` times the element at `value`, or zeros if that is NULL. */
void fer_cpu_fill(fer_threads* threads, void* to, int64_t count, size_t element_size,
                  const void* value);

/* Copies `count` units of `size` bytes to consecutive places: unit i from `from` + `offsets[i]`. */
void fer_cpu_gather_units(void* to, const void* from, const int64_t* offsets, int64_t count,
                          size_t size);

/* Zero, false or the empty string, in the widest element type. */
extern const char fer_cpu_zero_element[16];

#endif
