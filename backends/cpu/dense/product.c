#include "backends/cpu/dense/product.h"

#include <string.h>

#include "backends/cpu/gemm.h"
#include "backends/cpu/quantised/compact.h"
#include "core/base/checked.h"
#include "core/base/machine.h"

enum {
  PACKING_DEPTH = 64,
  /* The part of a strip that rows are swept over. It stays in the second-level cache beside the
   * next one, which is being fetched, and the rows. */
  PANEL_DEPTH = 512,
  SLICE_ROWS = 48, /* whole tiles of every height */
  BLOCKS_PER_THREAD = 4,
  FEW_THREADS = 4, /* more would compete for the memory if each read all weights */
  ROWS_OF_A_THREAD = 96,
  BLOCK_STRIPS = 4,
  SMALLEST_SHARED_OPERATIONS = 200000,
};

int64_t fer_strip_width(int64_t columns) {
  const fer_panel_routines* panel = FER_SIMD_SELECT(fer_panel);
  const int64_t vectors = fer_max(fer_divide_up(columns, panel->lanes), 1);
  const int64_t strips = vectors == 3 ? 1 : fer_divide_up(vectors * panel->lanes, panel->width);
  /* Threads share an even number of strips better, and tiles of three vectors are as fast. */
  if (panel->width == 4 * panel->lanes && strips % 2 != 0 && vectors % 6 == 0) {
    return 3 * (int64_t)panel->lanes;
  }
  return fer_divide_up(vectors, strips) * panel->lanes;
}

int64_t fer_cached_floats(void) { return fer_core_cache_bytes() / 4 / (int64_t)sizeof(float); }

bool fer_stays_cached(const fer_strip_layout* layout) {
  return layout->depth * layout->columns <= fer_cached_floats();
}

static void pack_floats(const fer_strip_layout* layout, const void* source, int64_t first,
                        int64_t count, void* strip) {
  const int64_t taps = layout->details[0];
  fer_matrix matrix = {fer_float_at(source, first), layout->depth_stride, layout->column_stride};
  if (taps <= 1) {
    fer_gather_matrix(&matrix, layout->depth, count, strip, layout->width);
    return;
  }
  float buffer[PACKING_DEPTH][FER_MAX_PANEL_WIDTH];
  for (int64_t begin = 0; begin < layout->depth; begin += PACKING_DEPTH) {
    const int64_t depth = fer_min(layout->depth - begin, PACKING_DEPTH);
    matrix.data = fer_float_at(source, first + (begin * layout->depth_stride));
    fer_gather_matrix(&matrix, depth, count, buffer[0], FER_MAX_PANEL_WIDTH);
    for (int64_t k = begin; k < begin + depth; k++) {
      const int64_t row = (k % taps * (layout->depth / taps)) + (k / taps);
      memcpy((float*)strip + (row * layout->width), buffer[k - begin],
             (size_t)count * sizeof(float));
    }
  }
}

fer_status fer_pack_weights(fer_call* call, int input, fer_strip_layout layout,
                            fer_strips* out_strips) {
  layout.width = layout.width > 0 ? layout.width : fer_strip_width(layout.columns);
  layout.strip_bytes = layout.depth * layout.width * (int64_t)sizeof(float);
  if (call->inputs[input].dtype != FER_FLOAT32) {
    FER_TRY(fer_prepare_compact_strips(call, &layout, out_strips));
    return fer_call_reserve_scratch(call, out_strips->per_matrix, (size_t)layout.strip_bytes,
                                    &out_strips->scratch_offset);
  }
  return fer_strips_prepare(call, input, &layout, pack_floats, out_strips);
}

fer_panel_product fer_product_into(const fer_epilogue* epilogue, int64_t columns, int64_t row,
                                   int64_t column) {
  const int64_t first = (row * columns) + column;
  return (fer_panel_product){
      .alpha = epilogue->alpha,
      .bias = epilogue->bias != NULL ? (const float*)epilogue->bias + column : NULL,
      .start = epilogue->residual != NULL ? (const float*)epilogue->residual + first : NULL,
      .start_step = columns,
      .activation = epilogue->activation,
      .c = (float*)epilogue->output + first,
      .c_step = columns,
  };
}

