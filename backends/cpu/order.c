#include "backends/cpu/order.h"

#include <math.h>
#include <string.h>

static const uint64_t sign_bit = (uint64_t)1 << 63;

static inline uint64_t real_key(double value) {
  const double without_negative_zero = value + 0.0;
  uint64_t bits = 0;
  memcpy(&bits, &without_negative_zero, sizeof(bits));
  const uint64_t flipped = (0 - (bits >> 63)) | sign_bit;
  return isnan(value) ? UINT64_MAX : bits ^ flipped;
}

void fer_order_keys(fer_dtype dtype, const void* data, int64_t first, int64_t stride, int64_t count,
                    uint64_t* out_keys) {
  if (dtype == FER_FLOAT32) {
    for (int64_t index = 0; index < count; index++) {
      out_keys[index] = real_key(((const float*)data)[first + (index * stride)]);
    }
    return;
  }
  const bool is_integer = fer_dtype_in(dtype, FER_INTEGERS);
  const uint64_t bias = dtype == FER_UINT64 ? 0 : sign_bit;
  for (int64_t index = 0; index < count; index++) {
    const int64_t position = first + (index * stride);
    out_keys[index] = is_integer ? (uint64_t)fer_load_integer(dtype, data, position) ^ bias
                                 : real_key(fer_load_double(dtype, data, position));
  }
}
