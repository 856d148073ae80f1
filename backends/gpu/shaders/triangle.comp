/* Trilu. */
#include "include/moves.glsl"
#include "include/whole.glsl"

INPUT x;
INPUT diagonal;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint rows;
PARAMETER uint columns;
PARAMETER uint upper;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uvec2 edge = TYPE(diagonal) != 0u ? load_words2(diagonal, 0u) : WHOLE(0u);
  const uvec2 own = whole_subtract(WHOLE(item % p.columns), WHOLE(item / p.columns % p.rows));
  const uint type = uint(FER_INT64);
  if (p.upper != 0u ? whole_less(type, own, edge) : whole_less(type, edge, own)) {
    store_bits(y, item, uvec2(0u));
  } else {
    move_one(item, item);
  }
}
