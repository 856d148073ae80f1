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

FER_INLINE fer_vector load_levels(const uint8_t* from, int64_t count, bool is_signed) {
  const int32_t sign = is_signed ? 0x80 : 0;
  return fer_vector_from_ints((fer_vector_load_bytes_up_to(from, count) ^ sign) - sign);
}

static void dequantise(const fer_byte_scaling* given, float* to, const uint8_t* from,
                       int64_t count) {
  const fer_byte_scaling scaling = *given;
  for (int64_t index = 0; index < count; index += FER_LANES) {
    const int64_t rest = count - index;
    const fer_vector value = load_levels(from + index, rest, scaling.is_signed);
    const fer_vector scale = parameter_at(scaling.scale, scaling.varies, index, rest);
    const fer_vector zero = parameter_at(scaling.zero, scaling.varies, index, rest);
    fer_vector_store_up_to(to + index, (value - zero) * scale, rest);
  }
}

FER_INLINE void add_vectors(const fer_byte_sum* sum, uint8_t* to, const uint8_t* a,
                            const uint8_t* b, int64_t count) {
  const fer_vector first = load_levels(a, count, sum->is_signed) - sum->term_zeros[0];
  const fer_vector second = load_levels(b, count, sum->is_signed) - sum->term_zeros[1];
  const fer_vector real = (first * sum->term_scales[0]) + (second * sum->term_scales[1]);
  const fer_levels levels = sum->levels;
  fer_vector_store_bytes(
      to,
      fer_vector_quantise_within(real / sum->scale, fer_vector_splat(levels.zero), levels.low,
                                 levels.high),
      count);
}

static void add(const fer_byte_sum* given, uint8_t* to, const uint8_t* a, const uint8_t* b,
                int64_t count) {
  const fer_byte_sum sum = *given;
  int64_t index = 0;
  for (; index + FER_LANES <= count; index += FER_LANES) {
    add_vectors(&sum, to + index, a + index, b + index, FER_LANES);
  }
  if (index < count) {
    add_vectors(&sum, to + index, a + index, b + index, count - index);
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

const fer_quantise_routines FER_SIMD(fer_quantise) = {quantise, dequantise, add, widen_range};
