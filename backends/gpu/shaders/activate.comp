/* An activation of every element. */
#include "include/activation.glsl"
#include "include/walk.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint kind;
PARAMETER float alpha;
PARAMETER float beta;

void main() {
  if (item_index() >= WALK_COUNT) {
    return;
  }
  const uvec4 at = walk_offsets(item_index());
  if (QUADS != 0u) {
    store4(y, at.x / 4u, activate4(p.kind, p.alpha, p.beta, load4(x, at.y / 4u)));
  } else {
    store(y, at.x, activate(p.kind, p.alpha, p.beta, load(x, at.y)));
  }
}
