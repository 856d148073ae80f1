/* Functions of two elements, whose operands broadcast. Integers wrap round, and their division or
 * remainder by zero gives zero. */
#ifndef FERRULE_CORE_OPS_MATH_BINARY_H_
#define FERRULE_CORE_OPS_MATH_BINARY_H_

#include "core/ops/op.h"

typedef enum fer_binary_kind {
  FER_BINARY_ADD,
  FER_BINARY_SUB,
  FER_BINARY_MUL,
  FER_BINARY_DIV,
  FER_BINARY_MIN,
  FER_BINARY_MAX,
  FER_BINARY_PRELU,
  FER_BINARY_POW,
  FER_BINARY_MOD,  /* has the divisor's sign */
  FER_BINARY_FMOD, /* has the dividend's sign */
  FER_BINARY_SHIFT_LEFT,
  FER_BINARY_SHIFT_RIGHT,
  FER_BINARY_AND, /* these three serve both booleans and integers' bits */
  FER_BINARY_OR,
  FER_BINARY_XOR,
  FER_BINARY_EQUAL, /* the comparisons come last */
  FER_BINARY_LESS,
  FER_BINARY_LESS_OR_EQUAL,
  FER_BINARY_GREATER,
  FER_BINARY_GREATER_OR_EQUAL,
  FER_BINARY_COUNT,
} fer_binary_kind;

/* For an analysed node of this family. */
fer_binary_kind fer_binary_kind_of(const fer_node* node);

/* The `elements` rules of the family, and of Where. */
void fer_binary_elements(const fer_inference* inference, fer_dim* out_elements);
void fer_where_elements(const fer_inference* inference, fer_dim* out_elements);

#endif
