/* Functions of integers and booleans: of two, or of one if `b` is not bound. */
#include "core/ops/math/unary.h"
#include "include/compare.glsl"
#include "include/walk.glsl"
#include "include/whole.glsl"

INPUT a;
INPUT b;
OUTPUT y;
PARAMETER uint kind;

uvec2 of_one(uvec2 v) {
  const bool is_below = whole_is_negative(TYPE(a), v);
  switch (int(p.kind)) {
    case FER_UNARY_ABS:
      return whole_magnitude(TYPE(a), v);
    case FER_UNARY_NEG:
      return whole_negate(v);
    case FER_UNARY_SIGN:
      return is_below ? MINUS_ONE : WHOLE(whole_is_zero(v) ? 0u : 1u);
    case FER_UNARY_NOT:
      return WHOLE(1u - v.x);
    case FER_UNARY_BITWISE_NOT:
      return ~v;
    default: /* Relu */
      return is_below ? WHOLE(0u) : v;
  }
}

/* A negative exponent gives the reciprocal, rounded towards zero. */
uvec2 raised(uvec2 base, uvec2 exponent) {
  const bool is_unit = whole_equal(whole_magnitude(TYPE(a), base), WHOLE(1u));
  if (whole_is_negative(TYPE(b), exponent) && !is_unit) {
    return WHOLE(0u);
  }
  uvec2 result = WHOLE(1u);
  uvec2 factor = base;
  for (uvec2 left = exponent; !whole_is_zero(left); left = whole_shift_right(left, 1u)) {
    result = (left.x & 1u) != 0u ? whole_multiply(result, factor) : result;
    factor = whole_multiply(factor, factor);
  }
  return result;
}

uvec2 divided(uvec2 u, uvec2 v) {
  const uvec4 both = whole_divide(TYPE(a), u, v);
  if (p.kind == FER_BINARY_DIV) {
    return both.xy;
  }
  return p.kind == FER_BINARY_MOD ? whole_floored(TYPE(a), both.zw, v) : both.zw;
}

uvec2 of_two(uvec2 u, uvec2 v) {
  const bool is_less = whole_less(TYPE(a), u, v);
  const uvec2 fill = whole_is_negative(TYPE(a), u) ? MINUS_ONE : WHOLE(0u);
  const uint shift = v.y != 0u ? 64u : v.x;
  switch (int(p.kind)) {
    case FER_BINARY_ADD:
      return whole_add(u, v);
    case FER_BINARY_SUB:
      return whole_subtract(u, v);
    case FER_BINARY_MUL:
      return whole_multiply(u, v);
    case FER_BINARY_DIV:
    case FER_BINARY_MOD:
    case FER_BINARY_FMOD:
      return divided(u, v);
    case FER_BINARY_MIN:
      return is_less ? u : v;
    case FER_BINARY_MAX:
      return is_less ? v : u;
    case FER_BINARY_PRELU:
      return fill.x != 0u ? whole_multiply(u, v) : u;
    case FER_BINARY_POW:
      return raised(u, v);
    case FER_BINARY_SHIFT_LEFT:
      return whole_shift_left(u, shift);
    case FER_BINARY_SHIFT_RIGHT:
      return whole_shift_right(u ^ fill, shift) ^ fill;
    case FER_BINARY_AND:
      return u & v;
    case FER_BINARY_OR:
      return u | v;
    case FER_BINARY_XOR:
      return u ^ v;
    default:
      return compared(p.kind, is_less, whole_equal(u, v), whole_less(TYPE(a), v, u));
  }
}

void main() {
  if (item_index() < WALK_COUNT) {
    const uvec4 at = walk_offsets(item_index());
    const uvec2 u = load_whole(a, at.y);
    store_bits(y, at.x, TYPE(b) == 0u ? of_one(u) : of_two(u, load_whole(b, at.z)));
  }
}
