#include "core/ops/math/binary.h"

/* The result of a comparison, as a bool's bits. */
uvec2 compared(uint kind, bool is_less, bool is_equal, bool is_greater) {
  const bool if_less = kind == FER_BINARY_LESS || kind == FER_BINARY_LESS_OR_EQUAL;
  const bool if_greater = kind == FER_BINARY_GREATER || kind == FER_BINARY_GREATER_OR_EQUAL;
  const bool if_equal = kind != FER_BINARY_LESS && kind != FER_BINARY_GREATER;
  const bool holds = (if_less && is_less) || (if_equal && is_equal) || (if_greater && is_greater);
  return uvec2(holds ? 1u : 0u, 0u);
}
