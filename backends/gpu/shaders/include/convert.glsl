/* Conversions as in core/graph/convert.h. They work on the bits, since a driver may round halves
 * either way and flush the smallest to zero. */
#include "include/whole.glsl"

uint shift_to_nearest_even(uint bits, uint count) {
  return (bits + ((1u << (count - 1u)) - 1u) + ((bits >> count) & 1u)) >> count;
}

uint half_bits(float value) {
  const uint magnitude = floatBitsToUint(value) & 0x7fffffffu;
  uint bits = 0u;
  if (magnitude > 0x7f800000u) {
    bits = 0x7e00u;
  } else if (magnitude >= 0x38800000u) {
    bits = min(shift_to_nearest_even(magnitude - 0x38000000u, 13u), 0x7c00u);
  } else if (magnitude >= 0x33000000u) {
    bits = shift_to_nearest_even((magnitude & 0x7fffffu) | 0x800000u, 126u - (magnitude >> 23));
  }
  return bits | ((floatBitsToUint(value) >> 16) & 0x8000u);
}

float real_of_half(uint bits) {
  const float tiny = float(bits & 0x3ffu) * (1.0 / 16777216.0);
  const float signed_tiny = uintBitsToFloat(floatBitsToUint(tiny) | ((bits & 0x8000u) << 16));
  return (bits & 0x7c00u) == 0u ? signed_tiny : unpackHalf2x16(bits).x;
}

float real_of_whole(uint type, uvec2 value) {
  const uvec2 magnitude = whole_magnitude(type, value);
  /* The bits that are shifted out still decide a tie. */
  const uint excess = uint(findMSB(magnitude.y) + 1);
  const uvec2 top = whole_shift_right(magnitude, excess);
  const uint sticky = whole_equal(whole_shift_left(top, excess), magnitude) ? 0u : 1u;
  const float result = float(top.x | sticky) * uintBitsToFloat((127u + excess) << 23);
  return whole_is_negative(type, value) ? -result : result;
}

/* Rounds towards zero, and saturates at 64 bits. */
uvec2 whole_of_real(uint type, float value) {
  const uint bits = floatBitsToUint(value);
  const uint exponent = (bits >> 23) & 0xffu;
  const bool is_below = int(bits) < 0;
  if (is_nan(value) || exponent < 127u) {
    return WHOLE(0u);
  }
  if (exponent >= (type == FER_UINT64 && !is_below ? 191u : 190u)) {
    const uint high = type == FER_UINT64 ? 0xffffffffu : 0x7fffffffu;
    return is_below ? uvec2(0u, 0x80000000u) : uvec2(0xffffffffu, high);
  }
  const uvec2 mantissa = WHOLE((bits & 0x7fffffu) | 0x800000u);
  const uvec2 magnitude = exponent >= 150u ? whole_shift_left(mantissa, exponent - 150u)
                                           : whole_shift_right(mantissa, 150u - exponent);
  return is_below ? whole_negate(magnitude) : magnitude;
}

float real_of_bits(uint type, uvec2 bits) {
  if (type == FER_FLOAT32 || type == FER_BFLOAT16) {
    return uintBitsToFloat(type == FER_FLOAT32 ? bits.x : bits.x << 16);
  }
  return IS_HALF(type) ? real_of_half(bits.x) : real_of_whole(type, whole_of_bits(type, bits));
}

uvec2 bits_of_real(uint type, float value) {
  const uint bits = floatBitsToUint(value);
  if (type == FER_FLOAT32) {
    return WHOLE(bits);
  } else if (type == FER_BFLOAT16) {
    return WHOLE(is_nan(value) ? 0x7fc0u : shift_to_nearest_even(bits, 16u));
  } else if (IS_HALF(type)) {
    return WHOLE(half_bits(type == FER_HALVED ? saturate_half(value) : value));
  } else if (type == FER_BOOL) {
    return WHOLE(min(bits & 0x7fffffffu, 1u));
  }
  return whole_of_real(type, value);
}

/* As `load` and `store`, for numbers of any type. */
#define load_real(b, i) real_of_bits(TYPE(b), load_bits(b, i))
#define store_real(b, i, value) store_bits(b, i, bits_of_real(TYPE(b), value))