void fer_skip_rows(fer_panel_product* product, int64_t rows) {
  if (product->row_offsets != NULL) {
    product->row_offsets += rows;
  } else {
    product->a = fer_float_at(product->a, rows * product->a_step);
  }
  product->start = product->start != NULL ? product->start + (rows * product->start_step) : NULL;
  product->c += rows * product->c_step;
}

void fer_skip_columns(fer_panel_product* product, int64_t columns) {
  product->bias = product->bias != NULL ? product->bias + columns : NULL;
  product->start = product->start != NULL ? product->start + columns : NULL;
  product->c += columns;
}

/* Goes down the strip a panel at a time: several short segments, or a piece of a long one. */
static void multiply_deep(const fer_panel_routines* panel, const fer_panel_product* whole) {
  const bool segmented = whole->segment_offsets != NULL;
  const int64_t segments = segmented ? whole->segments : 1;
  const int64_t together = fer_max(PANEL_DEPTH / whole->depth, 1);
  const int64_t piece = fer_divide_up(whole->depth, fer_divide_up(whole->depth, PANEL_DEPTH));
  fer_panel_product part = *whole;
  part.activation = (fer_activation){0};
  for (int64_t segment = 0; segment < segments; segment += together) {
    part.segments = fer_min(segments - segment, together);
    part.segment_offsets = segmented ? whole->segment_offsets + segment : NULL;
    for (int64_t k = 0; k < whole->depth; k += piece) {
      part.a = fer_float_at(whole->a, k);
      part.depth = fer_min(whole->depth - k, piece);
      part.upcoming_floats = part.segments * part.depth * part.b_step;
      part.upcoming = fer_float_at(part.b, part.upcoming_floats);
      if (segment + part.segments == segments && k + part.depth == whole->depth) {
        part.activation = whole->activation;
      }
      panel->multiply(&part);
      part.b = part.upcoming;
      part.bias = NULL;
      part.start = part.c;
      part.start_step = part.c_step;
    }
  }
}

void fer_multiply_strips(const fer_panel_product* product, const fer_strips* weights,
                         int64_t matrix, int64_t first_strip, int64_t strips) {
  fer_panel_product part = *product;
  const fer_panel_routines* panel = FER_SIMD_SELECT(fer_panel);
  const fer_strip_layout* layout = &weights->layout;
  const bool fetches_weights = part.upcoming == NULL;
  part.b_step = layout->width;
  part.upcoming_floats =
      fetches_weights ? layout->depth * layout->width : part.upcoming_floats / strips;
  for (int64_t strip = first_strip; strip < first_strip + strips; strip++) {
    part.columns = fer_min(layout->columns - (strip * layout->width), layout->width);
    part.b = fer_strip_at(weights, matrix, strip);
    part.upcoming = fetches_weights ? fer_strip_at(weights, matrix, strip + 1) : part.upcoming;
    if (layout->depth > PANEL_DEPTH) {
      multiply_deep(panel, &part);
    } else {
      panel->multiply(&part);
    }
    part.upcoming = fer_float_at(part.upcoming, fetches_weights ? 0 : part.upcoming_floats);
    fer_skip_columns(&part, part.columns);
  }
}

/* With the weights in the cache, it is the rows that must be fetched in time. So all strips meet a
 * slice of them, and meanwhile fetch the next slice of the larger operand. */
static void stream_rows(fer_panel_product part, const fer_strips* weights, int64_t matrix,
                        fer_sector block) {
  for (int64_t left = block.rows; left > 0; left -= part.rows) {
    part.rows = left < 2 * SLICE_ROWS ? left : SLICE_ROWS;
    fer_panel_product next = part;
    fer_skip_rows(&next, part.rows);
    const bool fetches_results = part.row_offsets != NULL || part.c_step >= part.a_step;
    const float* results = next.start != NULL ? next.start : next.c;
    part.upcoming = fetches_results ? results : next.a;
    part.upcoming_floats = part.rows * (fetches_results ? part.c_step : part.a_step);
    fer_multiply_strips(&part, weights, matrix, block.first_strip, block.strips);
    part = next;
  }
}

