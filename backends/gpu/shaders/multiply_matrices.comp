/* A product in cooperative matrices. A subgroup has ROWS_EACH by COLUMNS_EACH of them. The next
 * chunks travel from memory while those in `tiles` are multiplied. */
#include "include/matrices.glsl"
#include "include/product.glsl"
#include "include/tiling.glsl"

SHARED uvec4 tiles[SHARED_QUADS];

#define TILE_ROWS (DOWN * ROWS_EACH * MATRIX_ROWS)
#define TILE_COLUMNS (ACROSS * COLUMNS_EACH * MATRIX_COLUMNS)
#define TILE_CHUNKS (SLICES * STEPS_EACH * MATRIX_CHUNKS)
#define PITCH (TILE_CHUNKS + 1u)

/* The sums leave through `tiles`, in bands: one row of matrices from each subgroup. */
#define BAND_ROWS (DOWN * MATRIX_ROWS)
#define BAND_QUADS (TILE_COLUMNS / 4u)
#define BAND_PITCH (BAND_QUADS + 1u)
#define BAND_STRIDE (GROUP_X / BAND_QUADS)
#define BAND_STORES ((BAND_ROWS + BAND_STRIDE - 1u) / BAND_STRIDE)

uint own_chunk;
uint own_line;
uint across;
uint down;
uint slice;
uvec4 row_places[A_LOADS];
uint columns[B_LOADS];
uvec4 a_next[A_LOADS];
uvec4 b_next[B_LOADS];
SUM_MATRIX sums[ROWS_EACH * COLUMNS_EACH];

void prepare(uvec4 tile) {
  own_chunk = LOCAL_ID.x % TILE_CHUNKS;
  own_line = LOCAL_ID.x / TILE_CHUNKS;
  across = gl_SubgroupID % ACROSS;
  down = gl_SubgroupID / ACROSS % DOWN;
  slice = gl_SubgroupID / (ACROSS * DOWN);
  const uint a_first = a_start(tile.w);
  const uint b_first = first_column(tile.w);
  UNROLL for (uint i = 0u; i < A_LOADS; i++) {
    row_places[i] = row_place(a_first, tile.x + own_line + i * LOAD_STRIDE);
  }
  UNROLL for (uint i = 0u; i < B_LOADS; i++) {
    columns[i] = column_at(b_first, tile.y + own_line + i * LOAD_STRIDE);
  }
  UNROLL for (uint i = 0u; i < ROWS_EACH * COLUMNS_EACH; i++) { sums[i] = SUM_MATRIX(0.0); }
}

uvec4 load_a(uvec4 place) { return is_in_a(place) ? load_words4(a, place.w) : uvec4(0u); }

uvec4 load_b(uint column, uint chunk) {
  return HAS_LEVELS ? levels_at(column, chunk, 2u) : load_words4(b, column * p.depth + chunk);
}

uvec4 halves_of_b(uvec4 raw) {
  return HAS_LEVELS ? uvec4(pack_halves(weights_of(raw, 0u)), pack_halves(weights_of(raw, 1u))) : raw;
}

void fetch(uint chunk, uint end) {
  UNROLL for (uint i = 0u; i < B_LOADS; i++) {
    b_next[i] = chunk < end ? load_b(columns[i], chunk) : uvec4(0u);
  }
  const uvec4 offset = chunk_place(chunk);
  UNROLL for (uint i = 0u; i < A_LOADS; i++) {
    a_next[i] = chunk < end ? load_a(row_places[i] + offset) : uvec4(0u);
  }
}

void share_fetched() {
  UNROLL for (uint i = 0u; i < B_LOADS; i++) {
    const uint column = own_line + i * LOAD_STRIDE;
    if (IS_IN_TILE(column, TILE_COLUMNS)) {
      tiles[(TILE_ROWS + column) * PITCH + own_chunk] = halves_of_b(b_next[i]);
    }
  }
  UNROLL for (uint i = 0u; i < A_LOADS; i++) {
    const uint row = own_line + i * LOAD_STRIDE;
    if (IS_IN_TILE(row, TILE_ROWS)) {
      tiles[row * PITCH + own_chunk] = a_next[i];
    }
  }
}

