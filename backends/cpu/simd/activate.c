#include "backends/cpu/simd/vector_activation.h"

FER_INLINE void apply_kind(fer_activation_kind kind, const fer_activation* parameters, float* to,
                           const float* from, int64_t count) {
  const fer_activation activation = {kind, parameters->alpha, parameters->beta};
  for (int64_t i = 0; i < count; i += FER_LANES) {
    const fer_vector x = fer_vector_load_up_to(from + i, count - i);
    fer_vector_store_up_to(to + i, fer_vector_activate(activation, x), count - i);
  }
}

/* The common kinds each get a loop of their own. */
static void apply(const fer_activation* activation, float* to, const float* from, int64_t count) {
  switch (activation->kind) {
    case FER_ACTIVATION_NONE:
      if (to != from) {
        memcpy(to, from, (size_t)count * sizeof(float));
      }
      break;
    case FER_ACTIVATION_RELU:
      apply_kind(FER_ACTIVATION_RELU, activation, to, from, count);
      break;
    case FER_ACTIVATION_CLIP:
      apply_kind(FER_ACTIVATION_CLIP, activation, to, from, count);
      break;
    case FER_ACTIVATION_LEAKY_RELU:
      apply_kind(FER_ACTIVATION_LEAKY_RELU, activation, to, from, count);
      break;
    case FER_ACTIVATION_HARD_SWISH:
      apply_kind(FER_ACTIVATION_HARD_SWISH, activation, to, from, count);
      break;
    case FER_ACTIVATION_SIGMOID:
      apply_kind(FER_ACTIVATION_SIGMOID, activation, to, from, count);
      break;
    case FER_ACTIVATION_TANH:
      apply_kind(FER_ACTIVATION_TANH, activation, to, from, count);
      break;
    case FER_ACTIVATION_SWISH:
      apply_kind(FER_ACTIVATION_SWISH, activation, to, from, count);
      break;
    case FER_ACTIVATION_GELU:
      apply_kind(FER_ACTIVATION_GELU, activation, to, from, count);
      break;
    case FER_ACTIVATION_GELU_TANH:
      apply_kind(FER_ACTIVATION_GELU_TANH, activation, to, from, count);
      break;
    default:
      apply_kind(activation->kind, activation, to, from, count);
  }
}

const fer_activate_routines FER_SIMD(fer_activate) = {apply};
