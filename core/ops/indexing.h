/* What kernels share with the rules of the operators that gather and scatter. */
#ifndef FERRULE_CORE_OPS_INDEXING_H_
#define FERRULE_CORE_OPS_INDEXING_H_

#include "core/ops/op.h"

typedef enum fer_scatter_reduction {
  FER_SCATTER_REPLACE,
  FER_SCATTER_ADD,
  FER_SCATTER_MULTIPLY,
  FER_SCATTER_MAX,
  FER_SCATTER_MIN,
  FER_SCATTER_MEAN,
} fer_scatter_reduction;

fer_status fer_read_scatter_reduction(const fer_node* node, fer_scatter_reduction* out_reduction);

/* The "axis" attribute, made positive, of a node whose shape rule has passed. */
static inline int fer_checked_axis(const fer_node* node, int64_t fallback, int rank) {
  const int64_t axis = fer_node_integer(node, "axis", fallback);
  return (int)(axis < 0 ? axis + rank : axis);
}

#endif
