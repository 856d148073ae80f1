/* The end of a deconvolution: each output adds up the taps that land on it. `products` is
 * [input positions, groups, taps, channels of a group]. An invocation takes four channels. */
#include "include/epilogue.glsl"
#include "include/sliding.glsl"

INPUT products;
PARAMETER uint positions;
PARAMETER uint groups;
PARAMETER uint channels;

#define NOWHERE 0xffffffffu

/* The input coordinate from which a tap lands on `coordinate`. */
#define SOURCE(axis, coordinate, tap) \
  source_of((coordinate) + PADDING(axis) - (tap) * DILATION(axis), STRIDE(axis), INPUT_SIZE(axis))

uint source_of(uint reach, uint stride, uint size) {
  const uint source = reach / stride;
  return int(reach) >= 0 && source * stride == reach && source < size ? source : NOWHERE;
}

void main() {
  const uint quads = (p.channels + 3u) / 4u;
  const uint row = item_index() / quads;
  const uint position = row / p.groups;
  if (position >= p.positions) {
    return;
  }
  const uint group = row - position * p.groups;
  const uint channel = (item_index() - row * quads) * 4u;
  const uint count = p.channels - channel;
  const uint taps = KERNEL_SIZE(0) * KERNEL_SIZE(1) * KERNEL_SIZE(2);
  const uvec4 at = output_coordinates(position, 3u);
  vec4 sum = vec4(0.0);
  for (uint outer = 0u; outer < KERNEL_SIZE(0) * KERNEL_SIZE(1); outer++) {
    const uint plane = SOURCE(0, at.x, outer / KERNEL_SIZE(1));
    const uint line = SOURCE(1, at.y, outer % KERNEL_SIZE(1));
    for (uint inner = 0u; inner < KERNEL_SIZE(2) && plane != NOWHERE && line != NOWHERE; inner++) {
      const uint column = SOURCE(2, at.z, inner);
      if (column != NOWHERE) {
        const uint source = input_position(at.w, plane, line, column) * p.groups + group;
        const uint tap = outer * KERNEL_SIZE(2) + inner;
        sum += load_up_to(products, (source * taps + tap) * p.channels + channel, count);
      }
    }
  }
  finish(row * p.channels + channel, group * p.channels + channel, count, sum);
}
