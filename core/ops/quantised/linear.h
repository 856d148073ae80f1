/* How the scales of QuantizeLinear and DequantizeLinear lie over their data. */
#ifndef FERRULE_CORE_OPS_QUANTISED_LINEAR_H_
#define FERRULE_CORE_OPS_QUANTISED_LINEAR_H_

#include "core/graph/attribute.h"

/* The data seen as [outer, length, inner]. The element at (o, l, i) takes the parameter at
 * o * outer_stride + l / block * block_stride + i * inner_stride. */
typedef struct fer_granularity {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t block;
  int64_t outer_stride;
  int64_t block_stride;
  int64_t inner_stride; /* 0 or 1 */
} fer_granularity;

static inline int64_t fer_parameter_index(const fer_granularity* sizes, int64_t element) {
  const int64_t line = element / sizes->inner;
  return (line / sizes->length * sizes->outer_stride) +
         (line % sizes->length / sizes->block * sizes->block_stride) +
         (element % sizes->inner * sizes->inner_stride);
}

/* For known shapes that have passed the operator's rule. */
fer_granularity fer_granularity_of(const fer_node* node, const fer_shape* data,
                                   const fer_shape* scale);

#endif
