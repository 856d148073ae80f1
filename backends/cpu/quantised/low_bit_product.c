#include "backends/cpu/quantised/low_bit_product.h"

#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { PANEL_DEPTH = 256, BLOCK_ROWS = 256, MOST_LONE_ROWS = 2 };
enum { DETAIL_BITS, DETAIL_FLIP };

static void pack_zero_bytes(const fer_strip_layout* layout, const void* source, int64_t first,
                            int64_t count, void* strip) {
  for (int64_t column = 0; column < count; column++) {
    for (int64_t block = 0; block < layout->depth; block++) {
      const int64_t index =
          first + (column * layout->column_stride) + (block * layout->depth_stride);
      const uint64_t field = fer_load_bits((int)layout->details[DETAIL_BITS], source, index);
      ((uint8_t*)strip)[(block * layout->width) + column] =
          (uint8_t)(field ^ (uint64_t)layout->details[DETAIL_FLIP]);
    }
  }
}

fer_status fer_pack_zero_bytes(fer_call* call, int input, fer_strip_layout layout, int bits,
                               bool is_signed, fer_strips* out_strips) {
  layout.strip_bytes = layout.depth * layout.width;
  layout.details[DETAIL_BITS] = bits;
  layout.details[DETAIL_FLIP] = is_signed ? 1 << (bits - 1) : 0;
  return fer_strips_prepare(call, input, &layout, pack_zero_bytes, out_strips);
}

static const void* part_at(const fer_strips* part, int64_t index) {
  return part->pack != NULL ? fer_strip_at(part, 0, index) : NULL;
}

fer_low_bit_strip fer_low_bit_strip_at(const fer_low_bit_weights* weights, int64_t index) {
  fer_low_bit_strip strip = weights->shared;
  strip.words = part_at(&weights->words, index);
  strip.scales = part_at(&weights->scales, index);
  strip.zeros = part_at(&weights->zeros, index);
  strip.zero_bytes = part_at(&weights->zero_bytes, index);
  return strip;
}

fer_status fer_low_bit_product_reshape(fer_call* call, fer_low_bit_product* plan) {
  const fer_low_bit_weights* weights = &plan->weights;
  const int64_t block = weights->shared.block;
  call->operations = 2.0 * (double)call->outputs[0].count * (double)weights->depth;
  const bool rounds =
      plan->may_round && weights->shared.bits == 4 && FER_SIMD_SELECT(fer_low_bits)->rounds_rows;
  plan->row_by_row = plan->is_ordered && (rounds || plan->rows <= MOST_LONE_ROWS);
  if (!plan->row_by_row) {
    call->label = "builtin:low-bit-panels";
    const int64_t strips = weights->words.per_matrix;
    const int64_t blocks = fer_balanced_pieces(strips, fer_divide_up(plan->rows, BLOCK_ROWS),
                                               plan->rows / 16, fer_useful_threads(call));
    plan->partition = (fer_partition){
        .rows = plan->rows, .strips = strips, .row_blocks = blocks, .strip_blocks = strips};
    return fer_reserve_workspace(call, PANEL_DEPTH, weights->shared.width, &plan->panels);
  }
  call->label = rounds ? "builtin:low-bit-int8" : "builtin:low-bit-rows";
  plan->row = (fer_low_bit_row){
      .rounded = rounds, .block = block, .block_count = fer_divide_up(weights->depth, block)};
  const int64_t blocks = plan->rows * plan->row.block_count;
  FER_TRY(fer_call_reserve_scratch(call, blocks * block, sizeof(float), &plan->values_offset));
  return fer_call_reserve_scratch(call, blocks, sizeof(fer_row_block), &plan->blocks_offset);
}

typedef struct job {
  const fer_call* call;
  const fer_low_bit_product* plan;
  const fer_epilogue* epilogue;
  const fer_low_bit_routines* routines;
} job;

static fer_low_bit_row row_at(const job* self, int64_t index) {
  char* scratch = self->call->scratch;
  fer_low_bit_row row = self->plan->row;
  row.values =
      (float*)(scratch + self->plan->values_offset) + (index * row.block_count * row.block);
  row.blocks = (fer_row_block*)(scratch + self->plan->blocks_offset) + (index * row.block_count);
  return row;
}

