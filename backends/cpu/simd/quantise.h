/* Conversion between floats and 8-bit integers with a scale and a zero point. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_QUANTISE_H_
#define FERRULE_BACKENDS_CPU_SIMD_QUANTISE_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

typedef struct fer_byte_scaling {
  bool is_signed;
  bool varies; /* whether each element has parameters of its own */
  const float* scale;
  const float* zero;
} fer_byte_scaling;

/* A level is a rounded value plus `zero`, held to [low, high]. */
typedef struct fer_levels {
  float zero;
  float low;
  float high;
} fer_levels;

typedef struct fer_byte_sum {
  bool is_signed;
  float term_scales[2];
  float term_zeros[2];
  float scale;
  fer_levels levels;
} fer_byte_sum;

typedef struct fer_range {
  float low;
  float high;
} fer_range;

typedef struct fer_quantise_routines {
  void (*quantise)(const fer_byte_scaling* scaling, uint8_t* to, const float* from, int64_t count);
  void (*dequantise)(const fer_byte_scaling* scaling, float* to, const uint8_t* from,
                     int64_t count);
  /* `to` may be either term. */
  void (*add)(const fer_byte_sum* sum, uint8_t* to, const uint8_t* a, const uint8_t* b,
              int64_t count);
  /* Widens `range` to hold the values, but for NaNs. It must hold 0 already. */
  void (*widen_range)(fer_range* range, const float* values, int64_t count);
} fer_quantise_routines;

FER_SIMD_DECLARE(fer_quantise_routines, fer_quantise);

#endif
