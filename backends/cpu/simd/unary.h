/* Functions of each float32 of an array. `to` may be `from`. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_UNARY_H_
#define FERRULE_BACKENDS_CPU_SIMD_UNARY_H_

#include "backends/cpu/isa.h"
#include "core/ops/math/unary.h"

typedef void (*fer_float_map)(float* to, const float* from, int64_t count);

typedef struct fer_unary_routines {
  fer_float_map of_kind[FER_UNARY_COUNT]; /* NULL for the kinds that have no fast form */
  void (*invert)(uint8_t* to, const uint8_t* from, int64_t count); /* Not, of booleans */
} fer_unary_routines;

FER_SIMD_DECLARE(fer_unary_routines, fer_unary);

#endif