static void prepare_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const int64_t depth = self->plan->weights.depth;
  for (int64_t index = begin; index < end; index++) {
    const fer_low_bit_row row = row_at(self, index);
    self->routines->prepare_row(&row, fer_float_at(self->call->inputs[0].data, index * depth),
                                depth);
  }
}

static void multiply_few_rows(const job* self, int64_t strip_index, int64_t first, int count) {
  const fer_strip_layout* layout = &self->plan->weights.words.layout;
  const fer_low_bit_strip strip = fer_low_bit_strip_at(&self->plan->weights, strip_index);
  const int64_t column = strip_index * layout->width;
  fer_low_bit_row rows[FER_MOST_ROWS_TOGETHER];
  for (int row = 0; row < count; row++) {
    rows[row] = row_at(self, first + row);
  }
  float sums[FER_MOST_ROWS_TOGETHER * FER_MAX_PANEL_WIDTH];
  self->routines->multiply_rows(rows, count, &strip, sums);
  for (int row = 0; row < count; row++) {
    fer_epilogue_store(self->epilogue, sums + (row * layout->width),
                       fer_min(layout->width, layout->columns - column), (fer_line){column, 1},
                       (fer_line){((first + row) * layout->columns) + column, 1});
  }
}

static void multiply_lone_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const int64_t rows = self->plan->rows;
  for (int64_t strip = begin; strip < end; strip++) {
    for (int64_t first = 0; first < rows; first += FER_MOST_ROWS_TOGETHER) {
      multiply_few_rows(self, strip, first, (int)fer_min(rows - first, FER_MOST_ROWS_TOGETHER));
    }
  }
}

static void multiply_by_panels(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_low_bit_weights* weights = &self->plan->weights;
  const fer_strip_layout* layout = &weights->words.layout;
  const fer_sector block = fer_partition_block(&self->plan->partition, index);
  const fer_low_bit_strip strip = fer_low_bit_strip_at(weights, block.first_strip);
  const int64_t column = block.first_strip * layout->width;
  float* panel = fer_workspace_at(self->call, self->plan->panels, worker);
  fer_panel_product product =
      fer_product_into(self->epilogue, layout->columns, block.first_row, column);
  product.rows = block.rows;
  product.columns = fer_min(layout->width, layout->columns - column);
  product.a_step = weights->depth;
  product.b = panel;
  product.b_step = layout->width;
  for (int64_t first = 0; first < weights->depth; first += PANEL_DEPTH) {
    product.depth = fer_min(PANEL_DEPTH, weights->depth - first);
    const int64_t next = first + product.depth;
    product.a =
        fer_float_at(self->call->inputs[0].data, (block.first_row * weights->depth) + first);
    product.activation = next == weights->depth ? self->epilogue->activation : (fer_activation){0};
    product.upcoming = strip.words + (next * strip.bits / 32 * layout->width);
    product.upcoming_floats = PANEL_DEPTH * strip.bits / 32 * layout->width;
    self->routines->decode(&strip, first, product.depth, panel);
    FER_SIMD_SELECT(fer_panel)->multiply(&product);
    product.bias = NULL;
    product.start = product.c;
    product.start_step = product.c_step;
  }
}

void fer_low_bit_product_run(const fer_call* call, fer_low_bit_product* plan,
                             const fer_epilogue* epilogue) {
  fer_low_bit_weights* weights = &plan->weights;
  fer_strips* const parts[] = {&weights->words, &weights->scales, &weights->zeros,
                               &weights->zero_bytes};
  for (size_t index = 0; index < FER_COUNT_OF(parts); index++) {
    if (parts[index]->pack != NULL) {
      fer_strips_update(call, parts[index]);
    }
  }
  job self = {call, plan, epilogue, FER_SIMD_SELECT(fer_low_bits)};
  if (!plan->row_by_row) {
    fer_run_blocks(call, fer_partition_count(&plan->partition), multiply_by_panels, &self);
    return;
  }
  fer_threads_split(call->threads, plan->rows, 4 * weights->depth, prepare_rows, &self);
  fer_threads_split(call->threads, weights->words.per_matrix,
                    plan->rows * weights->depth * weights->shared.width, multiply_lone_rows, &self);
}
