/* The part of vector.h that is made of other operations, where four lanes have no instruction. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_COMPOSED_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_COMPOSED_H_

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
