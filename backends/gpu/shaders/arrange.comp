/* Makes four strided axes dense, and pads the last with zeros to `pitch` elements. An invocation
 * takes four elements. */
INPUT x;
OUTPUT y;
CONSTANT WHOLE_QUADS;
PARAMETER uint sizes[4];
PARAMETER uint strides[4];
PARAMETER uint pitch;

float element(uint start, uint at) {
  return at < p.sizes[3] ? load(x, start + at * p.strides[3]) : 0.0;
}

void main() {
  const uint quads = (p.pitch + 3u) / 4u;
  const uint line = item_index() / quads;
  const uint plane = line / p.sizes[2];
  const uint outer = plane / p.sizes[1];
  if (outer >= p.sizes[0]) {
    return;
  }
  const uint at = (item_index() - line * quads) * 4u;
  const uint start = outer * p.strides[0] + (plane - outer * p.sizes[1]) * p.strides[1] +
                     (line - plane * p.sizes[2]) * p.strides[2];
  const vec4 values = vec4(element(start, at), element(start, at + 1u), element(start, at + 2u),
                           element(start, at + 3u));
  if (WHOLE_QUADS != 0u) {
    store4(y, item_index(), values);
    return;
  }
  for (uint lane = 0u; lane < min(p.pitch - at, 4u); lane++) {
    store(y, line * p.pitch + at + lane, component(values, lane));
  }
}
