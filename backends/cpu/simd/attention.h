/* The steps of attention in blocks that are not matrix products. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_ATTENTION_H_
#define FERRULE_BACKENDS_CPU_SIMD_ATTENTION_H_

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/isa.h"

/* The softmax of a row so far: its largest score, and the sum of exp(score - largest). */
typedef struct fer_running_softmax {
  float largest;
  float sum;
} fer_running_softmax;

typedef struct fer_score_block {
  float* scores; /* each row has room for a whole number of vectors */
  int64_t score_step;
  int64_t rows;
  int64_t keys;
  fer_running_softmax* states;
  float* sums; /* of the values, weighted by the earlier blocks' scores; NULL in the first block */
  int64_t sum_step;
  int64_t value_size;
} fer_score_block;

typedef struct fer_attention_routines {
  /* Turns scores into weights that are not yet normalised, and rescales the sums to match. */
  void (*weigh)(const fer_score_block* block);

  /* to[i] = scale * (query . keys[i]) */
  void (*dots)(float* to, const float* query, const float* keys, int64_t key_step, int64_t count,
               int64_t size, float scale);

  void (*multiply_row)(float* row, int64_t count, float factor);

  /* Copies `rows` rows of `count` floats, and pads each with zeros to whole vectors. */
  void (*copy_rows)(float* to, int64_t to_step, const float* from, int64_t from_step, int64_t rows,
                    int64_t count);
} fer_attention_routines;

FER_SIMD_DECLARE(fer_attention_routines, fer_attention_steps);

#endif
