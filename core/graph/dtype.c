#include "core/graph/dtype.h"

#include <string.h>

#include "core/base/text.h"

static const struct {
  const char* name;
  int bits;
} dtypes[FER_DTYPE_END] = {
    [FER_FLOAT32] = {"float32", 32},
    [FER_UINT8] = {"uint8", 8},
    [FER_INT8] = {"int8", 8},
    [FER_UINT16] = {"uint16", 16},
    [FER_INT16] = {"int16", 16},
    [FER_INT32] = {"int32", 32},
    [FER_INT64] = {"int64", 64},
    [FER_STRING] = {"string", 8 * sizeof(fer_string)},
    [FER_BOOL] = {"bool", 8},
    [FER_FLOAT16] = {"float16", 16},
    [FER_FLOAT64] = {"float64", 64},
    [FER_UINT32] = {"uint32", 32},
    [FER_UINT64] = {"uint64", 64},
    [FER_COMPLEX64] = {"complex64", 64},
    [FER_COMPLEX128] = {"complex128", 128},
    [FER_BFLOAT16] = {"bfloat16", 16},
    [FER_FLOAT8_E4M3FN] = {"float8_e4m3fn", 8},
    [FER_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 8},
    [FER_FLOAT8_E5M2] = {"float8_e5m2", 8},
    [FER_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 8},
    [FER_UINT4] = {"uint4", 4},
    [FER_INT4] = {"int4", 4},
    [FER_FLOAT4_E2M1] = {"float4_e2m1fn", 4},
    [FER_FLOAT8_E8M0] = {"float8_e8m0fnu", 8},
    [FER_UINT2] = {"uint2", 2},
    [FER_INT2] = {"int2", 2},
    [FER_FLOAT6_E2M3] = {"float6_e2m3fn", 6},
    [FER_FLOAT6_E3M2] = {"float6_e3m2fn", 6},
};

const char* fer_dtype_name(fer_dtype dtype) {
  return fer_dtype_is_valid(dtype) ? dtypes[dtype].name : "unknown";
}

fer_dtype fer_dtype_named(const char* name, size_t size) {
  for (fer_dtype dtype = FER_FLOAT32; dtype < FER_DTYPE_END; dtype++) {
    if (strlen(dtypes[dtype].name) == size && memcmp(dtypes[dtype].name, name, size) == 0) {
      return dtype;
    }
  }
  return FER_NO_DTYPE;
}

int fer_dtype_bits(fer_dtype dtype) { return fer_dtype_is_valid(dtype) ? dtypes[dtype].bits : 0; }

size_t fer_dtype_bytes(fer_dtype dtype, int64_t count) {
  const uint64_t bytes = (((uint64_t)count * (uint64_t)fer_dtype_bits(dtype)) + 7) / 8;
  /* Where size_t is narrow, a size that no allocation can have. */
  return bytes < SIZE_MAX / 2 ? (size_t)bytes : (SIZE_MAX / 2) + 1;
}

int fer_dtype_significant_bits(fer_dtype dtype) {
  switch (dtype) {
    case FER_BOOL:
      return 1;
    case FER_BFLOAT16:
      return 8;
    case FER_FLOAT16:
      return 11;
    case FER_FLOAT32:
      return 24;
    case FER_FLOAT64:
      return 53;
    default:
      return fer_dtype_bits(dtype) - fer_dtype_in(dtype, FER_SIGNED_INTEGERS);
  }
}
