/* How a group shares out a tile, as in kernels/linear/tiling.h. The kernel defines TILE_ROWS,
 * TILE_COLUMNS and TILE_CHUNKS. */
CONSTANT DOWN;
CONSTANT ACROSS;
CONSTANT SLICES;
CONSTANT ROWS_EACH;
CONSTANT COLUMNS_EACH;
CONSTANT STEPS_EACH;
CONSTANT SHARED_QUADS;

/* An invocation fetches the same chunk of every LOAD_STRIDE-th row and column. */
#define LOAD_STRIDE (GROUP_X / TILE_CHUNKS)
#define A_LOADS ((TILE_ROWS + LOAD_STRIDE - 1u) / LOAD_STRIDE)
#define B_LOADS ((TILE_COLUMNS + LOAD_STRIDE - 1u) / LOAD_STRIDE)
#define IS_IN_TILE(line, size) ((size) % LOAD_STRIDE == 0u || (line) < (size))
