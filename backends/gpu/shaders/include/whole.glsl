/* 64-bit integers as pairs of words, the low one first. Narrower ones are extended to that. */

#define IS_SIGNED(type) \
  IS_AMONG(type, ONLY(FER_INT8) | ONLY(FER_INT16) | ONLY(FER_INT32) | ONLY(FER_INT64))
#define WHOLE(small) uvec2(small, 0u)
#define MINUS_ONE uvec2(0xffffffffu)

uvec2 whole_of_bits(uint type, uvec2 bits) {
  if (HAS_8_BYTES(type) || !IS_SIGNED(type)) {
    return type == FER_BOOL ? WHOLE(min(bits.x, 1u)) : bits;
  }
  const int unused = type == FER_INT8 ? 24 : type == FER_INT16 ? 16 : 0;
  const int value = int(bits.x << unused) >> unused;
  return uvec2(uint(value), uint(value >> 31));
}

#define load_whole(b, i) whole_of_bits(TYPE(b), load_bits(b, i))

bool whole_is_zero(uvec2 a) { return (a.x | a.y) == 0u; }
bool whole_equal(uvec2 a, uvec2 b) { return whole_is_zero(a ^ b); }
bool whole_is_negative(uint type, uvec2 a) { return IS_SIGNED(type) && int(a.y) < 0; }

bool whole_less(uint type, uvec2 a, uvec2 b) {
  const uint flip = IS_SIGNED(type) ? 0x80000000u : 0u;
  return a.y == b.y ? a.x < b.x : (a.y ^ flip) < (b.y ^ flip);
}

uvec2 whole_add(uvec2 a, uvec2 b) {
  const uint low = a.x + b.x;
  return uvec2(low, a.y + b.y + (low < a.x ? 1u : 0u));
}

uvec2 whole_negate(uvec2 a) { return whole_add(~a, WHOLE(1u)); }
uvec2 whole_subtract(uvec2 a, uvec2 b) { return whole_add(a, whole_negate(b)); }
uvec2 whole_magnitude(uint type, uvec2 a) { return whole_is_negative(type, a) ? whole_negate(a) : a; }

uvec2 whole_multiply(uvec2 a, uvec2 b) {
  return uvec2(a.x * b.x, high_product(a.x, b.x) + a.x * b.y + a.y * b.x);
}

/* These two take any count, and shift in zeros. */
uvec2 whole_shift_left(uvec2 a, uint count) {
  if (count >= 32u) {
    return uvec2(0u, count < 64u ? a.x << (count - 32u) : 0u);
  }
  return uvec2(a.x << count, (a.y << count) | ((a.x >> 1) >> (31u - count)));
}

uvec2 whole_shift_right(uvec2 a, uint count) {
  if (count >= 32u) {
    return WHOLE(count < 64u ? a.y >> (count - 32u) : 0u);
  }
  return uvec2((a.x >> count) | ((a.y << 1) << (31u - count)), a.y >> count);
}

/* The quotient, then the remainder. */
uvec4 divide_magnitudes(uvec2 a, uvec2 b) {
  if ((a.y | b.y) == 0u) {
    return uvec4(a.x / b.x, 0u, a.x % b.x, 0u);
  }
  uvec2 quotient = a;
  uvec2 rest = WHOLE(0u);
  for (uint bit = 0u; bit < 64u; bit++) {
    const bool overflows = int(rest.y) < 0;
    rest = whole_shift_left(rest, 1u) | WHOLE(quotient.y >> 31);
    quotient = whole_shift_left(quotient, 1u);
    if (overflows || !whole_less(uint(FER_UINT64), rest, b)) {
      rest = whole_subtract(rest, b);
      quotient.x |= 1u;
    }
  }
  return uvec4(quotient, rest);
}

/* As in C, but that division by zero gives zeros. */
uvec4 whole_divide(uint type, uvec2 a, uvec2 b) {
  if (whole_is_zero(b)) {
    return uvec4(0u);
  }
  const uvec4 both = divide_magnitudes(whole_magnitude(type, a), whole_magnitude(type, b));
  const bool is_below = whole_is_negative(type, a);
  return uvec4(is_below != whole_is_negative(type, b) ? whole_negate(both.xy) : both.xy,
               is_below ? whole_negate(both.zw) : both.zw);
}

/* The remainder that has the divisor's sign, from the one that has the dividend's. */
uvec2 whole_floored(uint type, uvec2 rest, uvec2 b) {
  const bool crosses = whole_is_negative(type, rest) != whole_is_negative(type, b);
  return crosses && !whole_is_zero(rest) ? whole_add(rest, b) : rest;
}
