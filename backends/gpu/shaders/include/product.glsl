/* The operands of a product, as kernels/linear/product.h describes them. Both are read along the
 * depth, in chunks: the elements of one load. */
#include "include/epilogue.glsl"
#include "include/levels.glsl"
#include "include/sliding.glsl"

INPUT a;
INPUT b;
INPUT factors; /* of quantised weights; or the filters of a depthwise stage, and its bias */
INPUT offsets;
CONSTANT WINDOW_RANK; /* 0 if `a` is a plain matrix */
CONSTANT STAGE_SIDE;  /* of the square window of a depthwise stage before the product; or 0 */
CONSTANT STAGE_KIND;
PARAMETER uint rows;
PARAMETER uint columns;
PARAMETER uint depth;     /* in chunks, as are the next two */
PARAMETER uint tap_depth; /* of one tap */
PARAMETER uint part_depth;
PARAMETER uint parts; /* of the depth; each has a result of its own in `y` */
PARAMETER uint batches;
PARAMETER uint groups; /* 1, or `batches` if those lie side by side in the rows of `a` and `y` */
PARAMETER float stage_alpha;
PARAMETER float stage_beta;

/* Without a window, the geometry is the axes of the batch, the innermost first. */
#define BATCH_RANK 6
#define A_AXES p.geometry[BATCH_RANK]
#define B_AXES p.geometry[BATCH_RANK + 1]

/* Which matrix a batch takes from an operand that has the axes in the bit set `axes`. */
uint matrix_of(uint batch, uint axes) {
  if (WINDOW_RANK != 0u || p.groups > 1u || batch == 0u) {
    return batch;
  }
  uint matrix = 0u;
  uint stride = 1u;
  UNROLL for (int axis = 0; axis < BATCH_RANK; axis++) {
    if (((axes >> axis) & 1u) != 0u) {
      matrix += batch % p.geometry[axis] * stride;
      stride *= p.geometry[axis];
    }
    batch /= p.geometry[axis];
  }
  return matrix;
}

uint a_start(uint batch) {
  return p.groups > 1u ? batch * p.tap_depth : matrix_of(batch, A_AXES) * p.rows * p.depth;
}

uint first_column(uint batch) { return matrix_of(batch, B_AXES) * p.columns; }

/* The sum of these two is a chunk's coordinates in the input, and then its index in `a`. A row or a
 * column past the end reads the last one. */
uvec4 row_place(uint start, uint row) {
  uvec4 place = uvec4(0u, 0u, 0u, min(row, p.rows - 1u));
  if (WINDOW_RANK != 0u || STAGE_SIDE != 0u) {
    place = window_origin(place.w, max(WINDOW_RANK, 2u));
  }
  place.w = start + place.w * p.tap_depth * p.groups;
  return place;
}

uvec4 chunk_place(uint chunk) {
  if (WINDOW_RANK == 0u) {
    return uvec4(0u, 0u, 0u, chunk);
  }
  const uint tap = chunk / p.tap_depth;
  uvec4 place = window_tap(tap, WINDOW_RANK);
  place.w = (place.w * p.groups - tap) * p.tap_depth + chunk;
  return place;
}

bool is_in_a(uvec4 place) { return WINDOW_RANK == 0u || is_in_input(place, WINDOW_RANK); }

uint column_at(uint first, uint column) { return first + min(column, p.columns - 1u); }

/* The eight quantised weights that hold a chunk, where a chunk has `quads` quads. */
uvec4 levels_at(uint column, uint chunk, uint quads) {
  const uvec2 depths = uvec2(p.depth, p.tap_depth) * quads / 2u;
  return load_levels(column, chunk * quads / 2u, depths, WINDOW_RANK != 0u);
}

/* This group's first row and column, its part and its batch, which may be past the last. */
uvec4 tile_place(uint tile_rows, uint tile_columns) {
  const uint across = (p.columns + tile_columns - 1u) / tile_columns;
  const uint down = (p.rows + tile_rows - 1u) / tile_rows;
  const uint band = group_index() / across;
  const uint layer = band / down;
  const uint batch = layer / p.parts;
  return uvec4((band - layer * down) * tile_rows, (group_index() - band * across) * tile_columns,
               layer - batch * p.parts, batch);
}

uint result_index(uvec4 tile, uint row, uint column) {
  const uint start = tile.w * p.columns * (p.groups > 1u ? 1u : p.rows);
  return (tile.z * p.batches * p.rows + row * p.groups) * p.columns + start + column;
}

uint result_channel(uvec4 tile, uint column) {
  return (p.groups > 1u ? tile.w * p.columns : 0u) + column;
}

void finish_in_tile(uvec4 tile, uint row, uint column, vec4 sum) {
  row += tile.x;
  column += tile.y;
  if (row < p.rows && column < p.columns && tile.w < p.batches) {
    finish(result_index(tile, row, column), result_channel(tile, column), p.columns - column, sum);
  }
}
