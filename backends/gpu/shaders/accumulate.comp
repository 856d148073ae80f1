/* CumSum and CumProd along the middle axis of [outer, extent, inner], in order. */
#include "include/whole.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint lanes;
PARAMETER uint extent;
PARAMETER uint inner;
PARAMETER uint multiplies;
PARAMETER uint exclusive;
PARAMETER uint reverse;

void main() {
  const uint lane = item_index();
  if (lane >= p.lanes) {
    return;
  }
  const uint start = (lane / p.inner) * p.extent * p.inner + lane % p.inner;
  float real = float(p.multiplies);
  uvec2 whole = WHOLE(p.multiplies);
  for (uint done = 0u; done < p.extent; done++) {
    const uint at = start + (p.reverse != 0u ? p.extent - 1u - done : done) * p.inner;
    if (IS_FLOAT(TYPE(x))) {
      const float value = load(x, at);
      const float next = p.multiplies != 0u ? real * value : real + value;
      store(y, at, p.exclusive != 0u ? real : next);
      real = next;
    } else {
      const uvec2 value = load_whole(x, at);
      const uvec2 next = p.multiplies != 0u ? whole_multiply(whole, value) : whole_add(whole, value);
      store_bits(y, at, p.exclusive != 0u ? whole : next);
      whole = next;
    }
  }
}
