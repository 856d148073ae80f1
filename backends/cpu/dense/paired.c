#include "backends/cpu/dense/paired.h"

#include <stdatomic.h>
#include <string.h>

#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/pairs.h"
#include "core/base/checked.h"
#include "core/base/machine.h"

enum {
  /* Below these, preparing the rows and finishing the tiles cost what the pairs save. */
  SMALLEST_DEPTH = 128,
  FEWEST_COLUMNS = 128,
  SLAB_ROWS = 260,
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

fer_status fer_paired_reshape(fer_call* call, const fer_strips* weights, int64_t rows,
                              fer_paired_plan* out_plan) {
  const fer_strip_layout* layout = &weights->layout;
  *out_plan = (fer_paired_plan){.rows = rows, .slabs = fer_divide_up(rows, SLAB_ROWS)};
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
  const int64_t room =
      fer_paired_tile_count(fer_divide_up(rows, out_plan->slabs)) * FER_PAIRED_HEIGHT;
  FER_TRY(fer_call_reserve_scratch(call, room, sizeof(fer_paired_row), &out_plan->rows_offset));
  return fer_call_reserve_scratch(call, layout->depth, room * sizeof(float),
                                  &out_plan->tiles_offset);
}

/* One slab. */
typedef struct job {
  const fer_pair_routines* routines;
  const fer_weight_survey* survey;
  const fer_strips* weights;
  fer_panel_product product;
  fer_paired_rows rows;
  fer_partition partition; /* whose rows are tiles */
  int64_t panel_depth;
  atomic_bool is_refused;
} job;

static void prepare_tiles(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  job* self = context;
  for (int64_t tile = begin; tile < end; tile++) {
    if (!self->routines->prepare_tile(&self->product, &self->survey->energy, &self->rows, tile)) {
      atomic_store(&self->is_refused, true);
      return;
    }
  }
}

static const float* panel_at(const job* self, int64_t strip, int64_t k) {
  return (const float*)fer_strip_at(self->weights, 0, strip) + (k * FER_PAIRED_WIDTH);
}

/* A panel of the rows stays in the second-level cache while it meets each strip. */
static void multiply_pairs(const job* self, fer_sector tiles) {
  const int64_t depth = self->rows.depth;
  fer_paired_part part = {&self->rows, NULL, tiles.first_row, tiles.first_row + tiles.rows, 0};
  const int64_t last = tiles.first_strip + tiles.strips - 1;
  for (; part.first_k < depth; part.first_k += self->panel_depth) {
    fer_panel_product product = self->product;
    product.depth = fer_min(self->panel_depth, depth - part.first_k);
    if (part.first_k > 0) {
      product.start = product.c;
      product.start_step = product.c_step;
    }
    fer_skip_columns(&product, tiles.first_strip * FER_PAIRED_WIDTH);
    const int64_t next_k = part.first_k + product.depth;
    const float* after =
        next_k < depth ? panel_at(self, tiles.first_strip, next_k) : panel_at(self, last, depth);
    for (int64_t strip = tiles.first_strip; strip <= last; strip++) {
      part.strip = &self->survey->strips[strip];
      product.b = panel_at(self, strip, part.first_k);
      product.upcoming = strip < last ? panel_at(self, strip + 1, part.first_k) : after;
      self->routines->multiply(&product, &part);
      fer_skip_columns(&product, FER_PAIRED_WIDTH);
    }
  }
}

static void activate(const fer_panel_product* product, fer_sector block) {
  float* c =
      product->c + (block.first_row * product->c_step) + (block.first_strip * FER_PAIRED_WIDTH);
  for (int64_t row = 0; row < block.rows; row++, c += product->c_step) {
    FER_SIMD_SELECT(fer_activate)
        ->apply(&product->activation, c, c, block.strips * FER_PAIRED_WIDTH);
  }
}

/* Takes each run of strips that suit, or that do not, to its kernel. */
static void multiply_block(void* context, int64_t index, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const fer_paired_strip* strips = self->survey->strips;
  fer_sector tiles = fer_partition_block(&self->partition, index);
  const int64_t row = fer_paired_tile_start(self->rows.count, tiles.first_row);
  const int64_t rows = fer_paired_tile_start(self->rows.count, tiles.first_row + tiles.rows) - row;
  end = tiles.first_strip + tiles.strips;
  for (; tiles.first_strip < end; tiles.first_strip += tiles.strips) {
    const bool suits = strips[tiles.first_strip].suits;
    tiles.strips = 1;
    while (tiles.first_strip + tiles.strips < end &&
           strips[tiles.first_strip + tiles.strips].suits == suits) {
      tiles.strips++;
    }
    const fer_sector block = {row, rows, tiles.first_strip, tiles.strips};
    if (!suits || atomic_load(&self->is_refused)) {
      fer_multiply_block(&self->product, self->weights, 0, block);
      continue;
    }
    multiply_pairs(self, tiles);
    if (self->product.activation.kind != FER_ACTIVATION_NONE) {
      activate(&self->product, block);
    }
  }
}

static void multiply_slab(const fer_call* call, job* self) {
  const int64_t tiles = fer_paired_tile_count(self->rows.count);
  const int64_t strips = self->weights->per_matrix;
  const int threads = fer_useful_threads(call);
  atomic_store(&self->is_refused, !self->survey->is_useful);
  if (!atomic_load(&self->is_refused)) {
    fer_threads_split(call->threads, tiles, 2 * FER_PAIRED_HEIGHT * self->rows.depth, prepare_tiles,
                      self);
  }
  const int64_t steps = self->rows.depth / FER_PAIRED_STEP;
  self->panel_depth =
      FER_PAIRED_STEP * fer_divide_up(steps, fer_divide_up(self->rows.depth, PANEL_DEPTH));
  const int64_t size = fer_clamp(strips / (BLOCKS_PER_THREAD * (int64_t)threads), 1, BLOCK_STRIPS);
  const int64_t groups = fer_balanced_pieces(1, fer_divide_up(strips, size), strips, threads);
  self->partition =
      (fer_partition){.rows = tiles,
                      .strips = strips,
                      .row_blocks = fer_balanced_pieces(groups, 1, tiles / 3, threads),
                      .strip_blocks = groups,
                      .by_strips = true};
  fer_run_blocks(call, fer_partition_count(&self->partition), multiply_block, self);
}

void fer_paired_run(const fer_call* call, const fer_paired_plan* plan, const fer_strips* weights,
                    const fer_panel_product* product) {
  char* scratch = call->scratch;
  job self = {.routines = FER_SIMD_SELECT(fer_pairs),
              .survey = plan->survey,
              .weights = weights,
              .rows = {.depth = weights->layout.depth,
                       .tiles = (float*)(scratch + plan->tiles_offset),
                       .rows = (fer_paired_row*)(scratch + plan->rows_offset)}};
  for (int64_t slab = 0; slab < plan->slabs; slab++) {
    const int64_t first = fer_share_start(plan->rows, plan->slabs, slab);
    self.rows.count = fer_share_start(plan->rows, plan->slabs, slab + 1) - first;
    self.product = *product;
    fer_skip_rows(&self.product, first);
    multiply_slab(call, &self);
  }
}
