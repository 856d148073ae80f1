/* TensorScatter: writes `x`, as [batch, rows, extent, inner], into a cache with `capacity` in place
 * of `extent`. A sample that does not fit is left out. */
#include "include/moves.glsl"
#include "include/whole.glsl"
#include "include/fault.glsl"

INPUT x;
INPUT starts;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint rows;
PARAMETER uint extent;
PARAMETER uint inner;
PARAMETER uint capacity;
PARAMETER uint circular;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint row = item / p.inner / p.extent;
  uvec2 start = TYPE(starts) != 0u ? load_words2(starts, row / p.rows) : WHOLE(0u);
  if (p.circular != 0u) {
    const uvec2 rest = whole_divide(uint(FER_INT64), start, WHOLE(p.capacity)).zw;
    start = whole_floored(uint(FER_INT64), rest, WHOLE(p.capacity));
  } else if (start.y != 0u || start.x > p.capacity - p.extent) {
    report_index(start, p.capacity - p.extent + 1u);
    return;
  }
  const uint position = (start.x + item / p.inner % p.extent) % p.capacity;
  move_one((row * p.capacity + position) * p.inner + item % p.inner, item);
}
