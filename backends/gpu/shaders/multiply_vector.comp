/* A product of very few rows, which is all reading of `b`. LANES invocations share the depth of
 * four columns of one row. */
#include "include/product.glsl"

CONSTANT LANES;
SHARED vec4 sums[GROUP_X];

void main() {
  const uvec4 tile = tile_place(1u, GROUP_X / LANES * 4u);
  const uint lane = LOCAL_ID.x % LANES;
  const uint column = LOCAL_ID.x / LANES * 4u;
  const uint end = tile.w < p.batches ? p.depth : 0u;
  const uint row = row_place(a_start(tile.w), tile.x).w;
  const uint start = b_start(tile.w);
  const uint first = tile.y + column;
  const uvec4 starts = uvec4(column_start(start, first), column_start(start, first + 1u),
                             column_start(start, first + 2u), column_start(start, first + 3u));
  vec4 sum = vec4(0.0);
  for (uint chunk = lane; chunk < end; chunk += LANES) {
    const vec4 left = load4(a, row + chunk);
    sum += vec4(dot(left, load4(b, starts.x + chunk)), dot(left, load4(b, starts.y + chunk)),
                dot(left, load4(b, starts.z + chunk)), dot(left, load4(b, starts.w + chunk)));
  }
  sums[LOCAL_ID.x] = sum;
  group_barrier();
  if (lane < 8u) {
    for (uint other = 8u; other < LANES; other += 8u) {
      sum += sums[LOCAL_ID.x + other];
    }
    sums[LOCAL_ID.x] = sum;
  }
  group_barrier();
  if (lane == 0u) {
    for (uint other = 1u; other < 8u; other++) {
      sum += sums[LOCAL_ID.x + other];
    }
    finish_in_tile(tile, 0u, column, sum);
  }
}
