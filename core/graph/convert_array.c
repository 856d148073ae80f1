/* Converts arrays in chunks, by way of int64 or float64. */
#include <string.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { CHUNK = 256 }; /* fills whole bytes of every packed type */

#define CONVERT_EACH(from_type, to_type)                                  \
  for (int64_t i = 0; i < count; i++) {                                   \
    from_type value;                                                      \
    memcpy(&value, (const char*)from + (i * sizeof value), sizeof value); \
    const to_type result = (to_type)value;                                \
    memcpy((char*)to + (i * sizeof result), &result, sizeof result);      \
  }

static void normalize_booleans(int64_t* to, const uint8_t* from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    to[i] = from[i] != 0;
  }
}

static void widen_wholes(int64_t* to, fer_dtype dtype, const void* from, int64_t count) {
  switch (dtype) {
    case FER_BOOL:
      normalize_booleans(to, from, count);
      break;
    case FER_UINT8:
      CONVERT_EACH(uint8_t, int64_t)
      break;
    case FER_INT8:
      CONVERT_EACH(int8_t, int64_t) /* NOLINT(bugprone-signed-char-misuse) */
      break;
    case FER_INT32:
      CONVERT_EACH(int32_t, int64_t)
      break;
    case FER_INT64:
    case FER_UINT64:
      memcpy(to, from, (size_t)count * sizeof *to);
      break;
    default:
      for (int64_t i = 0; i < count; i++) {
        to[i] = fer_load_integer(dtype, from, i);
      }
  }
}

static void store_wholes(fer_dtype dtype, void* to, const int64_t* from, int64_t count) {
  switch (dtype) {
    case FER_BOOL:
      CONVERT_EACH(int64_t, bool)
      break;
    case FER_UINT8:
    case FER_INT8:
      CONVERT_EACH(int64_t, uint8_t)
      break;
    case FER_UINT32:
    case FER_INT32:
      CONVERT_EACH(int64_t, uint32_t)
      break;
    case FER_INT64:
    case FER_UINT64:
      memcpy(to, from, (size_t)count * sizeof *from);
      break;
    case FER_FLOAT32:
      CONVERT_EACH(int64_t, float)
      break;
    case FER_FLOAT64:
      CONVERT_EACH(int64_t, double)
      break;
    default:
      for (int64_t i = 0; i < count; i++) {
        fer_store_integer(dtype, to, i, from[i]);
      }
  }
}

static void widen_reals(double* to, fer_dtype dtype, const void* from, int64_t count) {
  if (dtype == FER_FLOAT32) {
    CONVERT_EACH(float, double)
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    to[i] = fer_load_double(dtype, from, i);
  }
}

static void store_reals(fer_dtype dtype, void* to, const double* from, int64_t count) {
  if (dtype == FER_FLOAT64) {
    memcpy(to, from, (size_t)count * sizeof *from);
  } else if (dtype == FER_FLOAT32) {
    CONVERT_EACH(double, float)
  } else if (dtype == FER_BOOL) {
    CONVERT_EACH(double, bool)
  } else if (fer_dtype_in(dtype, FER_INTEGERS & ~FER_ONLY(FER_UINT64))) {
    int64_t wholes[CHUNK];
    for (int64_t i = 0; i < count; i++) {
      wholes[i] = fer_truncate(from[i]);
    }
    store_wholes(dtype, to, wholes, count);
  } else {
    for (int64_t i = 0; i < count; i++) {
      fer_store_double(dtype, to, i, from[i]);
    }
  }
}

static void convert_chunk(fer_dtype to_dtype, void* to, fer_dtype from_dtype, const void* from,
                          int64_t count) {
  if (fer_dtype_in(to_dtype, FER_PACKED_DTYPES)) {
    memset(to, 0, fer_dtype_bytes(to_dtype, count));
  }
  const bool fits_int64 = from_dtype != FER_UINT64 || fer_dtype_in(to_dtype, FER_WHOLE_DTYPES);
  if (fer_dtype_in(from_dtype, FER_WHOLE_DTYPES) && fits_int64) {
    int64_t wholes[CHUNK];
    widen_wholes(wholes, from_dtype, from, count);
    store_wholes(to_dtype, to, wholes, count);
    return;
  }
  double reals[CHUNK];
  if (from_dtype == FER_FLOAT64) {
    memcpy(reals, from, (size_t)count * sizeof *reals);
  } else {
    widen_reals(reals, from_dtype, from, count);
  }
  store_reals(to_dtype, to, reals, count);
}

void fer_convert(fer_dtype to_dtype, void* to, fer_dtype from_dtype, const void* from,
                 int64_t count) {
  if (to_dtype == from_dtype && count > 0) {
    memmove(to, from, fer_dtype_bytes(to_dtype, count));
    return;
  }
  for (int64_t done = 0; done < count; done += CHUNK) {
    convert_chunk(to_dtype, (char*)to + fer_dtype_bytes(to_dtype, done), from_dtype,
                  (const char*)from + fer_dtype_bytes(from_dtype, done),
                  fer_min(CHUNK, count - done));
  }
}
