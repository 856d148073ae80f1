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

/* For known shapes that have passed the operator's rule. */
fer_granularity fer_granularity_of(const fer_node* node, const fer_shape* data,
                                   const fer_shape* scale);

#endif
