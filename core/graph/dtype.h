/* Element types, numbered as in ONNX. */
#ifndef FERRULE_CORE_GRAPH_DTYPE_H_
#define FERRULE_CORE_GRAPH_DTYPE_H_

#include <stdbool.h>

#include "core/base/status.h"

typedef int32_t fer_dtype;

enum {
  FER_NO_DTYPE = 0,
  FER_FLOAT32 = 1,
  FER_UINT8 = 2,
  FER_INT8 = 3,
  FER_UINT16 = 4,
  FER_INT16 = 5,
  FER_INT32 = 6,
  FER_INT64 = 7,
  FER_STRING = 8, /* an element is a fer_string; its bytes outlive the run, so it moves by copy */
  FER_BOOL = 9,   /* one byte; any value but 0 is true */
  FER_FLOAT16 = 10,
  FER_FLOAT64 = 11,
  FER_UINT32 = 12,
  FER_UINT64 = 13,
  FER_COMPLEX64 = 14,
  FER_COMPLEX128 = 15,
  FER_BFLOAT16 = 16,
  FER_FLOAT8_E4M3FN = 17,
  FER_FLOAT8_E4M3FNUZ = 18,
  FER_FLOAT8_E5M2 = 19,
  FER_FLOAT8_E5M2FNUZ = 20,
  FER_UINT4 = 21, /* types below 8 bits are packed, low bits first */
  FER_INT4 = 22,
  FER_FLOAT4_E2M1 = 23,
  FER_FLOAT8_E8M0 = 24,
  FER_UINT2 = 25,
  FER_INT2 = 26,
  FER_FLOAT6_E2M3 = 27,
  FER_FLOAT6_E3M2 = 28,
  FER_DTYPE_END,
};

typedef uint64_t fer_dtype_set;

#define FER_ONLY(dtype) ((fer_dtype_set)1 << (dtype))
#define FER_WIDE_FLOATS (FER_ONLY(FER_FLOAT32) | FER_ONLY(FER_FLOAT64))
#define FER_HALVES (FER_ONLY(FER_FLOAT16) | FER_ONLY(FER_BFLOAT16))
#define FER_FLOATS (FER_WIDE_FLOATS | FER_HALVES)
#define FER_TINY_FLOATS                                                                      \
  (FER_ONLY(FER_FLOAT8_E4M3FN) | FER_ONLY(FER_FLOAT8_E4M3FNUZ) | FER_ONLY(FER_FLOAT8_E5M2) | \
   FER_ONLY(FER_FLOAT8_E5M2FNUZ) | FER_ONLY(FER_FLOAT8_E8M0) | FER_ONLY(FER_FLOAT4_E2M1) |   \
   FER_ONLY(FER_FLOAT6_E2M3) | FER_ONLY(FER_FLOAT6_E3M2))
#define FER_SIGNED_INTEGERS \
  (FER_ONLY(FER_INT8) | FER_ONLY(FER_INT16) | FER_ONLY(FER_INT32) | FER_ONLY(FER_INT64))
#define FER_UNSIGNED_INTEGERS \
  (FER_ONLY(FER_UINT8) | FER_ONLY(FER_UINT16) | FER_ONLY(FER_UINT32) | FER_ONLY(FER_UINT64))
#define FER_INTEGERS (FER_SIGNED_INTEGERS | FER_UNSIGNED_INTEGERS)
#define FER_TINY_INTEGERS \
  (FER_ONLY(FER_UINT4) | FER_ONLY(FER_INT4) | FER_ONLY(FER_UINT2) | FER_ONLY(FER_INT2))
#define FER_NUMBERS (FER_FLOATS | FER_INTEGERS)
#define FER_PACKED_DTYPES                                                      \
  (FER_TINY_INTEGERS | FER_ONLY(FER_FLOAT4_E2M1) | FER_ONLY(FER_FLOAT6_E2M3) | \
   FER_ONLY(FER_FLOAT6_E3M2))
#define FER_ALL_DTYPES (FER_ONLY(FER_DTYPE_END) - 2)
/* Those whose elements fill whole bytes, strings included. */
#define FER_UNPACKED_DTYPES (FER_ALL_DTYPES & ~FER_PACKED_DTYPES)

static inline bool fer_dtype_is_valid(int64_t dtype) {
  return dtype > FER_NO_DTYPE && dtype < FER_DTYPE_END;
}

static inline bool fer_dtype_in(fer_dtype dtype, fer_dtype_set set) {
  return fer_dtype_is_valid(dtype) && (set & FER_ONLY(dtype)) != 0;
}

/* As NumPy and ml_dtypes spell it; "unknown" for an invalid code. */
const char* fer_dtype_name(fer_dtype dtype);

/* FER_NO_DTYPE if the `size` bytes at `name` name none. */
fer_dtype fer_dtype_named(const char* name, size_t size);

int fer_dtype_bits(fer_dtype dtype);

/* The binary digits that a bool or one of FER_NUMBERS holds exactly. */
int fer_dtype_significant_bits(fer_dtype dtype);

/* Bytes in one element; 0 for a packed type. */
static inline size_t fer_dtype_size(fer_dtype dtype) { return (size_t)fer_dtype_bits(dtype) / 8; }

/* Bytes in `count` elements, where `count` came from fer_shape_checked_count(). */
size_t fer_dtype_bytes(fer_dtype dtype, int64_t count);

#endif
