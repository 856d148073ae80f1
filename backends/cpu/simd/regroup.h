/* Fills one vector of each row of a matrix from any columns of others. Steps count floats. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_REGROUP_H_
#define FERRULE_BACKENDS_CPU_SIMD_REGROUP_H_

#include <stdint.h>

#include "backends/cpu/isa.h"

enum { FER_MOST_LANES = 16 };

/* What one vector of a source gives: lane i takes its float lanes[i], unless that is -1. */
typedef struct fer_pick {
  int32_t lanes[FER_MOST_LANES];
  int source;
  int64_t step; /* of the source's rows, which may be shorter than a vector */
  int64_t column;
} fer_pick;

typedef struct fer_picked_vector {
  fer_pick* picks;
  int pick_count;
  int lanes; /* those that exist */
  int output;
  int64_t step;
  int64_t column;
} fer_picked_vector;

typedef struct fer_regroup_routines {
  int lanes;
  void (*fill)(const fer_picked_vector* vector, const float* const* sources, float* output,
               int64_t first_row, int64_t end_row);
} fer_regroup_routines;

FER_SIMD_DECLARE(fer_regroup_routines, fer_regroup);

#endif
