/* A tensor seen as [outer, length, inner], for operators that work along one axis. */
#ifndef FERRULE_BACKENDS_CPU_MATH_LANES_H_
#define FERRULE_BACKENDS_CPU_MATH_LANES_H_

#include "backends/cpu/math/wide.h"
#include "core/ops/rules.h"

typedef struct fer_lanes {
  int64_t outer;
  int64_t length;
  int64_t inner;
} fer_lanes;

static inline fer_status fer_lanes_along(const fer_call* call, int64_t axis, fer_lanes* out_lanes) {
  const fer_shape* shape = &call->inputs[0].shape;
  int resolved = 0;
  FER_TRY(fer_resolve_axis(call->node, axis, shape->rank, &resolved));
  *out_lanes = (fer_lanes){fer_shape_product(shape, 0, resolved), shape->dims[resolved],
                           fer_shape_product(shape, resolved + 1, shape->rank)};
  return FER_OK;
}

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
