/* Conversion between numeric element types (all but strings and complex numbers), as ONNX's Cast
 * defines it. The pointers need no alignment, and indices count elements, in packed types too. */
#ifndef FERRULE_CORE_GRAPH_CONVERT_H_
#define FERRULE_CORE_GRAPH_CONVERT_H_

#include "core/graph/dtype.h"

#define FER_WHOLE_DTYPES (FER_INTEGERS | FER_TINY_INTEGERS | FER_ONLY(FER_BOOL))

/* Rounds towards zero, and saturates; a NaN gives 0. This is how a float becomes an integer. A
 * narrower integer type then keeps the low bits, as it does of any integer. But the packed ones
 * give 0 for a float out of their range, as in the ONNX test suite. */
static inline int64_t fer_truncate(double value) {
  if (value > -0x1p63 && value < 0x1p63) {
    return (int64_t)value;
  }
  if (value > 0) {
    return INT64_MAX;
  }
  return value < 0 ? INT64_MIN : 0;
}

/* An element of `width` bits (at most 64), as it is stored. */
uint64_t fer_load_bits(int width, const void* data, int64_t index);
void fer_store_bits(int width, void* data, int64_t index, uint64_t bits);

double fer_load_double(fer_dtype dtype, const void* data, int64_t index);
int64_t fer_load_integer(fer_dtype dtype, const void* data, int64_t index);

/* Threads must not store to the same byte of a packed type at once. 8-bit floats saturate. */
void fer_store_double(fer_dtype dtype, void* data, int64_t index, double value);
void fer_store_integer(fer_dtype dtype, void* data, int64_t index, int64_t value);

/* Converts `count` elements. Integers never pass through a floating-point type on the way to
 * another integer type. 8-bit floats saturate. */
void fer_convert(fer_dtype to_dtype, void* to, fer_dtype from_dtype, const void* from,
                 int64_t count);

#endif
