/* The part of vector.h for any CPU. The compiler maps it to whatever vectors the target has. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H_

#define FER_VECTOR_REGISTERS 16
#define FER_VECTOR_HAS_FMA 0

typedef fer_int_vector fer_mask;

FER_INLINE fer_vector fer_vector_load_part(const void* from, int count) {
  fer_vector vector = {0};
  for (int lane = 0; lane < FER_LANES; lane++) {
    if (lane < count) {
      float value = 0;
      memcpy(&value, (const char*)from + (lane * sizeof value), sizeof value);
      vector[lane] = value;
    }
  }
  return vector;
}

FER_INLINE void fer_vector_store_part(void* to, fer_vector vector, int count) {
  for (int lane = 0; lane < FER_LANES; lane++) {
    if (lane < count) {
      const float value = vector[lane];
      memcpy((char*)to + (lane * sizeof value), &value, sizeof value);
    }
  }
}

FER_INLINE fer_vector fer_vector_fma(fer_vector a, fer_vector b, fer_vector c) {
  return (a * b) + c;
}

FER_INLINE fer_mask fer_vector_less(fer_vector a, fer_vector b) { return a < b; }
FER_INLINE fer_mask fer_vector_less_equal(fer_vector a, fer_vector b) { return a <= b; }
FER_INLINE fer_mask fer_vector_equal(fer_vector a, fer_vector b) { return a == b; }

FER_INLINE fer_vector fer_vector_select(fer_mask mask, fer_vector yes, fer_vector no) {
  return (fer_vector)((mask & (fer_mask)yes) | (~mask & (fer_mask)no));
}

FER_INLINE fer_vector fer_vector_min(fer_vector a, fer_vector b) {
  return fer_vector_select(a < b, a, b);
}

FER_INLINE fer_vector fer_vector_max(fer_vector a, fer_vector b) {
  return fer_vector_select(a > b, a, b);
}

FER_INLINE fer_vector fer_vector_sqrt(fer_vector x) {
  for (int lane = 0; lane < FER_LANES; lane++) {
    x[lane] = __builtin_sqrtf(x[lane]);
  }
  return x;
}

/* From 2^23 on, every float is whole; so adding that much rounds the fraction away. */
FER_INLINE fer_vector fer_vector_round(fer_vector x) {
  const fer_vector magnitude = fer_vector_abs(x);
  const fer_vector rounded = fer_vector_copy_sign((magnitude + 0x1p23f) - 0x1p23f, x);
  return fer_vector_select(magnitude < 0x1p23f, rounded, x);
}

FER_INLINE fer_vector fer_vector_floor(fer_vector x) {
  const fer_vector rounded = fer_vector_round(x);
  return fer_vector_select(x < rounded, rounded - 1.0f, rounded);
}

FER_INLINE bool fer_mask_any(fer_mask mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }
FER_INLINE float fer_vector_sum(fer_vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }

FER_INLINE float fer_vector_largest(fer_vector x) {
  const fer_vector two = fer_vector_max(x, (fer_vector){x[2], x[3], x[0], x[1]});
  return two[0] > two[1] ? two[0] : two[1];
}

typedef uint16_t fer_half_vector __attribute__((vector_size(2 * FER_LANES)));

FER_INLINE fer_vector fer_vector_load_halves(const void* from) {
  fer_half_vector halves;
  memcpy(&halves, from, sizeof halves);
  const fer_bits_vector bits = __builtin_convertvector(halves, fer_bits_vector);
  const fer_bits_vector magnitude = bits & 0x7fffU;
  const fer_vector subnormal = fer_vector_from_ints((fer_int_vector)magnitude) * 0x1p-24f;
  const fer_bits_vector special = (fer_bits_vector)(magnitude >= 0x7c00U) & 0x7f800000U;
  const fer_bits_vector normal = ((magnitude << 13) + ((127U - 15) << 23)) | special;
  const fer_vector result = fer_vector_select(magnitude < 0x400U, subnormal, (fer_vector)normal);
  return fer_vector_copy_sign(result, (fer_vector)(bits << 16));
}

FER_INLINE void fer_vector_store_halves(void* to, fer_vector vector) {
  const fer_vector magnitude = fer_vector_min(fer_vector_splat(0x1p16f), fer_vector_abs(vector));
  const fer_bits_vector bits = (fer_bits_vector)magnitude;
  const fer_bits_vector normal = (bits - ((127U - 15) << 23) + 0xfffU + ((bits >> 13) & 1U)) >> 13;
  /* The last place of a float near 0.5 is that of a subnormal half. */
  const fer_bits_vector subnormal = (fer_bits_vector)(magnitude + 0.5f) & 0x7ffU;
  const fer_bits_vector is_small = (fer_bits_vector)(magnitude < 0x1p-14f);
  const fer_bits_vector is_nan = (fer_bits_vector)(bits > 0x7f800000U);
  const fer_bits_vector code = (is_small & subnormal) | (~is_small & normal);
  const fer_bits_vector sign = ((fer_bits_vector)vector >> 16) & 0x8000U;
  const fer_half_vector halves =
      __builtin_convertvector(sign | (is_nan & 0x7e00U) | (~is_nan & code), fer_half_vector);
  memcpy(to, &halves, sizeof halves);
}

#endif
