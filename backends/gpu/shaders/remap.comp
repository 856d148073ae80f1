/* Pad and nearest Resize. Along each changed axis, a table gives the input position for each output
 * position, or a negative one for the filler. Axes come innermost first. */
#include "include/moves.glsl"

INPUT x;
INPUT table;
INPUT filler; /* zero if it is not bound */
OUTPUT y;
CONSTANT QUADS;
PARAMETER uint count;
PARAMETER uint rank;
PARAMETER uint sizes[8];
PARAMETER uint strides[8];
PARAMETER int rows[8]; /* where each axis starts in the table; negative if it is unchanged */

void fill(uint to) {
  if (TYPE(filler) == 0u) {
    store_bits(y, to, uvec2(0u));
  } else if (TYPE(filler) == TYPE(y)) {
    store_bits(y, to, load_bits(filler, 0u));
  } else {
    store(y, to, load(filler, 0u));
  }
}

void main() {
  const uint width = QUADS != 0u ? 4u : 1u;
  if (item_index() >= p.count / width) {
    return;
  }
  const uint to = item_index() * width;
  uint rest = to;
  uint from = 0u;
  bool is_outside = false;
  UNROLL for (uint axis = 0u; axis < 8u; axis++) {
    if (axis < p.rank) {
      const uint position = rest % p.sizes[axis];
      const uint source = p.rows[axis] < 0 ? position : load_word(table, uint(p.rows[axis]) + position);
      rest /= p.sizes[axis];
      from += source * p.strides[axis];
      is_outside = is_outside || int(source) < 0;
    }
  }
  if (!is_outside) {
    move(QUADS, to, from);
    return;
  }
  for (uint index = 0u; index < width; index++) {
    fill(to + index);
  }
}