void multiply_shared() {
  UNROLL for (uint turn = 0u; turn < STEPS_EACH; turn++) {
    const uint chunk = (slice * STEPS_EACH + turn) * MATRIX_CHUNKS;
    LEFT_MATRIX left[ROWS_EACH];
    UNROLL for (uint i = 0u; i < ROWS_EACH; i++) {
      coopMatLoad(left[i], tiles, (i * DOWN + down) * MATRIX_ROWS * PITCH + chunk, PITCH, BY_ROWS);
    }
    UNROLL for (uint j = 0u; j < COLUMNS_EACH; j++) {
      const uint column = (across * COLUMNS_EACH + j) * MATRIX_COLUMNS;
      RIGHT_MATRIX right;
      coopMatLoad(right, tiles, (TILE_ROWS + column) * PITCH + chunk, PITCH, BY_COLUMNS);
      UNROLL for (uint i = 0u; i < ROWS_EACH; i++) {
        sums[i * COLUMNS_EACH + j] = coopMatMulAdd(left[i], right, sums[i * COLUMNS_EACH + j]);
      }
    }
  }
}

void share_band(uint band) {
  const uint start = (slice * BAND_ROWS + down * MATRIX_ROWS) * BAND_PITCH;
  UNROLL for (uint j = 0u; j < COLUMNS_EACH; j++) {
    const uint quad = (across * COLUMNS_EACH + j) * (MATRIX_COLUMNS / 4u);
    coopMatStore(sums[band * COLUMNS_EACH + j], tiles, start + quad, BAND_PITCH, BY_ROWS);
  }
}

void finish_band(uvec4 tile, uint band) {
  const uint quad = LOCAL_ID.x % BAND_QUADS;
  const uint first = LOCAL_ID.x / BAND_QUADS;
  const uint top = tile.x + band * BAND_ROWS;
  const bool has_column = tile.y + quad * 4u < p.columns && first < BAND_STRIDE;
  const uint column = has_column ? tile.y + quad * 4u : 0u;
  const uint start = result_index(tile, 0u, column);
  const uint pitch = p.groups * p.columns;
  vec4 addends[BAND_STORES];
  UNROLL for (uint i = 0u; i < BAND_STORES; i++) {
    const uint row = min(top + first + i * BAND_STRIDE, p.rows - 1u);
    addends[i] = addend_at(start + row * pitch, result_channel(tile, column), p.columns - column);
  }
  barrier();
  share_band(band);
  barrier();
  UNROLL for (uint i = 0u; i < BAND_STORES; i++) {
    const uint row = first + i * BAND_STRIDE;
    if (has_column && row < BAND_ROWS && top + row < p.rows) {
      vec4 sum = uintBitsToFloat(tiles[row * BAND_PITCH + quad]);
      UNROLL for (uint other = 1u; other < SLICES; other++) {
        sum += uintBitsToFloat(tiles[(other * BAND_ROWS + row) * BAND_PITCH + quad]);
      }
      store_result(start + (top + row) * pitch, p.columns - column, sum, addends[i]);
    }
  }
}

void main() {
  const uvec4 tile = tile_place(TILE_ROWS, TILE_COLUMNS);
  if (tile.w >= p.batches) {
    return;
  }
  prepare(tile);
  const uint first = tile.z * p.part_depth;
  const uint end = min(first + p.part_depth, p.depth);
  fetch(first + own_chunk, end);
  [[dont_unroll]] for (uint base = first; base < end; base += TILE_CHUNKS) {
    barrier();
    share_fetched();
    barrier();
    fetch(base + TILE_CHUNKS + own_chunk, end);
    multiply_shared();
  }
  UNROLL for (uint band = 0u; band < ROWS_EACH; band++) { finish_band(tile, band); }
}
