/* Tiles of float32 binary operators. The output may be an input of the same size. Only `logic`
 * reads its context. */
#ifndef FERRULE_BACKENDS_CPU_SIMD_BINARY_H_
#define FERRULE_BACKENDS_CPU_SIMD_BINARY_H_

#include "backends/cpu/broadcast.h"
#include "backends/cpu/isa.h"
#include "core/ops/math/binary.h"

typedef struct fer_binary_routines {
  fer_tile_function of_kind[FER_BINARY_COUNT]; /* NULL for the kinds that have no fast form */
  fer_tile_function square;                    /* these two are of input 0 */
  fer_tile_function cube;
  fer_tile_function where; /* for any elements of four bytes */
                           /* And, Or or Xor of booleans. Its context is the fer_binary_kind. */
  fer_tile_function logic;
} fer_binary_routines;

FER_SIMD_DECLARE(fer_binary_routines, fer_binary);

#endif
