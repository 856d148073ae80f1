/* A tensor seen as [outer, length, inner], for operators that work along one axis. */
#ifndef FERRULE_CORE_RUNTIME_LANES_H_
#define FERRULE_CORE_RUNTIME_LANES_H_

#include "core/ops/rules.h"
#include "core/runtime/kernel.h"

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

#endif
