/* The attributes of ai.onnx.ml's classifiers and regressors. Each turns rows of features into rows
 * of scores, and a classifier gives a label for each row too, as its first output. */
#ifndef FERRULE_CORE_OPS_ML_PREDICTORS_H_
#define FERRULE_CORE_OPS_ML_PREDICTORS_H_

#include "core/ops/column.h"

#define FER_ML_FEATURE_DTYPES (FER_WIDE_FLOATS | FER_ONLY(FER_INT32) | FER_ONLY(FER_INT64))

typedef enum fer_score_transform {
  FER_SCORES_AS_THEY_ARE,
  FER_SCORES_SOFTMAX,
  FER_SCORES_LOGISTIC,
  FER_SCORES_SOFTMAX_ZERO,
  FER_SCORES_PROBIT,
} fer_score_transform;

typedef struct fer_predictor {
  int64_t features;  /* in a row; 0 if any number may do */
  int64_t width;     /* scores in a row of the output */
  int transform;     /* a fer_score_transform */
  fer_column labels; /* none for a regressor */
} fer_predictor;

/* Each of the following starts with its fer_predictor. */

typedef struct fer_linear_model {
  fer_predictor predictor;
  int64_t equations; /* 1 for two classes that share one, else the width */
  const float* coefficients;
  fer_floats intercepts; /* perhaps none */
} fer_linear_model;

FER_MUST_CHECK fer_status fer_linear_model_of(const fer_node* node, fer_linear_model* out_model);

typedef enum fer_svm_kernel {
  FER_SVM_LINEAR,
  FER_SVM_POLYNOMIAL,
  FER_SVM_RADIAL,
  FER_SVM_SIGMOID,
} fer_svm_kernel;

/* A model without support vectors is linear, and `vectors` then holds a row for each score. */
typedef struct fer_svm {
  fer_predictor predictor;
  int kernel; /* a fer_svm_kernel */
  float gamma;
  float offset;
  float degree;
  bool has_supports;
  bool one_class;
  int64_t vector_count;
  const float* vectors;
  const int64_t* vectors_per_class;
  const float* coefficients;
  const float* rho;
  const float* slopes; /* of the sigmoid that gives each pair's probability, or NULL */
  const float* biases;
} fer_svm;

FER_MUST_CHECK fer_status fer_svm_of(const fer_node* node, fer_svm* out_svm);

/* Of any of the three tree ensembles. The trees themselves are checked as they are compiled. */
FER_MUST_CHECK fer_status fer_forest_predictor_of(const fer_node* node,
                                                  fer_predictor* out_predictor);

#endif
