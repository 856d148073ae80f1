/* An activation of every element. Each invocation takes four. */
#include "include/activation.glsl"

INPUT x;
OUTPUT y;
CONSTANT KIND;
PARAMETER uint count;
PARAMETER float alpha;
PARAMETER float beta;

void main() {
  const uint quad = item_index();
  if (quad < p.count / 4u) {
    store4(y, quad, activate4(KIND, p.alpha, p.beta, load4(x, quad)));
    return;
  }
  for (uint index = quad * 4u; index < p.count; index++) {
    store(y, index, activate(KIND, p.alpha, p.beta, load(x, index)));
  }
}
