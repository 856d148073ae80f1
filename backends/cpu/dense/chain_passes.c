/* Estimates count multiply-adds of one vector, on the thread that has the most. */
#include <math.h>

#include "backends/cpu/dense/chain.h"
#include "core/base/checked.h"

#define NEAR_COST 0.25 /* of moving a float to or from the core's own cache */
#define FAR_COST 0.7   /* and beyond it */

enum {
  PASS_COST = 5000,
  STORE_COST = 3, /* of finishing a vector */
  BLOCK_CHANNELS = 64,
  ROWS_FOR_ANOTHER_BAND = 8,
  MOST_BANDS = 4, /* for each thread */
  WEIGHTS_SWEEP_PIXELS = 256,
};

typedef struct estimate {
  double cost;
  fer_chain_pass pass;
} estimate;

static double row_cost(const fer_stage_plan* stage) {
  const int64_t vectors = fer_divide_up(stage->channels, FER_SIMD_SELECT(fer_panel)->lanes);
  const double taps = (double)stage->plane.down.kernel * (double)stage->plane.across.kernel;
  const double steps = taps * (fer_stage_mixes_channels(stage) ? (double)stage->input_channels : 2);
  return (double)(stage->plane.across.output * vectors) * (steps + STORE_COST);
}

static double weight_count(const fer_stage_plan* stage) {
  return (double)(stage->weights.layout.depth * stage->weights.layout.columns);
}

static double input_count(const fer_chain_plan* plan, int index) {
  const fer_stage_plan* stage = &plan->stages[index];
  return (double)(plan->batch * stage->plane.down.input * stage->plane.across.input *
                  stage->input_channels);
}

static double output_count(const fer_chain_plan* plan, int index) {
  const fer_stage_plan* stage = &plan->stages[index];
  return (double)(plan->batch * stage->plane.down.output * stage->plane.across.output *
                  stage->channels);
}

static bool fits(double floats) { return floats <= (double)fer_cached_floats(); }

static double moving_cost(double floats) { return floats * (fits(floats) ? NEAR_COST : FAR_COST); }

static int64_t rows_of(const fer_chain_plan* plan, int index) {
  return plan->batch * plan->stages[index].plane.down.output;
}

static estimate divide_rows(const fer_chain_plan* plan, int first, int last, int threads) {
  const int64_t total = rows_of(plan, last);
  const int64_t band = fer_divide_up(total, threads);
  const bool whole_images = plan->batch % threads == 0;
  double cost = moving_cost(input_count(plan, first) / threads) +
                moving_cost(output_count(plan, last) / threads);
  double weights = 0;
  int64_t rows = band;
  for (int index = last; index >= first; index--) {
    const fer_stage_plan* stage = &plan->stages[index];
    rows = fer_min(rows, rows_of(plan, index) / (whole_images ? threads : 1));
    cost += row_cost(stage) * (double)rows;
    weights += weight_count(stage);
    const fer_window_axis* down = &stage->plane.down;
    /* With two threads, a band has only one neighbour. */
    const int64_t overlap = fer_max(fer_axis_span(down, 1) - down->stride, 0);
    rows = (fer_min(rows, INT32_MAX) * down->stride) + (threads > 2 ? overlap : (overlap + 1) / 2);
  }
  const int64_t pixels = band * plan->stages[last].plane.across.output;
  const int64_t sweeps = fer_max(pixels / WEIGHTS_SWEEP_PIXELS, plan->batch / threads);
  cost += weights * FAR_COST * (fits(weights / 2) ? 1 : (double)fer_max(sweeps, 1));
  const int64_t bands =
      threads > 1 ? threads * fer_clamp(band / ROWS_FOR_ANOTHER_BAND, 1, MOST_BANDS) : 1;
  const fer_partition partition = {total, 1, fer_clamp(total, 1, bands), 1, false};
  return (estimate){cost, {first, last, partition, plan->stages[last].channels}};
}

/* Only the first stage may mix channels. */
static estimate divide_channels(const fer_chain_plan* plan, int first, int last, int threads) {
  const fer_stage_plan* head = &plan->stages[first];
  const bool mixes = fer_stage_mixes_channels(head);
  const int64_t width = mixes ? head->weights.layout.width : BLOCK_CHANNELS;
  const int64_t strips = fer_divide_up(head->channels, width);
  const int64_t fewest = fer_divide_up(strips, fer_max(BLOCK_CHANNELS / width, 1));
  const int64_t blocks = fer_balanced_pieces(1, fewest, strips, threads);
  const int64_t most = fer_divide_up(blocks, threads);
  const double share = mixes && first == last ? 1.0 / threads : (double)most / (double)blocks;
  const double input = input_count(plan, first);
  const double readings = fits(input) ? 1 : (double)most;
  double cost = FAR_COST * ((input * (mixes ? readings : share)) +
                            (output_count(plan, last) * share * (threads > 1 ? 2 : 1)));
  for (int index = first; index <= last; index++) {
    const fer_stage_plan* stage = &plan->stages[index];
    cost += share *
            ((row_cost(stage) * (double)rows_of(plan, index)) + (weight_count(stage) * FAR_COST));
  }
  const fer_partition partition = {rows_of(plan, last), strips, 1, blocks, true};
  return (estimate){cost, {first, last, partition, width}};
}

static bool can_divide_channels(const fer_chain_plan* plan, int first, int last) {
  for (int index = first + 1; index <= last; index++) {
    if (fer_stage_mixes_channels(&plan->stages[index])) {
      return false;
    }
  }
  return plan->stages[first].kind != FER_STAGE_DENSE;
}

static estimate best_pass(const fer_chain_plan* plan, int first, int last, int threads) {
  const fer_stage_plan* head = &plan->stages[first];
  estimate best = divide_rows(plan, first, last, threads);
  if (can_divide_channels(plan, first, last)) {
    const estimate other = divide_channels(plan, first, last, threads);
    best = other.cost < best.cost ? other : best;
  }
  const int64_t width = head->plane.across.output;
  const int64_t rows = rows_of(plan, last);
  if (first == last && head->kind == FER_STAGE_POINTWISE && rows * width > 0) {
    best.pass.strip_width = head->weights.layout.width;
    best.pass.partition = fer_partition_of(&head->weights.layout, rows, width,
                                           fer_divide_up(WEIGHTS_SWEEP_PIXELS, width), threads);
  }
  return best;
}

void fer_choose_passes(fer_chain_plan* plan, int threads) {
  /* For each stage: the best pass that starts there, with the cost of all that follows. */
  estimate from[FER_MAX_STAGES + 1] = {0};
  for (int first = plan->stage_count - 1; first >= 0; first--) {
    from[first].cost = INFINITY;
    for (int last = first; last < plan->stage_count; last++) {
      estimate option = best_pass(plan, first, last, threads);
      option.cost += PASS_COST + from[last + 1].cost;
      from[first] = option.cost < from[first].cost ? option : from[first];
    }
  }
  for (int first = 0; first < plan->stage_count; first = from[first].pass.last + 1) {
    plan->passes[plan->pass_count++] = from[first].pass;
  }
}
