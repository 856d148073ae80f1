/* OneHot, into [outer, depth, inner]. `x` holds the two values. */
#include "include/convert.glsl"
#include "include/moves.glsl"

INPUT x;
INPUT indices;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint depth;
PARAMETER uint inner;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint at = item / p.inner / p.depth * p.inner + item % p.inner;
  const uvec2 given = IS_FLOAT(TYPE(indices)) ? whole_of_real(uint(FER_INT64), load_real(indices, at))
                                              : load_whole(indices, at);
  const bool counts_back = TYPE(indices) != FER_UINT64 && int(given.y) < 0;
  const uvec2 index = counts_back ? whole_add(given, WHOLE(p.depth)) : given;
  move_one(item, whole_equal(index, WHOLE(item / p.inner % p.depth)) ? 1u : 0u);
}
