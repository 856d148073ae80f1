/* What the classifiers and regressors share: rows are scored in blocks, on all threads. */
#ifndef FERRULE_BACKENDS_CPU_ML_PREDICTION_H_
#define FERRULE_BACKENDS_CPU_ML_PREDICTION_H_

#include "backends/cpu/elements.h"
#include "core/ops/ml/predictors.h"

typedef struct fer_prediction_plan {
  /* Predicts `count` rows from `first` on, with `work` as its dirty scratch. */
  void (*predict)(const fer_call* call, int64_t first, int64_t count, void* work);
  int64_t features;
  int64_t block;    /* the most rows in one call of `predict` */
  int64_t row_cost; /* as for fer_threads_split() */
  fer_worker_scratch work;
} fer_prediction_plan;

/* For a reshape, whose `prepared` is a plan with `predict` and `row_cost` set. A block's work is
 * `fixed_bytes`, and `row_bytes` for each of its rows. */
FER_MUST_CHECK fer_status fer_prediction_prepare(fer_call* call, int64_t fixed_bytes,
                                                 int64_t row_bytes);

fer_status fer_prediction_run(fer_call* call);

/* Rows of input 0 as float32. `room` for them is used only if they are of another type. */
const float* fer_prediction_rows(const fer_call* call, int64_t first, int64_t count, float* room);

/* A transposed copy of a matrix with `rows` rows, which has a row for each feature. */
FER_MUST_CHECK fer_status fer_transposed_copy(fer_arena* arena, const float* matrix, int64_t rows,
                                              int64_t features, float** out_copy);

/* The first of the largest, when they are compared as float32. */
int64_t fer_best_score(const double* scores, int64_t count);

/* Transforms a row's scores in place and writes them; and the label at `best`, if there are any. */
void fer_write_prediction(const fer_call* call, const fer_predictor* predictor, int64_t row,
                          double* scores, int64_t best);

#endif
