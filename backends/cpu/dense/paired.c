#include "backends/cpu/dense/paired.h"

#include <string.h>

#include "backends/cpu/simd/pairs.h"
#include "core/base/checked.h"
#include "core/base/machine.h"

enum {
  /* Below these, preparing the rows and finishing the tiles cost what the pairs save. */
  SMALLEST_DEPTH = 128,
  FEWEST_COLUMNS = 128,
  PANEL_DEPTH = 768,
  BLOCK_STRIPS = 6, /* at most */
  BLOCKS_PER_THREAD = 6,
  SAMPLED_STRIPS = 8,
};

/* The energy of each row of weights follows the strips. */
typedef struct fer_weight_survey {
  fer_weight_energy energy;
  bool is_useful;
  fer_paired_strip strips[];
} fer_weight_survey;

bool fer_pairs_pay(const fer_call* call, const fer_strips* weights, int64_t rows) {
  const fer_strip_layout* layout = &weights->layout;
  return FER_SIMD_SELECT(fer_pairs)->multiply != NULL && fer_processor_has_separate_adders() &&
         call->inputs[weights->input].constant && weights->expand == NULL &&
         layout->matrices == 1 && layout->width == FER_PAIRED_WIDTH &&
         layout->depth % FER_PAIRED_STEP == 0 && layout->depth >= SMALLEST_DEPTH &&
         layout->columns >= FEWEST_COLUMNS && rows >= FER_FEWEST_PAIRED_ROWS;
}

typedef struct surveyor {
  const fer_call* call;
  const fer_strips* weights;
  fer_weight_survey* survey;
} surveyor;

/* A sample is enough, since each strip is then checked against it. */
static fer_weight_energy sample_energy(const fer_strips* weights, float* by_row) {
  const int64_t depth = weights->layout.depth;
  memset(by_row, 0, (size_t)depth * sizeof *by_row);
  for (int sample = 0; sample < SAMPLED_STRIPS; sample++) {
    const int64_t strip = fer_share_start(weights->per_matrix, SAMPLED_STRIPS, sample);
    FER_SIMD_SELECT(fer_pairs)->add_squares(fer_strip_at(weights, 0, strip), depth, by_row);
  }
  float sum = 0;
  for (int64_t k = 0; k < depth; k++) {
    by_row[k] /= SAMPLED_STRIPS * FER_PAIRED_WIDTH;
    sum += by_row[k];
  }
  return (fer_weight_energy){sum / (float)depth, by_row};
}

/* A last strip that is not whole has columns of zeros, and so does not suit. */
static void survey_strips(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const surveyor* self = context;
  for (int64_t strip = begin; strip < end; strip++) {
    self->survey->strips[strip] = FER_SIMD_SELECT(fer_pairs)->survey(
        fer_strip_at(self->weights, 0, strip), self->weights->layout.depth,
        self->survey->energy.overall);
  }
}

static fer_status fill_survey(void* context, void* data) {
  surveyor* self = context;
  fer_weight_survey* survey = self->survey = data;
  const int64_t strips = self->weights->per_matrix;
  survey->energy = sample_energy(self->weights, (float*)(survey->strips + strips));
  fer_threads_split(self->call->threads, strips, self->weights->layout.depth * FER_PAIRED_WIDTH,
                    survey_strips, self);
  int64_t suited = 0;
  for (int64_t strip = 0; strip < strips; strip++) {
    suited += survey->strips[strip].suits;
  }
  survey->is_useful = 2 * suited > strips;
  return FER_OK;
}

fer_partition fer_paired_partition(const fer_call* call, const fer_strips* weights, int64_t rows,
                                   int64_t row_size, int64_t most_rows) {
  const int threads = fer_useful_threads(call);
  fer_partition partition = fer_partition_of(&weights->layout, rows, row_size, most_rows, threads);
  if (partition.by_strips) {
    const int64_t strips = partition.strips;
    const int64_t size =
        fer_clamp(strips / (BLOCKS_PER_THREAD * (int64_t)threads), 1, BLOCK_STRIPS);
    partition.strip_blocks =
        fer_balanced_pieces(partition.row_blocks, fer_divide_up(strips, size), strips, threads);
    partition.by_strips = false; /* so that a thread stays with the rows that it has prepared */
  }
  return partition;
}

/* What a thread has prepared. It starts as a mark of plane.h. */
typedef struct prepared_rows {
  int64_t mark;
  bool suit;
} prepared_rows;

