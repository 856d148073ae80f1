/* Tree ensembles, checked and laid out for walking without branches. */
#ifndef FERRULE_BACKENDS_CPU_ML_FOREST_H_
#define FERRULE_BACKENDS_CPU_ML_FOREST_H_

#include "core/ops/ml/predictors.h"

typedef enum fer_tree_test {
  FER_TREE_AT_MOST,
  FER_TREE_EQUAL,
  FER_TREE_MEMBER, /* `threshold` is the position of its set in `members` */
} fer_tree_test;

enum { FER_TREE_FEATURE_BITS = 29 };

/* A walk goes on to the slot `children` if the test passes, and to the one after it otherwise. A
 * leaf's test never passes, and leads back to the leaf. */
typedef struct fer_tree_slot {
  double threshold;
  uint32_t feature : FER_TREE_FEATURE_BITS;
  uint32_t test : 2;
  uint32_t nan_passes : 1;
  uint32_t children;
} fer_tree_slot;

typedef struct fer_tree_weight {
  double value;
  int64_t target;
} fer_tree_weight;

typedef struct fer_tree_leaf {
  uint32_t first_weight;
  uint32_t weight_count;
} fer_tree_leaf;

typedef enum fer_aggregate {
  FER_AGGREGATE_AVERAGE,
  FER_AGGREGATE_SUM,
  FER_AGGREGATE_MIN,
  FER_AGGREGATE_MAX,
} fer_aggregate;

typedef struct fer_forest {
  fer_predictor predictor;
  fer_aggregate aggregate;
  double* base_values;  /* one for each score */
  int64_t features;     /* the least that a row must have */
  bool only_thresholds; /* every test is FER_TREE_AT_MOST */
  bool routes_nan;      /* some test passes for NaN */

  /* Two classes may share the second one's score. The first then gets `total` less that. */
  bool shares_score;
  double total;

  uint32_t tree_count; /* their roots are the first slots */
  fer_tree_slot* slots;
  fer_tree_leaf* leaves; /* one for each slot */
  fer_tree_weight* weights;
  double* members; /* sets, each ended by a NaN */
} fer_forest;

FER_MUST_CHECK fer_status fer_forest_compile(const fer_node* node, fer_arena* arena,
                                             fer_forest* out_forest);

#endif
