/* A product of very few rows, which is all reading of `b`. LANES invocations share the depth of
 * four columns of one row. */
#include "include/product.glsl"

CONSTANT LANES;
SHARED vec4 sums[GROUP_X];

/* An invocation's step along the depth, in chunks. */
#define STEP (HAS_LEVELS ? 2u : 1u)

float step_product(uint row, uint column, uint chunk) {
  if (!HAS_LEVELS) {
    return dot(load4(a, row + chunk), load4(b, column * p.depth + chunk));
  }
  const uvec4 levels = levels_at(column, chunk, 1u);
  return factor_of(levels) * (dot(load4(a, row + chunk), centred_levels(levels, 0u)) +
                              dot(load4(a, row + chunk + 1u), centred_levels(levels, 1u)));
}

void main() {
  const uvec4 tile = tile_place(1u, GROUP_X / LANES * 4u);
  const uint lane = LOCAL_ID.x % LANES;
  const uint column = LOCAL_ID.x / LANES * 4u;
  const uint end = tile.w < p.batches ? p.depth : 0u;
  const uint row = row_place(a_start(tile.w), tile.x).w;
  const uint start = first_column(tile.w);
  const uint first = tile.y + column;
  const uvec4 columns = uvec4(column_at(start, first), column_at(start, first + 1u),
                              column_at(start, first + 2u), column_at(start, first + 3u));
  vec4 sum = vec4(0.0);
  for (uint chunk = lane * STEP; chunk < end; chunk += LANES * STEP) {
    sum += vec4(step_product(row, columns.x, chunk), step_product(row, columns.y, chunk),
                step_product(row, columns.z, chunk), step_product(row, columns.w, chunk));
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
