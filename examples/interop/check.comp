#version 450
// Reads the bars of a result, and notes the number that they show. Only that goes to the host.
#include "frame.glsl"

layout(local_size_x = 1) in;

layout(binding = 1) buffer Log { uint numbers_seen[]; };

void main() {
  uint seen = 0;
  for (uint bit = 0; bit < BITS; bit++) {
    const uint middle = STRIP_HEIGHT / 2 * frame.width + (2 * bit + 1) * frame.width / (2 * BITS);
    seen |= uint(unpackUnorm4x8(pixels[middle]).g > 0.5) << bit;
  }
  numbers_seen[frame.number] = seen;
}
