/* A product in register tiles. An invocation has ROWS_EACH rows by COLUMNS_EACH quads of columns.
 * The next chunks travel from memory while those in `tiles` are multiplied. */
#include "include/product.glsl"
#include "include/tiling.glsl"

SHARED vec4 tiles[SHARED_QUADS];

#define TILE_ROWS (DOWN * ROWS_EACH)
#define TILE_QUADS (ACROSS * COLUMNS_EACH)
#define TILE_COLUMNS (TILE_QUADS * 4u)
#define TILE_CHUNKS (SLICES * STEPS_EACH)
#define SUMS (ROWS_EACH * COLUMNS_EACH)

/* For each chunk, the rows and then the columns. The latter are ordered by their lane in a quad, so
 * that neighbouring invocations read neighbouring banks. */
#define PITCH (TILE_ROWS + TILE_COLUMNS + 1u)

/* Converting at once would wait for the load. */
#define load_raw(b, i) (IS_HALF(TYPE(b)) ? uvec4(load_words2(b, i), 0u, 0u) : load_words4(b, i))

vec4 from_raw(uint type, uvec4 raw) {
  return IS_HALF(type) ? unpack_halves(raw.xy) : floats_of_bits(raw);
}

/* Four channels of the depthwise stage, for the row at `origin`. */
vec4 staged_quad(uvec4 origin, uint quad) {
  vec4 sum = TYPE(offsets) != 0u ? load4(offsets, quad) : vec4(0.0);
  UNROLL for (uint tap = 0u; tap < STAGE_SIDE * STAGE_SIDE; tap++) {
    const uvec4 shift = square_tap(tap, max(STAGE_SIDE, 1u));
    const bool is_inside = is_in_input(origin + shift, 2u);
    const vec4 value = load4(a, is_inside ? origin.w + shift.w * p.depth + quad : 0u);
    sum += is_inside ? value * load4(factors, tap * p.depth + quad) : vec4(0.0);
  }
  return activate4(STAGE_KIND, p.stage_alpha, p.stage_beta, sum);
}

uvec4 load_a(uvec4 origin, uvec4 offset, uint chunk) {
  if (STAGE_SIDE != 0u) {
    return bits_of_floats(staged_quad(origin, chunk));
  }
  return is_in_a(origin + offset) ? load_raw(a, origin.w + offset.w) : uvec4(0u);
}

uvec4 load_b(uint column, uint chunk) {
  return HAS_LEVELS ? levels_at(column, chunk, 1u) : load_raw(b, column * p.depth + chunk);
}

vec4 floats_of_a(uvec4 raw) { return from_raw(STAGE_SIDE != 0u ? uint(FER_FLOAT32) : TYPE(a), raw); }

vec4 floats_of_b(uvec4 raw, uint chunk) {
  return HAS_LEVELS ? weights_of(raw, chunk % 2u) : from_raw(TYPE(b), raw);
}

float add_dot(float sum, vec4 left, vec4 right) {
  return sum + left.x * right.x + left.y * right.y + left.z * right.z + left.w * right.w;
}

/* Adds up the slices' sums, which are in `tiles`. */
void finish_slices(uvec4 tile) {
  for (uint quad = LOCAL_ID.x; quad < TILE_ROWS * TILE_QUADS; quad += GROUP_X) {
    vec4 sum = vec4(0.0);
    UNROLL for (uint slice = 0u; slice < SLICES; slice++) {
      sum += tiles[slice * TILE_ROWS * TILE_QUADS + quad];
    }
    finish_in_tile(tile, quad / TILE_QUADS, quad % TILE_QUADS * 4u, sum);
  }
}

