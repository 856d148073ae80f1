/* MaxUnpool, into an output that holds zeros. */
#include "include/moves.glsl"
#include "include/fault.glsl"

INPUT x;
INPUT indices;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint capacity;

void main() {
  if (item_index() >= p.count) {
    return;
  }
  const uvec2 index = load_words2(indices, item_index());
  if (index.y != 0u || index.x >= p.capacity) {
    report_index(index, p.capacity);
  } else {
    move_one(index.x, item_index());
  }
}
