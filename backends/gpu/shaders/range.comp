/* Range. Its start and step are the bits of two floats, or of two 64-bit integers. */
#include "include/convert.glsl"

OUTPUT y;
PARAMETER uint count;
PARAMETER uint start[2];
PARAMETER uint delta[2];

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  if (IS_FLOAT(TYPE(y))) {
    const float start = uintBitsToFloat(p.start[0]);
    store_real(y, item, item == 0u ? start : fma(float(item), uintBitsToFloat(p.delta[0]), start));
  } else {
    const uvec2 advance = whole_multiply(WHOLE(item), uvec2(p.delta[0], p.delta[1]));
    store_bits(y, item, whole_add(uvec2(p.start[0], p.start[1]), advance));
  }
}
