/* A convolution in which each channel reads only its own. An invocation takes four channels of one
 * position. `x` is [positions, quads] and `weights` is [taps, quads]. */
#include "include/epilogue.glsl"
#include "include/sliding.glsl"

INPUT x;
INPUT weights;
CONSTANT SIDE; /* of a small square kernel, whose loads then all go out at once; else 0 */
PARAMETER uint positions;
PARAMETER uint channels;

vec4 tap_product(uvec4 at, uint rank, uint tap, uint quads, uint quad) {
  const bool is_inside = is_in_input(at, rank);
  const vec4 value = load4(x, is_inside ? at.w * quads + quad : 0u);
  return is_inside ? value * load4(weights, tap * quads + quad) : vec4(0.0);
}

void main() {
  const uint quads = (p.channels + 3u) / 4u;
  const uint position = item_index() / quads;
  if (position >= p.positions) {
    return;
  }
  const uint quad = item_index() - position * quads;
  const uint channel = quad * 4u;
  const uint index = position * p.channels + channel;
  const vec4 addend = addend_at(index, channel, p.channels - channel);
  const uvec4 origin = window_origin(position, SIDE != 0u ? 2u : 3u);
  vec4 sum = vec4(0.0);
  if (SIDE != 0u) {
    UNROLL for (uint tap = 0u; tap < SIDE * SIDE; tap++) {
      sum += tap_product(origin + square_tap(tap, max(SIDE, 1u)), 2u, tap, quads, quad);
    }
  } else {
    for (uint tap = 0u; tap < KERNEL_SIZE(0) * KERNEL_SIZE(1) * KERNEL_SIZE(2); tap++) {
      sum += tap_product(origin + window_tap(tap, 3u), 3u, tap, quads, quad);
    }
  }
  store_result(index, p.channels - channel, sum, addend);
}
