/* The Reduce operators. */
#ifndef FERRULE_CORE_OPS_MATH_REDUCE_H_
#define FERRULE_CORE_OPS_MATH_REDUCE_H_

#include "core/ops/op.h"

typedef enum fer_reduce_kind {
  FER_REDUCE_SUM,
  FER_REDUCE_MEAN,
  FER_REDUCE_LOG_SUM,
  FER_REDUCE_L1,
  FER_REDUCE_L2,
  FER_REDUCE_SUM_SQUARE,
  FER_REDUCE_MAX,
  FER_REDUCE_MIN,
  FER_REDUCE_PROD,
} fer_reduce_kind;

/* For an analysed node of this family. */
static inline fer_reduce_kind fer_reduce_kind_of(const fer_node* node) {
  return *(const fer_reduce_kind*)node->op->detail;
}

/* Gives a bit for each reduced axis of an input of `rank`, from the contents of the axes input. */
FER_MUST_CHECK fer_status fer_reduced_axes(const fer_node* node, const int64_t* axes, int64_t count,
                                           int rank, uint32_t* out_axes);

#endif
