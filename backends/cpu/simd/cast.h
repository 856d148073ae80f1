/* The commonest conversions to and from float32, with the results of fer_convert(). */
#ifndef FERRULE_BACKENDS_CPU_SIMD_CAST_H_
#define FERRULE_BACKENDS_CPU_SIMD_CAST_H_

#include "backends/cpu/isa.h"
#include "core/graph/dtype.h"

/* The two arrays may be one if their elements are of one size. Those of 16-bit floats need no
 * alignment. */
typedef void (*fer_conversion)(void* to, const void* from, int64_t count);

/* By the other dtype; NULL where there is no fast form. */
typedef struct fer_cast_routines {
  fer_conversion to_float[FER_DTYPE_END];
  fer_conversion from_float[FER_DTYPE_END];
} fer_cast_routines;

FER_SIMD_DECLARE(fer_cast_routines, fer_cast);

#endif
