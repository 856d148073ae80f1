/* Applies an activation to a vector in a register. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_VECTOR_ACTIVATION_H_
#define FERRULE_BACKENDS_CPU_SIMD_VECTOR_ACTIVATION_H_

#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/vector_math.h"

FER_INLINE fer_vector fer_vector_hard_sigmoid(fer_vector x, float alpha, float beta) {
  return fer_vector_clamp(fer_vector_fma(x, fer_vector_splat(alpha), fer_vector_splat(beta)), 0, 1);
}

/* `x` where it is not negative, and `negative` elsewhere. */
FER_INLINE fer_vector fer_vector_rectify(fer_vector x, fer_vector negative) {
  return fer_vector_select(fer_vector_less(x, fer_vector_zero()), negative, x);
}

/* This is large unless the kind is known when it is compiled. Call it in one rolled loop, or use
 * FER_SIMD(fer_activate).apply on the stored results, for all but the kinds that only clamp. */
FER_INLINE fer_vector fer_vector_activate(fer_activation activation, fer_vector x) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case FER_ACTIVATION_RELU:
      return fer_vector_max(fer_vector_zero(), x);
    case FER_ACTIVATION_CLIP:
      return fer_vector_clamp(x, alpha, beta);
    case FER_ACTIVATION_LEAKY_RELU:
      return fer_vector_rectify(x, x * alpha);
    case FER_ACTIVATION_HARD_SIGMOID:
      return fer_vector_hard_sigmoid(x, alpha, beta);
    case FER_ACTIVATION_HARD_SWISH:
      return x * fer_vector_hard_sigmoid(x, alpha, beta);
    case FER_ACTIVATION_SIGMOID:
      return fer_vector_sigmoid(x);
    case FER_ACTIVATION_TANH:
      return fer_vector_tanh(x);
    case FER_ACTIVATION_SWISH:
      return fer_vector_gate(x, x * alpha);
    case FER_ACTIVATION_GELU:
      return fer_vector_gelu(x);
    case FER_ACTIVATION_GELU_TANH:
      return fer_vector_gelu_tanh(x);
    case FER_ACTIVATION_ELU:
      return fer_vector_rectify(x, fer_vector_expm1_bounded(x) * alpha);
    case FER_ACTIVATION_CELU:
      return fer_vector_rectify(
          x, fer_vector_expm1_bounded(fer_vector_min(fer_vector_splat(88), x / alpha)) * alpha);
    case FER_ACTIVATION_SELU:
      return fer_vector_rectify(x, fer_vector_expm1_bounded(x) * alpha) * beta;
    case FER_ACTIVATION_MISH:
      return fer_vector_mish(x);
    case FER_ACTIVATION_SOFTPLUS:
      return fer_vector_softplus(x);
    case FER_ACTIVATION_SOFTSIGN:
      return x / (fer_vector_abs(x) + 1.0f);
    case FER_ACTIVATION_THRESHOLDED_RELU:
      return fer_vector_select(fer_vector_less(fer_vector_splat(alpha), x), x, fer_vector_zero());
    default:
      return x;
  }
}

#endif
