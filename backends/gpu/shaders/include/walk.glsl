/* Steps through up to four operands at once, as kernels/walk.c encodes them. */
#include "backends/gpu/kernels/walk.h"

CONSTANT QUADS; /* whether an item is four neighbours, not one element */
PARAMETER uint walk[29];

#define WALK_COUNT p.walk[0]

uvec4 walk_words(uint first) {
  return uvec4(p.walk[first], p.walk[first + 1u], p.walk[first + 2u], p.walk[first + 3u]);
}

#define WALK_STRIDES(axis) walk_words(uint(FER_WALK_STRIDES) + 4u * (axis))

/* Where an item starts in each operand, in elements. The output comes first. */
uvec4 walk_offsets(uint item) {
  uvec4 offsets = walk_words(uint(FER_WALK_STARTS));
  uint rest = item;
  UNROLL for (uint axis = 0u; axis < 4u; axis++) {
    const uint size = p.walk[uint(FER_WALK_SIZES) + axis];
    uint outer = 0u;
    if (rest >= size) {
      outer = rest / size;
    }
    offsets += (rest - outer * size) * WALK_STRIDES(axis);
    rest = outer;
  }
  return offsets + rest * WALK_STRIDES(4u);
}

/* An item of input number `n`, which may be one element that is broadcast. */
#define walk_load4(b, n, offset) \
  (p.walk[FER_WALK_STRIDES + (n)] == 0u ? vec4(load(b, offset)) : load4(b, (offset) / 4u))
