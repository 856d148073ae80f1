/* A strided copy. */
#include "include/moves.glsl"
#include "include/walk.glsl"

INPUT x;
OUTPUT y;

void main() {
  if (item_index() < WALK_COUNT) {
    const uvec4 at = walk_offsets(item_index());
    move(QUADS, at.x, at.y);
  }
}
