/* The plain definition of each binary operator, for every numeric type. */
#ifndef FERRULE_BACKENDS_CPU_MATH_ARITHMETIC_H_
#define FERRULE_BACKENDS_CPU_MATH_ARITHMETIC_H_

#include "backends/cpu/broadcast.h"
#include "core/ops/math/binary.h"

typedef struct fer_arithmetic {
  fer_binary_kind kind; /* comes first, so that the struct can stand for it as a context */
  fer_dtype inputs[2];  /* they differ only for Pow */
  fer_dtype output;
} fer_arithmetic;

/* A fer_tile_function whose context is a fer_arithmetic. */
void fer_arithmetic_tile(const fer_tile* tile, const void* context);

#endif
