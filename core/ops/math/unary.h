/* Functions of one element, other than the activations of activation.h. */
#ifndef FERRULE_CORE_OPS_MATH_UNARY_H_
#define FERRULE_CORE_OPS_MATH_UNARY_H_

#include "core/ops/op.h"

typedef enum fer_unary_kind {
  FER_UNARY_ACTIVATION,
  FER_UNARY_ABS,
  FER_UNARY_NEG,
  FER_UNARY_SIGN,
  FER_UNARY_RECIPROCAL,
  FER_UNARY_SQRT,
  FER_UNARY_FLOOR,
  FER_UNARY_CEIL,
  FER_UNARY_ROUND,
  FER_UNARY_EXP,
  FER_UNARY_LOG,
  FER_UNARY_ERF,
  FER_UNARY_SIN,
  FER_UNARY_COS,
  FER_UNARY_TAN,
  FER_UNARY_ASIN,
  FER_UNARY_ACOS,
  FER_UNARY_ATAN,
  FER_UNARY_SINH,
  FER_UNARY_COSH,
  FER_UNARY_ASINH,
  FER_UNARY_ACOSH,
  FER_UNARY_ATANH,
  FER_UNARY_EXPM1,
  FER_UNARY_LOG1P,
  FER_UNARY_SHRINK,
  FER_UNARY_IS_NAN,
  FER_UNARY_IS_INF,
  FER_UNARY_NOT,
  FER_UNARY_BITWISE_NOT,
  FER_UNARY_COUNT,
} fer_unary_kind;

/* For an analysed node of this family. */
static inline fer_unary_kind fer_unary_kind_of(const fer_node* node) {
  return *(const fer_unary_kind*)node->op->detail;
}

#endif
