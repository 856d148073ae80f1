#include "backends/cpu/simd/quantise.h"

#include "backends/cpu/simd/vector_bytes.h"

FER_INLINE fer_vector parameter_at(const float* values, bool varies, int64_t index, int64_t count) {
  return varies ? fer_vector_load_up_to(values + index, count) : fer_vector_splat(*values);
}

static void quantise(const fer_byte_scaling* given, uint8_t* to, const float* from, int64_t count) {
  const fer_byte_scaling scaling = *given;
  const float low = scaling.is_signed ? -128 : 0;
  for (int64_t index = 0; index < count; index += FER_LANES) {
    const int64_t rest = count - index;
    const fer_vector scale = parameter_at(scaling.scale, scaling.varies, index, rest);
    const fer_vector zero = parameter_at(scaling.zero, scaling.varies, index, rest);
    const fer_vector ratio = fer_vector_load_up_to(from + index, rest) / scale;
    fer_vector_store_bytes(to + index, fer_vector_quantise(ratio, zero, low), rest);
  }
}

static void dequantise(const fer_byte_scaling* given, float* to, const uint8_t* from,
                       int64_t count) {
  const fer_byte_scaling scaling = *given;
  const int32_t sign = scaling.is_signed ? 0x80 : 0;
  uint8_t tail[FER_LANES] = {0};
  for (int64_t index = 0; index < count; index += FER_LANES) {
    const int64_t rest = count - index;
    const uint8_t* bytes = rest >= FER_LANES ? from + index : memcpy(tail, from + index, rest);
    const fer_vector value = fer_vector_from_ints((fer_vector_load_bytes(bytes) ^ sign) - sign);
    const fer_vector scale = parameter_at(scaling.scale, scaling.varies, index, rest);
    const fer_vector zero = parameter_at(scaling.zero, scaling.varies, index, rest);
    fer_vector_store_up_to(to + index, (value - zero) * scale, rest);
  }
}

FER_INLINE void widen(fer_vector value, fer_vector* low, fer_vector* high) {
  *low = fer_vector_select(fer_vector_less(value, *low), value, *low);
  *high = fer_vector_select(fer_vector_less(*high, value), value, *high);
}

static void widen_range(fer_range* range, const float* values, int64_t count) {
  enum { CHAINS = 4 };
  fer_vector low[CHAINS] = {fer_vector_splat(range->low)};
  fer_vector high[CHAINS] = {fer_vector_splat(range->high)};
  int64_t index = 0;
  for (; index + (CHAINS * FER_LANES) <= count; index += CHAINS * FER_LANES) {
    for (int chain = 0; chain < CHAINS; chain++) {
      widen(fer_vector_load(values + index + (chain * FER_LANES)), &low[chain], &high[chain]);
    }
  }
  for (; index < count; index += FER_LANES) {
    widen(fer_vector_load_up_to(values + index, count - index), &low[0], &high[0]);
  }
  for (int chain = 1; chain < CHAINS; chain++) {
    low[0] = fer_vector_min(low[0], low[chain]);
    high[0] = fer_vector_max(high[0], high[chain]);
  }
  *range = (fer_range){fer_vector_smallest(low[0]), fer_vector_largest(high[0])};
}

const fer_quantise_routines FER_SIMD(fer_quantise) = {quantise, dequantise, widen_range};
