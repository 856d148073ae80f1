/* The bit patterns of floating-point types narrower than float32. */
#ifndef FERRULE_CORE_GRAPH_NARROW_FLOAT_H_
#define FERRULE_CORE_GRAPH_NARROW_FLOAT_H_

#include "core/graph/dtype.h"

/* The first is the default of Cast's `round_mode`. */
typedef enum fer_rounding { FER_ROUND_UP, FER_ROUND_DOWN, FER_ROUND_NEAREST } fer_rounding;

/* `dtype` is one of FER_HALVES or FER_TINY_FLOATS. */
float fer_narrow_float_decode(fer_dtype dtype, uint32_t code);

/* Rounds to nearest, ties to even. A value out of range becomes the largest finite one if
 * `saturate`, or if the type has neither infinity nor NaN. A type with no NaN gives a zero for it.
 * Not for FER_FLOAT8_E8M0. */
uint32_t fer_narrow_float_encode(fer_dtype dtype, double value, bool saturate);

/* The sign is ignored. */
uint32_t fer_e8m0_encode(double value, bool saturate, fer_rounding rounding);

#endif
