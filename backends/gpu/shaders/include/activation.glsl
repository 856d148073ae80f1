/* The activations of core/ops/activation.h. `kind` should be a constant. */
#include "core/ops/activation.h"
#include "include/functions.glsl"

/* A closed gate gives zero even for an infinity. */
float gated(float x, float gate) { return gate == 0.0 ? 0.0 : x * gate; }

float activate(uint kind, float alpha, float beta, float x) {
  if (kind == FER_ACTIVATION_RELU) {
    return clip(x, 0.0, INFINITE);
  } else if (kind == FER_ACTIVATION_CLIP) {
    return clip(x, alpha, beta);
  } else if (kind == FER_ACTIVATION_LEAKY_RELU) {
    return x < 0.0 ? alpha * x : x;
  } else if (kind == FER_ACTIVATION_HARD_SIGMOID) {
    return clip(alpha * x + beta, 0.0, 1.0);
  } else if (kind == FER_ACTIVATION_HARD_SWISH) {
    return x * clip(alpha * x + beta, 0.0, 1.0);
  } else if (kind == FER_ACTIVATION_SIGMOID) {
    return sigmoid(x);
  } else if (kind == FER_ACTIVATION_TANH) {
    return hyperbolic_tangent(x);
  } else if (kind == FER_ACTIVATION_SWISH) {
    return x * sigmoid(alpha * x);
  } else if (kind == FER_ACTIVATION_GELU) {
    const float tail = 0.5 * error_tail(x * 0.70710678);
    return gated(x, x < 0.0 ? tail : 1.0 - tail);
  } else if (kind == FER_ACTIVATION_GELU_TANH) {
    return gated(x, sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x)));
  } else if (kind == FER_ACTIVATION_ELU) {
    return x < 0.0 ? alpha * exp_minus_one(x) : x;
  } else if (kind == FER_ACTIVATION_CELU) {
    return x < 0.0 ? alpha * exp_minus_one(x / alpha) : x;
  } else if (kind == FER_ACTIVATION_SELU) {
    return beta * (x < 0.0 ? alpha * exp_minus_one(x) : x);
  } else if (kind == FER_ACTIVATION_MISH) {
    return x * hyperbolic_tangent(softplus(x));
  } else if (kind == FER_ACTIVATION_SOFTPLUS) {
    return softplus(x);
  } else if (kind == FER_ACTIVATION_SOFTSIGN) {
    return x / (1.0 + fabs(x));
  } else if (kind == FER_ACTIVATION_THRESHOLDED_RELU) {
    return x > alpha ? x : 0.0;
  }
  return x;
}

vec4 activate4(uint kind, float alpha, float beta, vec4 v) {
  if (kind == FER_ACTIVATION_CLIP && are_modest(v)) {
    return min(max(v, alpha), beta);
  }
  return vec4(activate(kind, alpha, beta, v.x), activate(kind, alpha, beta, v.y),
              activate(kind, alpha, beta, v.z), activate(kind, alpha, beta, v.w));
}
