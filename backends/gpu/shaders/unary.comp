/* The other functions of one float. Shrink's threshold and bias are alpha and beta; for IsInf they
 * say whether the negative and the positive infinity count. */
#include "core/ops/math/unary.h"
#include "include/arithmetic.glsl"
#include "include/functions.glsl"
#include "include/trigonometry.glsl"
#include "include/walk.glsl"

INPUT x;
OUTPUT y;
CONSTANT ANGULAR; /* the trigonometric and hyperbolic functions are compiled apart */
PARAMETER uint kind;
PARAMETER float alpha;
PARAMETER float beta;

float root_of(float v) { return v < 0.0 ? NOT_A_NUMBER : sqrt(v); }
float logarithm_of(float v) { return v < 0.0 ? NOT_A_NUMBER : v == 0.0 ? -INFINITE : log(v); }

float hyperbolic(float v) {
  const float size = fabs(v);
  if (p.kind == FER_UNARY_SINH || p.kind == FER_UNARY_COSH) {
    const float root = exp(0.5 * size);
    const float large = 0.5 * root * root;
    const float e = exp_minus_one(min(size, 1.0));
    const float odd = size < 1.0 ? 0.5 * (e + e / (e + 1.0)) : large - 0.25 / large;
    return p.kind == FER_UNARY_SINH ? with_sign_of(odd, v) : large + 0.25 / large;
  }
  if (p.kind == FER_UNARY_ATANH) {
    const float magnitude = 0.5 * log_one_plus(2.0 * size / (1.0 - size));
    return size > 1.0 ? NOT_A_NUMBER : with_sign_of(size == 1.0 ? INFINITE : magnitude, v);
  }
  const float excess = p.kind == FER_UNARY_ASINH ? size + v * v / (1.0 + sqrt(1.0 + v * v))
                                                 : (v - 1.0) + root_of((v - 1.0) * (v + 1.0));
  const float magnitude = size > 1e8 ? log(size) + 0.69314718 : log_one_plus(excess);
  return p.kind == FER_UNARY_ASINH ? with_sign_of(magnitude, v) : v < 1.0 ? NOT_A_NUMBER : magnitude;
}

float angular(float v) {
  if (p.kind <= FER_UNARY_TAN) {
    const float s = sine(v);
    const float c = cosine(v);
    return p.kind == FER_UNARY_SIN ? s : p.kind == FER_UNARY_COS ? c : s / c;
  }
  if (p.kind <= FER_UNARY_ATAN) {
    const float half_slope = p.kind == FER_UNARY_ASIN ? v / (1.0 + root_of((1.0 - v) * (1.0 + v)))
                                                      : root_of((1.0 - v) / (1.0 + v));
    const float angle = arc_tangent(p.kind == FER_UNARY_ATAN ? v : half_slope);
    return p.kind == FER_UNARY_ATAN ? angle : 2.0 * angle;
  }
  return hyperbolic(v);
}

float plain(float v) {
  switch (int(p.kind)) {
    case FER_UNARY_ABS:
      return fabs(v);
    case FER_UNARY_NEG:
      return -v;
    case FER_UNARY_SIGN:
      return is_nan(v) ? v : v > 0.0 ? 1.0 : v < 0.0 ? -1.0 : 0.0;
    case FER_UNARY_RECIPROCAL:
      return quotient_of(1.0, v);
    case FER_UNARY_SQRT:
      return root_of(v);
    case FER_UNARY_FLOOR:
      return floor(v);
    case FER_UNARY_CEIL:
      return ceil(v);
    case FER_UNARY_ROUND:
      return roundEven(v);
    case FER_UNARY_EXP:
      return exp(v);
    case FER_UNARY_LOG:
      return logarithm_of(v);
    case FER_UNARY_ERF:
      return error_function(v);
    case FER_UNARY_EXPM1:
      return exp_minus_one(v);
    case FER_UNARY_LOG1P:
      return v <= -1.0 ? logarithm_of(1.0 + v) : log_one_plus(v);
    default:
      return v < -p.alpha ? v + p.beta : v > p.alpha ? v - p.beta : 0.0;
  }
}

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  const float v = load(x, at.y);
  if (TYPE(y) == FER_BOOL) {
    const bool counts = (v < 0.0 ? p.alpha : p.beta) != 0.0;
    const bool found = p.kind == FER_UNARY_IS_NAN ? is_nan(v) : is_infinite(v) && counts;
    store_bits(y, at.x, uvec2(found ? 1u : 0u));
  } else {
    store(y, at.x, ANGULAR != 0u ? angular(v) : plain(v));
  }
}
