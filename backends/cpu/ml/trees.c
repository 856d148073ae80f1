/* Walks tree ensembles. Several walks advance together, so that none waits for another's loads, and
 * no step is a branch that the processor has to guess. */
#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/ml/forest.h"
#include "backends/cpu/ml/prediction.h"
#include "core/base/checked.h"

enum { LANES = 8 };

/* The walks that are specialised. */
typedef enum walk_kind { FLOATS, FLOATS_WITH_NAN, DOUBLES, ANYTHING } walk_kind;

typedef struct walks {
  uint32_t slots[LANES];
  int64_t rows[LANES]; /* the index of the row's first feature */
  double* scores[LANES];
} walks;

static bool passes_any_test(const fer_forest* forest, const fer_tree_slot* slot, double value) {
  if (slot->test != FER_TREE_MEMBER) {
    return slot->test == FER_TREE_EQUAL ? value == slot->threshold : value <= slot->threshold;
  }
  const double* member = forest->members + (int64_t)slot->threshold;
  while (!isnan(*member) && *member != value) {
    member++;
  }
  return *member == value;
}

__attribute__((always_inline)) static inline uint32_t step(const fer_forest* forest,
                                                           const fer_operand* input, walk_kind kind,
                                                           uint32_t position, int64_t row) {
  const fer_tree_slot* slot = &forest->slots[position];
  const int64_t index = row + slot->feature;
  double value = 0;
  if (kind == ANYTHING) {
    value = fer_element(input, index);
  } else {
    value =
        kind == DOUBLES ? ((const double*)input->data)[index] : ((const float*)input->data)[index];
  }
  uint32_t passes =
      kind == ANYTHING ? passes_any_test(forest, slot, value) : value <= slot->threshold;
  if (kind != FLOATS) {
    passes |= (uint32_t)(isnan(value) != 0) & slot->nan_passes;
  }
  return slot->children + 1 - passes;
}

__attribute__((always_inline)) static inline void walk_as(const fer_forest* forest,
                                                          const fer_operand* input, walk_kind kind,
                                                          walks* restrict walks) {
  for (uint32_t moved = 1; moved != 0;) {
    moved = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) {
      const uint32_t next = step(forest, input, kind, walks->slots[lane], walks->rows[lane]);
      moved |= next ^ walks->slots[lane];
      walks->slots[lane] = next;
    }
  }
}

static void walk_to_leaves(const fer_forest* forest, const fer_operand* input, walks* walks) {
  if (!forest->only_thresholds || !fer_dtype_in(input->dtype, FER_WIDE_FLOATS)) {
    walk_as(forest, input, ANYTHING, walks);
  } else if (input->dtype == FER_FLOAT64) {
    walk_as(forest, input, DOUBLES, walks);
  } else if (forest->routes_nan) {
    walk_as(forest, input, FLOATS_WITH_NAN, walks);
  } else {
    walk_as(forest, input, FLOATS, walks);
  }
}

/* For the least and the largest, a score is NaN until a leaf gives it a value. */
static void add_leaf(const fer_forest* forest, uint32_t slot, double* scores) {
  const fer_tree_weight* weight = forest->weights + forest->leaves[slot].first_weight;
  for (uint32_t left = forest->leaves[slot].weight_count; left > 0; left--, weight++) {
    double* score = &scores[weight->target];
    if (forest->aggregate < FER_AGGREGATE_MIN) {
      *score += weight->value;
    } else if (forest->aggregate == FER_AGGREGATE_MIN) {
      *score = fmin(*score, weight->value);
    } else {
      *score = fmax(*score, weight->value);
    }
  }
}

static void finish_walks(const fer_forest* forest, const fer_operand* input, walks* walks,
                         int count) {
  for (int lane = count; lane < LANES; lane++) {
    walks->slots[lane] = walks->slots[0];
    walks->rows[lane] = walks->rows[0];
  }
  walk_to_leaves(forest, input, walks);
  for (int lane = 0; lane < count; lane++) {
    add_leaf(forest, walks->slots[lane], walks->scores[lane]);
  }
}

static void finish_row(const fer_call* call, int64_t row, double* scores) {
  const fer_forest* forest = call->state;
  for (int64_t i = 0; i < forest->predictor.width; i++) {
    if (forest->aggregate == FER_AGGREGATE_AVERAGE && forest->tree_count > 0) {
      scores[i] /= forest->tree_count;
    } else if (forest->aggregate >= FER_AGGREGATE_MIN && isnan(scores[i])) {
      scores[i] = 0;
    }
    scores[i] += forest->base_values[i];
  }
  if (forest->shares_score) {
    scores[1] = (float)scores[1];
    scores[0] = forest->total - scores[1];
  }
  fer_write_prediction(call, &forest->predictor, row, scores,
                       fer_best_score(scores, forest->predictor.width));
}

/* All rows of a block take one tree before the next, while it is in the cache. */
static void forest_predict(const fer_call* call, int64_t first, int64_t count, void* work) {
  const fer_forest* forest = call->state;
  const int64_t features = ((const fer_prediction_plan*)call->prepared)->features;
  const int64_t width = forest->predictor.width;
  double* scores = work;
  for (int64_t i = 0; i < count * width; i++) {
    scores[i] = forest->aggregate >= FER_AGGREGATE_MIN ? NAN : 0;
  }
  walks walks;
  int lane = 0;
  for (uint32_t tree = 0; tree < forest->tree_count; tree++) {
    for (int64_t row = 0; row < count; row++) {
      walks.slots[lane] = tree;
      walks.rows[lane] = (first + row) * features;
      walks.scores[lane] = scores + (row * width);
      if (++lane == LANES) {
        finish_walks(forest, &call->inputs[0], &walks, LANES);
        lane = 0;
      }
    }
  }
  if (lane > 0) {
    finish_walks(forest, &call->inputs[0], &walks, lane);
  }
  for (int64_t row = 0; row < count; row++) {
    finish_row(call, first + row, scores + (row * width));
  }
}

static fer_status forest_create(const fer_node* node, fer_arena* arena, void* state) {
  return fer_forest_compile(node, arena, state);
}

static fer_status forest_reshape(fer_call* call) {
  const fer_forest* forest = call->state;
  const fer_shape* shape = &call->inputs[0].shape;
  if (shape->dims[shape->rank - 1] < forest->features) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "X has the shape %s, but the trees read %lld features",
                         fer_shape_text(shape).chars, (long long)forest->features);
  }
  fer_prediction_plan* plan = call->prepared;
  plan->predict = forest_predict;
  plan->row_cost = (128 * (int64_t)forest->tree_count) + forest->predictor.width;
  return fer_prediction_prepare(call, 0, forest->predictor.width * (int64_t)sizeof(double));
}

#define FOREST                                                           \
  .dtypes = FER_ML_FEATURE_DTYPES, .state_size = sizeof(fer_forest),     \
  .prepared_size = sizeof(fer_prediction_plan), .create = forest_create, \
  .reshape = forest_reshape, .run = fer_prediction_run

const fer_kernel fer_cpu_ml_tree_kernels[] = {
    {.op = "ai.onnx.ml.TreeEnsemble", FOREST},
    {.op = "ai.onnx.ml.TreeEnsembleClassifier", FOREST},
    {.op = "ai.onnx.ml.TreeEnsembleRegressor", FOREST},
    {0},
};
