/* Writes `x`, as [rows, positions, width], into a cache that is [length, rows, width]: from the
 * positions in `starts`, or else at its end. Without `x`, it clears elements from `first` on. */
#include "include/whole.glsl"
#include "include/fault.glsl"

INPUT x;
INPUT starts;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint first;
PARAMETER uint rows;
PARAMETER uint rows_per_item;
PARAMETER uint positions;
PARAMETER uint width;
PARAMETER uint last_start;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  if (TYPE(x) == 0u) {
    store(y, p.first + item, 0.0);
    return;
  }
  const uint row = item / p.width / p.positions;
  const uvec2 start =
      TYPE(starts) != 0u ? load_words2(starts, row / p.rows_per_item) : WHOLE(p.last_start);
  if (start.y != 0u || start.x > p.last_start) {
    report_index(start, p.last_start + 1u);
    return;
  }
  const uint position = start.x + item / p.width % p.positions;
  store(y, (position * p.rows + row) * p.width + item % p.width, load(x, item));
}
