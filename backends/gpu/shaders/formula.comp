/* The steps of core/ops/math/formula.h. They are read from a table, so all formulas share this. */
#include "core/ops/math/formula.h"
#include "include/activation.glsl"
#include "include/arithmetic.glsl"
#include "include/walk.glsl"

INPUT a;
INPUT b;
INPUT c;
INPUT steps;
OUTPUT y;
PARAMETER uint step_count;

#define item_of(x, n, offset) \
  (TYPE(x) == 0u ? vec4(0.0) : QUADS != 0u ? walk_load4(x, n, offset) : vec4(load(x, offset)))

vec4 quotients_of(vec4 u, vec4 v) {
  return vec4(quotient_of(u.x, v.x), quotient_of(u.y, v.y), quotient_of(u.z, v.z),
              quotient_of(u.w, v.w));
}

vec4 apply(uvec4 words, vec4 value, vec4 operand) {
  switch (int(words.x)) {
    case FER_STEP_ADD:
      return value + operand;
    case FER_STEP_MULTIPLY:
      return value * operand;
    case FER_STEP_SUBTRACT:
      return value - operand;
    case FER_STEP_SUBTRACT_FROM:
      return operand - value;
    case FER_STEP_DIVIDE:
      return quotients_of(value, operand);
    case FER_STEP_DIVIDE_INTO:
      return quotients_of(operand, value);
    default:
      return activate4(words.x - uint(FER_STEP_ACTIVATION), uintBitsToFloat(words.z),
                       uintBitsToFloat(words.w), value);
  }
}

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  const vec4 first = item_of(a, 1, at.y);
  const vec4 second = item_of(b, 2, at.z);
  const vec4 third = item_of(c, 3, at.w);
  vec4 value = first;
  for (uint i = 0u; i < p.step_count; i++) {
    const uvec4 words = load_words4(steps, i);
    const vec4 last = words.y == 2u ? third : vec4(uintBitsToFloat(words.z));
    value = apply(words, value, words.y == 0u ? first : words.y == 1u ? second : last);
  }
  if (QUADS != 0u) {
    store4(y, at.x / 4u, value);
  } else {
    store(y, at.x, value.x);
  }
}