void main() {
  const uvec4 tile = tile_place(TILE_ROWS, TILE_COLUMNS);
  const uint own_chunk = LOCAL_ID.x % TILE_CHUNKS;
  const uint own_line = LOCAL_ID.x / TILE_CHUNKS;
  const uint across = LOCAL_ID.x % ACROSS;
  const uint down = LOCAL_ID.x / ACROSS % DOWN;
  const uint slice = LOCAL_ID.x / (ACROSS * DOWN);
  const uint first = tile.z * p.part_depth;
  const uint end = tile.w < p.batches ? min(first + p.part_depth, p.depth) : 0u;

  uvec4 row_places[A_LOADS];
  uint columns[B_LOADS];
  const uint a_first = a_start(tile.w);
  const uint b_first = first_column(tile.w);
  UNROLL for (uint i = 0u; i < A_LOADS; i++) {
    row_places[i] = row_place(a_first, tile.x + own_line + i * LOAD_STRIDE);
  }
  UNROLL for (uint i = 0u; i < B_LOADS; i++) {
    const uint slot = own_line + i * LOAD_STRIDE;
    columns[i] = column_at(b_first, tile.y + slot % TILE_QUADS * 4u + slot / TILE_QUADS);
  }
  vec4 sums[SUMS];
  UNROLL for (uint i = 0u; i < SUMS; i++) { sums[i] = vec4(0.0); }

  for (uint base = first; base < end + TILE_CHUNKS; base += TILE_CHUNKS) {
    const uint chunk = base + own_chunk;
    const uvec4 offset = chunk_place(chunk);
    uvec4 a_next[A_LOADS];
    uvec4 b_next[B_LOADS];
    UNROLL for (uint i = 0u; i < A_LOADS; i++) {
      a_next[i] = chunk < end ? load_a(row_places[i], offset, chunk) : uvec4(0u);
    }
    UNROLL for (uint i = 0u; i < B_LOADS; i++) {
      b_next[i] = chunk < end ? load_b(columns[i], chunk) : uvec4(0u);
    }
    for (uint turn = 0u; turn < STEPS_EACH && base != first; turn++) {
      const uint line = (slice * STEPS_EACH + turn) * PITCH;
      vec4 left[ROWS_EACH];
      UNROLL for (uint i = 0u; i < ROWS_EACH; i++) { left[i] = tiles[line + down + i * DOWN]; }
      UNROLL for (uint j = 0u; j < COLUMNS_EACH; j++) {
        const uint at = line + TILE_ROWS + across + j * ACROSS;
        const vec4 right_x = tiles[at];
        const vec4 right_y = tiles[at + TILE_QUADS];
        const vec4 right_z = tiles[at + 2u * TILE_QUADS];
        const vec4 right_w = tiles[at + 3u * TILE_QUADS];
        UNROLL for (uint i = 0u; i < ROWS_EACH; i++) {
          const vec4 sum = sums[i * COLUMNS_EACH + j];
          sums[i * COLUMNS_EACH + j] =
              vec4(add_dot(sum.x, left[i], right_x), add_dot(sum.y, left[i], right_y),
                   add_dot(sum.z, left[i], right_z), add_dot(sum.w, left[i], right_w));
        }
      }
    }
    group_barrier();
    UNROLL for (uint i = 0u; i < A_LOADS; i++) {
      const uint row = own_line + i * LOAD_STRIDE;
      if (IS_IN_TILE(row, TILE_ROWS)) {
        tiles[own_chunk * PITCH + row] = floats_of_a(a_next[i]);
      }
    }
    UNROLL for (uint i = 0u; i < B_LOADS; i++) {
      const uint slot = own_line + i * LOAD_STRIDE;
      if (IS_IN_TILE(slot, TILE_COLUMNS)) {
        tiles[own_chunk * PITCH + TILE_ROWS + slot] = floats_of_b(b_next[i], chunk);
      }
    }
    group_barrier();
  }

  UNROLL for (uint i = 0u; i < SUMS; i++) {
    const uint row = down + i / COLUMNS_EACH * DOWN;
    const uint quad = across + i % COLUMNS_EACH * ACROSS;
    if (SLICES == 1u) {
      finish_in_tile(tile, row, quad * 4u, sums[i]);
    } else {
      tiles[(slice * TILE_ROWS + row) * TILE_QUADS + quad] = sums[i];
    }
  }
  if (SLICES > 1u) {
    group_barrier();
    finish_slices(tile);
  }
}
