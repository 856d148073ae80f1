/* Functions of two floats. The exponent of a power may be an integer. */
#include "include/arithmetic.glsl"
#include "include/compare.glsl"
#include "include/convert.glsl"
#include "include/walk.glsl"

INPUT a;
INPUT b;
OUTPUT y;
CONSTANT COSTLY; /* powers and remainders are compiled apart, and never take QUADS */
PARAMETER uint kind;

float cheap(float left, float right) {
  switch (int(p.kind)) {
    case FER_BINARY_ADD:
      return left + right;
    case FER_BINARY_SUB:
      return left - right;
    case FER_BINARY_MUL:
      return left * right;
    case FER_BINARY_DIV:
      return quotient_of(left, right);
    case FER_BINARY_MIN:
      return smaller_of(left, right);
    case FER_BINARY_MAX:
      return larger_of(left, right);
    default:
      return left < 0.0 ? left * right : left;
  }
}

float costly(float left, float right) {
  if (p.kind == FER_BINARY_POW) {
    return power_of(left, right);
  }
  const float rest = remainder_of(left, right);
  if (p.kind == FER_BINARY_FMOD || is_nan(rest)) {
    return rest;
  }
  return rest == 0.0 ? with_sign_of(0.0, right) : (rest < 0.0) != (right < 0.0) ? rest + right : rest;
}

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  if (QUADS != 0u) {
    const vec4 u = walk_load4(a, 1, at.y);
    const vec4 v = walk_load4(b, 2, at.z);
    store4(y, at.x / 4u, vec4(cheap(u.x, v.x), cheap(u.y, v.y), cheap(u.z, v.z), cheap(u.w, v.w)));
    return;
  }
  const float left = load(a, at.y);
  const float right = load_real(b, at.z);
  if (TYPE(y) == FER_BOOL) {
    const bool are_ordered = !is_nan(left) && !is_nan(right);
    const uvec2 result = compared(p.kind, left < right, left == right, left > right);
    store_bits(y, at.x, are_ordered ? result : WHOLE(0u));
  } else {
    store(y, at.x, COSTLY != 0u ? costly(left, right) : cheap(left, right));
  }
}
