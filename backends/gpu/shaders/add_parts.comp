/* Finishes a product whose depth was shared out among groups. An invocation takes four channels. */
#include "include/epilogue.glsl"

INPUT sums;
PARAMETER uint rows;
PARAMETER uint channels;
PARAMETER uint parts;

void main() {
  const uint quads = (p.channels + 3u) / 4u;
  const uint row = item_index() / quads;
  if (row >= p.rows) {
    return;
  }
  const uint channel = (item_index() - row * quads) * 4u;
  const uint index = row * p.channels + channel;
  const uint count = p.channels - channel;
  const vec4 addend = addend_at(index, channel, count);
  vec4 sum = vec4(0.0);
  for (uint part = 0u; part < p.parts; part++) {
    sum += load_up_to(sums, part * p.rows * p.channels + index, count);
  }
  store_result(index, count, sum, addend);
}
