#include "backends/cpu/simd/vector_activation.h"

/* A processor looks too few instructions ahead to overlap several exponentials, and on x86-64 GCC
 * interleaves them only when asked. */
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

typedef struct region {
  float* to;
  const float* from;
  int64_t rows;
  int64_t columns;
  int64_t step;
} region;

enum { TOGETHER = 4 };

FER_INLINE void apply_together(fer_activation activation, region area, int64_t first,
                               int64_t apart) {
  fer_vector values[TOGETHER];
#pragma GCC unroll 4
  for (int i = 0; i < TOGETHER; i++) {
    values[i] = fer_vector_activate(activation, fer_vector_load(area.from + first + (i * apart)));
  }
#pragma GCC unroll 4
  for (int i = 0; i < TOGETHER; i++) {
    fer_vector_store(area.to + first + (i * apart), values[i]);
  }
}

FER_INLINE void apply_singly(fer_activation activation, region area, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; i += FER_LANES) {
    const fer_vector x = fer_vector_load_up_to(area.from + i, end - i);
    fer_vector_store_up_to(area.to + i, fer_vector_activate(activation, x), end - i);
  }
}

FER_INLINE void apply_kind(fer_activation_kind kind, const fer_activation* parameters,
                           region area) {
  const fer_activation activation = {kind, parameters->alpha, parameters->beta};
  for (int64_t row = 0; row < area.rows; row++) {
    apply_singly(activation, area, row * area.step, (row * area.step) + area.columns);
  }
}

/* Takes vectors together from a few rows, or if fewer are left, from along one. */
FER_INLINE void apply_long_kind(fer_activation_kind kind, const fer_activation* parameters,
                                region area) {
  const fer_activation activation = {kind, parameters->alpha, parameters->beta};
  for (int64_t row = 0; row < area.rows;) {
    const bool goes_down = area.rows - row >= TOGETHER;
    const int64_t stride = goes_down ? FER_LANES : TOGETHER * FER_LANES;
    int64_t done = 0;
    for (; done + stride <= area.columns; done += stride) {
      apply_together(activation, area, (row * area.step) + done, goes_down ? area.step : FER_LANES);
    }
    for (const int64_t end = row + (goes_down ? TOGETHER : 1); row < end; row++) {
      apply_singly(activation, area, (row * area.step) + done, (row * area.step) + area.columns);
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
      apply_long_kind(FER_ACTIVATION_SIGMOID, activation, area);
      break;
    case FER_ACTIVATION_TANH:
      apply_long_kind(FER_ACTIVATION_TANH, activation, area);
      break;
    case FER_ACTIVATION_SWISH:
      apply_long_kind(FER_ACTIVATION_SWISH, activation, area);
      break;
    case FER_ACTIVATION_GELU:
      apply_long_kind(FER_ACTIVATION_GELU, activation, area);
      break;
    case FER_ACTIVATION_GELU_TANH:
      apply_long_kind(FER_ACTIVATION_GELU_TANH, activation, area);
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