void fer_multiply_block(const fer_panel_product* product, const fer_strips* weights, int64_t matrix,
                        fer_sector block) {
  fer_panel_product part = *product;
  part.rows = block.rows;
  fer_skip_rows(&part, block.first_row);
  fer_skip_columns(&part, block.first_strip * weights->layout.width);
  if (block.rows >= 2 * SLICE_ROWS && block.strips == weights->per_matrix &&
      fer_stays_cached(&weights->layout)) {
    stream_rows(part, weights, matrix, block);
  } else {
    fer_multiply_strips(&part, weights, matrix, block.first_strip, block.strips);
  }
}

int64_t fer_balanced_pieces(int64_t others, int64_t least, int64_t most, int threads) {
  int64_t pieces = least;
  while (pieces < most &&
         fer_divide_up(others * pieces, threads) * threads * 16 > others * pieces * 17) {
    pieces++;
  }
  return pieces;
}

/* Every thread reads all of the operand that is not divided, so the larger one is. But weights are
 * fetched ahead, and rows may be with another core, so enough rows are always divided. */
fer_partition fer_partition_of(const fer_strip_layout* weights, int64_t rows, int64_t row_size,
                               int64_t most_rows, int threads) {
  const int64_t height = FER_SIMD_SELECT(fer_panel)->height;
  const int64_t strips = fer_divide_up(weights->columns, weights->width);
  const int64_t taps = fer_max(weights->details[0], 1);
  const int64_t fewest = fer_divide_up(rows, most_rows);
  const int64_t most = fer_clamp(rows * row_size / (2 * height), fewest, rows);
  fer_partition partition = {rows, strips, .by_strips = weights->columns * taps > rows * row_size};
  if (partition.by_strips && threads > 1 && threads <= FEW_THREADS &&
      rows * row_size >= ROWS_OF_A_THREAD * (int64_t)threads) {
    partition.by_strips = false;
    partition.row_blocks = fer_balanced_pieces(1, fewest, most, threads);
    partition.strip_blocks = fer_divide_up(strips, BLOCK_STRIPS);
    return partition;
  }
  if (partition.by_strips) {
    partition.strip_blocks = strips;
    partition.row_blocks = fer_balanced_pieces(strips, fewest, most, threads);
    return partition;
  }
  const int64_t wanted = fer_min(threads * BLOCKS_PER_THREAD, rows * row_size / (16 * height));
  partition.row_blocks = fer_balanced_pieces(1, fer_clamp(wanted, fewest, most), most, threads);
  partition.strip_blocks = fer_balanced_pieces(partition.row_blocks, 1, strips, threads);
  return partition;
}

fer_sector fer_partition_block(const fer_partition* partition, int64_t index) {
  const int64_t down =
      partition->by_strips ? index % partition->row_blocks : index / partition->strip_blocks;
  const int64_t across =
      partition->by_strips ? index / partition->row_blocks : index % partition->strip_blocks;
  const int64_t row = fer_share_start(partition->rows, partition->row_blocks, down);
  const int64_t strip = fer_share_start(partition->strips, partition->strip_blocks, across);
  return (fer_sector){
      row, fer_share_start(partition->rows, partition->row_blocks, down + 1) - row, strip,
      fer_share_start(partition->strips, partition->strip_blocks, across + 1) - strip};
}

int fer_useful_threads(const fer_call* call) {
  return call->operations < SMALLEST_SHARED_OPERATIONS ? 1 : fer_threads_count(call->threads);
}

void fer_run_blocks(const fer_call* call, int64_t count, fer_task task, void* context) {
  fer_threads_each(fer_useful_threads(call) > 1 ? call->threads : NULL, count, task, context);
}