fer_status fer_paired_reshape(fer_call* call, const fer_strips* weights, int64_t block_rows,
                              fer_paired_plan* out_plan) {
  const fer_strip_layout* layout = &weights->layout;
  surveyor work = {.call = call, .weights = weights};
  const fer_shared_request request = {.source = call->inputs[weights->input].data,
                                      .key = layout,
                                      .key_size = sizeof *layout,
                                      .size = sizeof(fer_weight_survey) +
                                              (weights->per_matrix * sizeof(fer_paired_strip)) +
                                              (layout->depth * sizeof(float)),
                                      .purpose = FER_FOR_PACKED_WEIGHTS,
                                      .context = &work,
                                      .fill = fill_survey};
  FER_TRY(fer_call_share(call, &request, (void*)&out_plan->survey));
  const int64_t room = fer_paired_tile_count(block_rows) * FER_PAIRED_HEIGHT;
  FER_TRY(fer_reserve_workspace(call, 1, sizeof(prepared_rows) / sizeof(float), &out_plan->marks));
  FER_TRY(
      fer_reserve_workspace(call, room, sizeof(fer_paired_row) / sizeof(float), &out_plan->rows));
  return fer_reserve_workspace(call, room, layout->depth, &out_plan->tiles);
}

void fer_paired_start(const fer_call* call, const fer_paired_plan* plan) {
  if (plan->survey != NULL) {
    fer_clear_marks(call, plan->marks);
  }
}

static const float* panel_at(const fer_strips* weights, int64_t strip, int64_t k) {
  return (const float*)fer_strip_at(weights, 0, strip) + (k * FER_PAIRED_WIDTH);
}

/* A panel of the rows stays in the second-level cache while it meets each strip. */
static void multiply_pairs(const fer_panel_product* whole, const fer_paired_rows* rows,
                           const fer_strips* weights, const fer_paired_strip* surveys,
                           fer_sector block) {
  const int64_t depth = rows->depth;
  const int64_t panel_depth =
      FER_PAIRED_STEP * fer_divide_up(depth / FER_PAIRED_STEP, fer_divide_up(depth, PANEL_DEPTH));
  const int64_t last = block.first_strip + block.strips - 1;
  for (int64_t k = 0; k < depth; k += panel_depth) {
    fer_panel_product product = *whole;
    product.depth = fer_min(panel_depth, depth - k);
    if (k > 0) {
      product.start = product.c;
      product.start_step = product.c_step;
    }
    fer_skip_columns(&product, block.first_strip * FER_PAIRED_WIDTH);
    const bool ends = k + product.depth == depth;
    product.activation = ends ? product.activation : (fer_activation){0};
    const float* after = ends ? panel_at(weights, last + 1, 0)
                              : panel_at(weights, block.first_strip, k + product.depth);
    for (int64_t strip = block.first_strip; strip <= last; strip++) {
      product.b = panel_at(weights, strip, k);
      product.upcoming = strip < last ? panel_at(weights, strip + 1, k) : after;
      FER_SIMD_SELECT(fer_pairs)->multiply(&product, &(fer_paired_part){rows, &surveys[strip], k});
      fer_skip_columns(&product, FER_PAIRED_WIDTH);
    }
  }
}

/* Takes each run of strips that suit, or that do not, to its kernel. */
static void multiply_runs(const fer_panel_product* product, const fer_paired_rows* rows,
                          const fer_strips* weights, const fer_paired_strip* surveys,
                          fer_sector block) {
  const int64_t end = block.first_strip + block.strips;
  for (; block.first_strip < end; block.first_strip += block.strips) {
    const bool suits = surveys[block.first_strip].suits;
    block.strips = 1;
    while (block.first_strip + block.strips < end &&
           surveys[block.first_strip + block.strips].suits == suits) {
      block.strips++;
    }
    if (suits) {
      multiply_pairs(product, rows, weights, surveys, block);
    } else {
      fer_multiply_block(product, weights, 0, block);
    }
  }
}

void fer_multiply_paired(const fer_call* call, const fer_paired_plan* plan,
                         const fer_panel_product* product, const fer_strips* weights,
                         fer_sector block, int worker) {
  fer_panel_product part = *product;
  fer_skip_rows(&part, block.first_row);
  block.first_row = 0;
  const fer_paired_rows rows = {.count = block.rows,
                                .depth = weights->layout.depth,
                                .tiles = fer_workspace_at(call, plan->tiles, worker),
                                .rows = fer_workspace_at(call, plan->rows, worker)};
  prepared_rows* prepared = fer_workspace_at(call, plan->marks, worker);
  if (fer_move_mark(call, plan->marks, worker, part.c - (float*)call->outputs[0].data)) {
    prepared->suit = plan->survey->is_useful && block.rows >= FER_FEWEST_PAIRED_ROWS &&
                     FER_SIMD_SELECT(fer_pairs)->prepare(&part, &plan->survey->energy, &rows);
  }
  if (prepared->suit) {
    multiply_runs(&part, &rows, weights, plan->survey->strips, block);
  } else {
    fer_multiply_block(&part, weights, 0, block);
  }
}
