/* Sharing the lanes of a tensor among threads. */
#ifndef FERRULE_BACKENDS_CPU_MATH_LANES_H_
#define FERRULE_BACKENDS_CPU_MATH_LANES_H_

#include "backends/cpu/math/wide.h"
#include "core/runtime/lanes.h"

/* Up to FER_CHUNK lanes that lie side by side. */
typedef struct fer_bundle {
  int64_t start;      /* of its first element */
  int64_t first_lane; /* in [0, outer * inner) */
  int64_t width;
} fer_bundle;

static inline fer_bundle fer_bundle_at(const fer_lanes* lanes, int64_t index) {
  const int64_t across = fer_divide_up(lanes->inner, FER_CHUNK);
  const int64_t outer = index / across;
  const int64_t column = index % across * FER_CHUNK;
  return (fer_bundle){(outer * lanes->length * lanes->inner) + column,
                      (outer * lanes->inner) + column, fer_min(FER_CHUNK, lanes->inner - column)};
}

/* Runs `task` over the indices of all bundles, with the call as its context. */
static inline void fer_split_bundles(fer_call* call, const fer_lanes* lanes, int cost,
                                     fer_task task) {
  fer_threads_split(call->threads, lanes->outer * fer_divide_up(lanes->inner, FER_CHUNK),
                    cost * lanes->length * fer_min(lanes->inner, FER_CHUNK), task, call);
}

#endif
