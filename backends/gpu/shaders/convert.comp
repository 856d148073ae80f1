/* Cast. */
#include "include/convert.glsl"
#include "include/walk.glsl"

INPUT x;
OUTPUT y;

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  if (IS_FLOAT(TYPE(x)) || IS_FLOAT(TYPE(y))) {
    store_real(y, at.x, load_real(x, at.y));
  } else {
    const uvec2 value = load_whole(x, at.y);
    store_bits(y, at.x, TYPE(y) == FER_BOOL ? WHOLE(whole_is_zero(value) ? 0u : 1u) : value);
  }
}
