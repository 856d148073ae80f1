/* QuantizeLinear; or DequantizeLinear, if `y` holds floats. See fer_granularity. */
#include "include/arithmetic.glsl"
#include "include/convert.glsl"

INPUT x;
INPUT scales;
INPUT zeros;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint extent;
PARAMETER uint inner;
PARAMETER uint block;
PARAMETER uint outer_stride;
PARAMETER uint block_stride;
PARAMETER uint inner_stride;
PARAMETER uint precision_type; /* of the division */
PARAMETER float lowest;
PARAMETER float highest;

float rounded(float value) {
  return p.precision_type == FER_FLOAT16 ? real_of_half(half_bits(value)) : value;
}

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint row = item / p.inner;
  const uint at = (row / p.extent) * p.outer_stride + (row % p.extent) / p.block * p.block_stride +
                  (item % p.inner) * p.inner_stride;
  const uvec2 zero = TYPE(zeros) != 0u ? load_whole(zeros, at) : WHOLE(0u);
  const float scale = load_real(scales, at);
  if (IS_FLOAT(TYPE(y))) {
    const uvec2 level = whole_subtract(load_whole(x, item), zero);
    store_real(y, item, real_of_whole(uint(FER_INT64), level) * scale);
  } else {
    const float ratio = rounded(quotient_of(rounded(load_real(x, item)), rounded(scale)));
    const float level = is_nan(ratio) ? p.lowest : roundEven(ratio) + float(int(zero.x));
    store_bits(y, item, WHOLE(uint(int(clamp(level, p.lowest, p.highest)))));
  }
}
