#include "backends/cpu/simd/vector_activation.h"

typedef struct region {
  float* to;
  const float* from;
  int64_t rows;
  int64_t columns;
  int64_t step;
} region;

FER_INLINE void apply_kind(fer_activation_kind kind, const fer_activation* parameters,
                           region area) {
  const fer_activation activation = {kind, parameters->alpha, parameters->beta};
  for (int64_t row = 0; row < area.rows; row++) {
    const int64_t end = (row * area.step) + area.columns;
    for (int64_t i = row * area.step; i < end; i += FER_LANES) {
      const fer_vector x = fer_vector_load_up_to(area.from + i, end - i);
      fer_vector_store_up_to(area.to + i, fer_vector_activate(activation, x), end - i);
    }
  }
}

/* The common kinds each get a loop of their own. */
static void apply_to_region(const fer_activation* activation, region area) {
  switch (activation->kind) {
    case FER_ACTIVATION_NONE:
      break;
    case FER_ACTIVATION_RELU:
      apply_kind(FER_ACTIVATION_RELU, activation, area);
      break;
    case FER_ACTIVATION_CLIP:
      apply_kind(FER_ACTIVATION_CLIP, activation, area);
      break;
    case FER_ACTIVATION_LEAKY_RELU:
      apply_kind(FER_ACTIVATION_LEAKY_RELU, activation, area);
      break;
    case FER_ACTIVATION_HARD_SWISH:
      apply_kind(FER_ACTIVATION_HARD_SWISH, activation, area);
      break;
    case FER_ACTIVATION_SIGMOID:
      apply_kind(FER_ACTIVATION_SIGMOID, activation, area);
      break;
    case FER_ACTIVATION_TANH:
      apply_kind(FER_ACTIVATION_TANH, activation, area);
      break;
    case FER_ACTIVATION_SWISH:
      apply_kind(FER_ACTIVATION_SWISH, activation, area);
      break;
    case FER_ACTIVATION_GELU:
      apply_kind(FER_ACTIVATION_GELU, activation, area);
      break;
    case FER_ACTIVATION_GELU_TANH:
      apply_kind(FER_ACTIVATION_GELU_TANH, activation, area);
      break;
    default:
      apply_kind(activation->kind, activation, area);
  }
}

static void apply(const fer_activation* activation, float* to, const float* from, int64_t count) {
  if (activation->kind == FER_ACTIVATION_NONE && to != from) {
    memcpy(to, from, (size_t)count * sizeof(float));
  }
  apply_to_region(activation, (region){to, from, 1, count, 0});
}

static void apply_to_rows(const fer_activation* activation, float* data, int64_t rows,
                          int64_t columns, int64_t step) {
  apply_to_region(activation, step == columns ? (region){data, data, 1, rows * columns, 0}
                                              : (region){data, data, rows, columns, step});
}

const fer_activate_routines FER_SIMD(fer_activate) = {apply, apply_to_rows};
