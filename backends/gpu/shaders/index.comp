/* Gathers from `x` into a dense `y`, or scatters a dense `x` into `y`. The dense tensor's axes come
 * innermost first, with their strides in the indexed tensor and in the indices. A tuple of `depth`
 * indices, each below its bound, then moves the position by multiples of `stride`.
 *
 * For an index out of range, a gather gives zero and a scatter does nothing. */
#include "core/ops/indexing.h"
#include "include/arithmetic.glsl"
#include "include/moves.glsl"
#include "include/whole.glsl"
#include "include/fault.glsl"

INPUT x;
INPUT indices;
OUTPUT y;
CONSTANT QUADS;
CONSTANT REDUCTION; /* any but replacing needs a float32 `y`; an unbound `x` is then all ones */
PARAMETER uint scatters;
PARAMETER uint count;
PARAMETER uint sizes[6];
PARAMETER uint data_strides[6];
PARAMETER uint index_strides[6];
PARAMETER uint depth;
PARAMETER uint bounds[6];
PARAMETER uint stride;
PARAMETER uint band_start; /* the part of the indexed tensor that is bound */
PARAMETER uint band_size;

/* Negative if an index is out of range. */
int read_tuple(uint first) {
  uint tuple = 0u;
  bool is_valid = true;
  UNROLL for (uint place = 0u; place < 6u; place++) {
    if (place < p.depth) {
      const uvec2 given = load_whole(indices, first + place);
      const uvec2 index = int(given.y) < 0 ? whole_add(given, WHOLE(p.bounds[place])) : given;
      if (index.y != 0u || index.x >= p.bounds[place]) {
        report_index(given, p.bounds[place]);
        is_valid = false;
      }
      tuple = tuple * p.bounds[place] + index.x;
    }
  }
  return is_valid ? int(tuple) : -1;
}

float reduced(float a, float b) {
  if (REDUCTION == FER_SCATTER_MAX || REDUCTION == FER_SCATTER_MIN) {
    return REDUCTION == FER_SCATTER_MAX ? larger_of(a, b) : smaller_of(a, b);
  }
  return REDUCTION == FER_SCATTER_MULTIPLY ? a * b : a + b;
}

void reduce_into(uint at, float update) {
  uint found = load_word(y, at);
  uint expected;
  do {
    expected = found;
    found = swap_word(y, at, expected, floatBitsToUint(reduced(uintBitsToFloat(expected), update)));
  } while (found != expected);
}

void main() {
  const uint width = QUADS != 0u ? 4u : 1u;
  if (item_index() >= p.count / width) {
    return;
  }
  const uint dense = item_index() * width;
  uint rest = dense;
  uvec2 at = uvec2(0u);
  UNROLL for (uint axis = 0u; axis < 6u; axis++) {
    if (rest != 0u) {
      at += (rest % p.sizes[axis]) * uvec2(p.data_strides[axis], p.index_strides[axis]);
      rest /= p.sizes[axis];
    }
  }
  const int tuple = read_tuple(at.y);
  const uint indexed = at.x + uint(tuple) * p.stride - p.band_start;
  const bool scatters = p.scatters != 0u;
  if (tuple >= 0 && indexed < p.band_size) {
    if (REDUCTION != FER_SCATTER_REPLACE) {
      reduce_into(indexed, TYPE(x) != 0u ? load(x, dense) : 1.0);
    } else {
      move(QUADS, scatters ? indexed : dense, scatters ? dense : indexed);
    }
  }
  for (uint index = 0u; tuple < 0 && !scatters && index < width; index++) {
    store_bits(y, dense + index, uvec2(0u));
  }
}
