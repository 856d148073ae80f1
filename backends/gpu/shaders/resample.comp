/* Filters the middle axis of [outer, source_extent, inner], where `inner` counts items. For each
 * output position the table has `taps` pairs of an input position and a weight. */
#include "include/quads.glsl"

INPUT x;
INPUT table;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint source_extent;
PARAMETER uint extent;
PARAMETER uint inner;
PARAMETER uint taps;
PARAMETER float outside;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint row = item / p.inner;
  const uint start = (row / p.extent) * p.source_extent * p.inner + item % p.inner;
  const uint first = (row % p.extent) * p.taps;
  vec4 sum = vec4(p.outside);
  if (int(load_words2(table, first).x) >= 0) {
    sum = vec4(0.0);
    for (uint tap = 0u; tap < p.taps; tap++) {
      const uvec2 entry = load_words2(table, first + tap);
      sum += uintBitsToFloat(entry.y) * load_item(x, start + entry.x * p.inner);
    }
  }
  store_item(y, item, sum);
}
