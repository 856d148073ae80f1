#include "backends/cpu/simd/cast.h"

#include "backends/cpu/simd/vector.h"

enum { HALF_SIZE = 2 };

static void float16_to_float(void* to, const void* from, int64_t count) {
  const int64_t whole = count - (count % FER_LANES);
  for (int64_t i = 0; i < whole; i += FER_LANES) {
    fer_vector_store((float*)to + i, fer_vector_load_halves((const char*)from + (i * HALF_SIZE)));
  }
  uint16_t rest[FER_LANES] = {0};
  memcpy(rest, (const char*)from + (whole * HALF_SIZE), (size_t)(count - whole) * HALF_SIZE);
  fer_vector_store_part((float*)to + whole, fer_vector_load_halves(rest), (int)(count - whole));
}

static void float_to_float16(void* to, const void* from, int64_t count) {
  const int64_t whole = count - (count % FER_LANES);
  for (int64_t i = 0; i < whole; i += FER_LANES) {
    fer_vector_store_halves((char*)to + (i * HALF_SIZE), fer_vector_load((const float*)from + i));
  }
  uint16_t rest[FER_LANES];
  fer_vector_store_halves(rest,
                          fer_vector_load_part((const float*)from + whole, (int)(count - whole)));
  memcpy((char*)to + (whole * HALF_SIZE), rest, (size_t)(count - whole) * HALF_SIZE);
}

static inline uint16_t round_to_bfloat16(uint32_t bits) {
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  const uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1);
  return (uint16_t)((is_nan ? (bits & 0x80000000U) | 0x7fc00000U : rounded) >> 16);
}

/* The compiler vectorises these. */
#define DEFINE_CONVERSION(name, from_type, to_type, expression)        \
  static void name(void* to, const void* from, int64_t count) {        \
    for (int64_t i = 0; i < count; i++) {                              \
      from_type x;                                                     \
      memcpy(&x, (const char*)from + (i * sizeof x), sizeof x);        \
      const to_type result = (to_type)(expression);                    \
      memcpy((char*)to + (i * sizeof result), &result, sizeof result); \
    }                                                                  \
  }

DEFINE_CONVERSION(bfloat16_to_float, uint16_t, uint32_t, (uint32_t)x << 16)
DEFINE_CONVERSION(float_to_bfloat16, uint32_t, uint16_t, round_to_bfloat16(x))
DEFINE_CONVERSION(bool_to_float, uint8_t, float, x != 0)
DEFINE_CONVERSION(uint8_to_float, uint8_t, float, x)
DEFINE_CONVERSION(int8_to_float, int8_t, float, x)

static void int32_to_float(void* to, const void* from, int64_t count) {
  for (int64_t i = 0; i < count; i += FER_LANES) {
    const fer_vector bits = fer_vector_load_up_to((const int32_t*)from + i, count - i);
    fer_vector_store_up_to((float*)to + i, fer_vector_from_ints((fer_int_vector)bits), count - i);
  }
}

const fer_cast_routines FER_SIMD(fer_cast) = {
    .to_float =
        {
            [FER_FLOAT16] = float16_to_float,
            [FER_BFLOAT16] = bfloat16_to_float,
            [FER_BOOL] = bool_to_float,
            [FER_UINT8] = uint8_to_float,
            [FER_INT8] = int8_to_float,
            [FER_INT32] = int32_to_float,
        },
    .from_float = {[FER_FLOAT16] = float_to_float16, [FER_BFLOAT16] = float_to_bfloat16},
};
