#include "core/graph/convert.h"

#include <math.h>
#include <string.h>

#include "core/graph/narrow_float.h"

#define SIGNED_TYPES (FER_SIGNED_INTEGERS | FER_ONLY(FER_INT4) | FER_ONLY(FER_INT2))
#define NARROW_FLOATS (FER_HALVES | FER_TINY_FLOATS)

static uint64_t load_packed(int width, const uint8_t* bytes, int64_t index) {
  const uint8_t* first = bytes + (index * width / 8);
  const int shift = (int)(index * width % 8);
  const unsigned window = shift + width > 8 ? first[0] | ((unsigned)first[1] << 8) : first[0];
  return (window >> shift) & ((1U << width) - 1);
}

static void store_packed(int width, uint8_t* bytes, int64_t index, uint64_t bits) {
  uint8_t* first = bytes + (index * width / 8);
  const int shift = (int)(index * width % 8);
  const unsigned mask = ((1U << width) - 1) << shift;
  const unsigned window = ((unsigned)bits << shift) & mask;
  first[0] = (uint8_t)((first[0] & ~mask) | window);
  if (shift + width > 8) {
    first[1] = (uint8_t)((first[1] & ~(mask >> 8)) | (window >> 8));
  }
}

/* This and the next take the machine to be little-endian, as tensors in files are. */
uint64_t fer_load_bits(int width, const void* data, int64_t index) {
  const uint8_t* bytes = data;
  uint64_t bits = 0;
  switch (width) {
    case 8:
      return bytes[index];
    case 16:
      memcpy(&bits, bytes + (2 * index), 2);
      return bits;
    case 32:
      memcpy(&bits, bytes + (4 * index), 4);
      return bits;
    case 64:
      memcpy(&bits, bytes + (8 * index), 8);
      return bits;
    default:
      return width < 8 ? load_packed(width, bytes, index) : 0;
  }
}

void fer_store_bits(int width, void* data, int64_t index, uint64_t bits) {
  uint8_t* bytes = data;
  switch (width) {
    case 8:
      bytes[index] = (uint8_t)bits;
      break;
    case 16:
      memcpy(bytes + (2 * index), &bits, 2);
      break;
    case 32:
      memcpy(bytes + (4 * index), &bits, 4);
      break;
    case 64:
      memcpy(bytes + (8 * index), &bits, 8);
      break;
    default:
      if (width < 8) {
        store_packed(width, bytes, index, bits);
      }
  }
}

static int64_t load_whole(fer_dtype dtype, const void* data, int64_t index) {
  const int width = fer_dtype_bits(dtype);
  const uint64_t bits = fer_load_bits(width, data, index);
  if (dtype == FER_BOOL) {
    return bits != 0;
  }
  const uint64_t sign = fer_dtype_in(dtype, SIGNED_TYPES) ? (uint64_t)1 << (width - 1) : 0;
  return (int64_t)((bits ^ sign) - sign);
}

double fer_load_double(fer_dtype dtype, const void* data, int64_t index) {
  if (dtype == FER_FLOAT32) {
    float value = 0;
    memcpy(&value, (const char*)data + (index * sizeof value), sizeof value);
    return value;
  }
  if (dtype == FER_FLOAT64) {
    double value = 0;
    memcpy(&value, (const char*)data + (index * sizeof value), sizeof value);
    return value;
  }
  if (fer_dtype_in(dtype, NARROW_FLOATS)) {
    const uint64_t code = fer_load_bits(fer_dtype_bits(dtype), data, index);
    return fer_narrow_float_decode(dtype, (uint32_t)code);
  }
  if (dtype == FER_UINT64) {
    return (double)fer_load_bits(64, data, index);
  }
  return fer_dtype_in(dtype, FER_WHOLE_DTYPES) ? (double)load_whole(dtype, data, index) : 0;
}

int64_t fer_load_integer(fer_dtype dtype, const void* data, int64_t index) {
  if (dtype == FER_INT64) {
    return (int64_t)fer_load_bits(64, data, index);
  }
  if (fer_dtype_in(dtype, FER_WHOLE_DTYPES)) {
    return load_whole(dtype, data, index);
  }
  return fer_truncate(fer_load_double(dtype, data, index));
}

static uint64_t whole_bits(fer_dtype dtype, double value) {
  if (dtype == FER_BOOL) {
    return value != 0;
  }
  if (fer_dtype_in(dtype, FER_TINY_INTEGERS)) {
    const int span = 1 << fer_dtype_bits(dtype);
    const int lowest = fer_dtype_in(dtype, SIGNED_TYPES) ? -span / 2 : 0;
    return value >= lowest && value <= lowest + span - 1 ? (uint64_t)fer_truncate(value) : 0;
  }
  if (dtype == FER_UINT64 && value >= 0x1p63) {
    return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
  }
  return (uint64_t)fer_truncate(value);
}

void fer_store_double(fer_dtype dtype, void* data, int64_t index, double value) {
  if (dtype == FER_FLOAT32) {
    const float rounded = (float)value;
    memcpy((char*)data + (index * sizeof rounded), &rounded, sizeof rounded);
  } else if (dtype == FER_FLOAT64) {
    memcpy((char*)data + (index * sizeof value), &value, sizeof value);
  } else if (dtype == FER_FLOAT8_E8M0) {
    fer_store_bits(8, data, index, fer_e8m0_encode(value, true, FER_ROUND_UP));
  } else if (fer_dtype_in(dtype, NARROW_FLOATS)) {
    const uint32_t code = fer_narrow_float_encode(dtype, value, !fer_dtype_in(dtype, FER_HALVES));
    fer_store_bits(fer_dtype_bits(dtype), data, index, code);
  } else if (fer_dtype_in(dtype, FER_WHOLE_DTYPES)) {
    fer_store_bits(fer_dtype_bits(dtype), data, index, whole_bits(dtype, value));
  }
}

void fer_store_integer(fer_dtype dtype, void* data, int64_t index, int64_t value) {
  if (fer_dtype_in(dtype, FER_WHOLE_DTYPES)) {
    const uint64_t bits = dtype == FER_BOOL ? value != 0 : (uint64_t)value;
    fer_store_bits(fer_dtype_bits(dtype), data, index, bits);
  } else if (dtype == FER_FLOAT32) {
    /* By way of a double, a large value would be rounded twice. */
    fer_store_double(dtype, data, index, (float)value);
  } else {
    fer_store_double(dtype, data, index, (double)value);
  }
}
