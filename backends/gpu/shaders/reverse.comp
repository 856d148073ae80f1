/* ReverseSequence. Strides count elements. */
#include "include/moves.glsl"
#include "include/fault.glsl"

INPUT x;
INPUT lengths;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint batches;
PARAMETER uint batch_stride;
PARAMETER uint steps;
PARAMETER uint step_stride;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uvec2 reversed = load_words2(lengths, item / p.batch_stride % p.batches);
  if (reversed.y != 0u || reversed.x > p.steps) {
    report_index(reversed, p.steps + 1u);
    return;
  }
  const uint time = item / p.step_stride % p.steps;
  const uint source = time < reversed.x ? reversed.x - 1u - time : time;
  move_one(item, item + (source - time) * p.step_stride);
}
