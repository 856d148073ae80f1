/* LRN, over the middle axis of [batch, channels, inner]. */
#include "include/arithmetic.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint channels;
PARAMETER uint inner;
PARAMETER uint before;
PARAMETER uint after;
PARAMETER float alpha;
PARAMETER float beta;
PARAMETER float bias;

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint channel = item / p.inner % p.channels;
  const uint last = item + min(p.after, p.channels - 1u - channel) * p.inner;
  float squares = 0.0;
  for (uint at = item - min(p.before, channel) * p.inner; at <= last; at += p.inner) {
    squares += load(x, at) * load(x, at);
  }
  store(y, item, load(x, item) / power_of(p.bias + p.alpha * squares, p.beta));
}
