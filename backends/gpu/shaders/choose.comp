/* Where. The three have one type, or are floats of different widths. */
#include "include/walk.glsl"

INPUT condition;
INPUT a;
INPUT b;
OUTPUT y;

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  const bool holds = load_bits(condition, at.y).x != 0u;
  if (TYPE(a) == TYPE(y) && TYPE(b) == TYPE(y)) {
    store_bits(y, at.x, holds ? load_bits(a, at.z) : load_bits(b, at.w));
  } else {
    store(y, at.x, holds ? load(a, at.z) : load(b, at.w));
  }
}
