/* Float32 products with packed weights: the packing, the blocking for the caches, and the sharing
 * among threads. The packed form depends on the weights alone, so it serves every input shape. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_PRODUCT_H_
#define FERRULE_BACKENDS_CPU_DENSE_PRODUCT_H_

#include "backends/cpu/epilogue.h"
#include "backends/cpu/simd/panel.h"
#include "backends/cpu/strips.h"

/* The columns of a strip: whole vectors, and such that the last strip is not much narrower. */
int64_t fer_strip_width(int64_t columns);

/* The floats that a kernel may expect to find again in a core's own cache, beside what streams
 * through it. */
int64_t fer_cached_floats(void);

/* Whether one matrix of weights is that small. */
bool fer_stays_cached(const fer_strip_layout* layout);

/* During reshape: packs the matrices of an input as [depth][width] strips. It sets the layout's
 * `strip_bytes`, and its `width` if that is 0. If details[0] is above 1, the depth of the source is
 * [channels][that many taps], as in a convolution's weights, and that of the strips is
 * [taps][channels]. */
FER_MUST_CHECK fer_status fer_pack_weights(fer_call* call, int input, fer_strip_layout layout,
                                           fer_strips* out_strips);

/* A product with no operands yet, whose results go to the epilogue's output, which has `columns`
 * columns, from (`row`, `column`) on. */
fer_panel_product fer_product_into(const fer_epilogue* epilogue, int64_t columns, int64_t row,
                                   int64_t column);

/* Moves the first row of a product on; or the first column of its bias, start and results. */
void fer_skip_rows(fer_panel_product* product, int64_t rows);
void fer_skip_columns(fer_panel_product* product, int64_t columns);

/* Where share `index` starts, when `count` things are dealt evenly into `shares`. */
static inline int64_t fer_share_start(int64_t count, int64_t shares, int64_t index) {
  return (count / shares * index) + (count % shares * index / shares);
}

/* Part of a product: ranges of its rows and of its weights' strips. */
typedef struct fer_sector {
  int64_t first_row;
  int64_t rows;
  int64_t first_strip;
  int64_t strips;
} fer_sector;

/* On the calling thread. `product` describes the whole product, but for its `b` and its columns,
 * which are those of one matrix of `weights`. */
void fer_multiply_block(const fer_panel_product* product, const fer_strips* weights, int64_t matrix,
                        fer_sector block);

/* The same for a product that has its `rows`, and whose bias, start and results are already at
 * the first of the strips. Each strip fetches its share of `upcoming`, or else the next strip. */
void fer_multiply_strips(const fer_panel_product* product, const fer_strips* weights,
                         int64_t matrix, int64_t first_strip, int64_t strips);

/* How a product is cut into blocks for the threads. */
typedef struct fer_partition {
  int64_t rows;
  int64_t strips;
  int64_t row_blocks;
  int64_t strip_blocks;
  bool by_strips; /* whether neighbouring blocks share their weights, rather than their rows */
} fer_partition;

/* For a product whose "rows" are each `row_size` rows of its matrix, with at most `most_rows` of
 * them in a block. */
fer_partition fer_partition_of(const fer_strip_layout* weights, int64_t rows, int64_t row_size,
                               int64_t most_rows, int threads);

static inline int64_t fer_partition_count(const fer_partition* partition) {
  return partition->row_blocks * partition->strip_blocks;
}

fer_sector fer_partition_block(const fer_partition* partition, int64_t index);

/* The fewest pieces, from `least` up to `most`, into which `others` blocks must each be cut for
 * the threads to get nearly equal shares. */
int64_t fer_balanced_pieces(int64_t others, int64_t least, int64_t most, int threads);

/* The threads that are worth waking for a call, going by its operations. */
int fer_useful_threads(const fer_call* call);

/* fer_threads_each(), on those threads. */
void fer_run_blocks(const fer_call* call, int64_t count, fer_task task, void* context);

#endif
