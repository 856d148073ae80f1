#include "core/ops/ml/predictors.h"

#include "core/ops/families.h"
#include "core/ops/rules.h"

enum { MAX_TARGETS = 1 << 24 };

static bool is_classifier(const fer_node* node) {
  return fer_text_matches("*Classifier", node->type);
}

static fer_status read_predictor(const fer_node* node, fer_predictor* predictor) {
  static const char* const transforms[] = {"NONE",         "SOFTMAX", "LOGISTIC",
                                           "SOFTMAX_ZERO", "PROBIT",  NULL};
  *predictor = (fer_predictor){0};
  if (is_classifier(node)) {
    FER_TRY(fer_node_required_column(node, "classlabels", &predictor->labels));
    predictor->width = predictor->labels.count;
  }
  return fer_node_choice(node, "post_transform", transforms, &predictor->transform);
}

static fer_status read_target_count(const fer_node* node, const char* name, int64_t* out_count) {
  *out_count = fer_node_integer(node, name, 1);
  if (*out_count < 1 || *out_count > MAX_TARGETS) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s must be from 1 to %d, not %lld", name,
                         MAX_TARGETS, (long long)*out_count);
  }
  return FER_OK;
}

/* Reads a matrix of `rows` > 0 rows that are not empty. */
static fer_status read_rows(const fer_node* node, const char* name, int64_t rows,
                            const float** out_values, int64_t* out_columns) {
  const fer_floats values = fer_node_floats(node, name);
  *out_values = values.items;
  *out_columns = (int64_t)values.count / rows;
  if (values.count == 0 || (int64_t)values.count % rows != 0) {
    return fer_node_fail(node, FER_INVALID_MODEL, "the %zu values of %s do not make %lld rows",
                         values.count, name, (long long)rows);
  }
  return FER_OK;
}

static fer_status read_floats(const fer_node* node, const char* name, int64_t count, bool optional,
                              const float** out_values) {
  const fer_floats values = fer_node_floats(node, name);
  *out_values = values.count > 0 ? values.items : NULL;
  return fer_require_length(node, name, (int64_t)values.count, count, optional);
}

fer_status fer_linear_model_of(const fer_node* node, fer_linear_model* out_model) {
  fer_predictor* predictor = &out_model->predictor;
  FER_TRY(read_predictor(node, predictor));
  if (!is_classifier(node)) {
    FER_TRY(read_target_count(node, "targets", &predictor->width));
  }
  out_model->intercepts = fer_node_floats(node, "intercepts");
  const bool shared = predictor->labels.count == 2 && out_model->intercepts.count == 1;
  out_model->equations = shared ? 1 : predictor->width;
  FER_TRY(fer_require_length(node, "intercepts", (int64_t)out_model->intercepts.count,
                             out_model->equations, true));
  return read_rows(node, "coefficients", out_model->equations, &out_model->coefficients,
                   &predictor->features);
}

static fer_status count_class_vectors(const fer_node* node, fer_svm* svm) {
  const fer_integers counts = fer_node_integers(node, "vectors_per_class");
  FER_TRY(fer_require_length(node, "vectors_per_class", (int64_t)counts.count,
                             svm->predictor.labels.count, true));
  svm->vectors_per_class = counts.items;
  for (size_t i = 0; i < counts.count; i++) {
    if (counts.items[i] < 0 || counts.items[i] > INT32_MAX) {
      return fer_node_fail(node, FER_INVALID_MODEL, "vectors_per_class holds %lld",
                           (long long)counts.items[i]);
    }
    svm->vector_count += counts.items[i];
  }
  return FER_OK;
}

/* A classifier with support vectors decides between each pair of classes. */
static fer_status read_pairs(const fer_node* node, fer_svm* svm) {
  const int64_t classes = svm->predictor.labels.count;
  const int64_t pairs = classes * (classes - 1) / 2;
  if (classes < 2) {
    return fer_node_fail(node, FER_INVALID_MODEL, "it needs at least two class labels");
  }
  FER_TRY(read_floats(node, "rho", pairs, false, &svm->rho));
  FER_TRY(read_floats(node, "coefficients", (classes - 1) * svm->vector_count, false,
                      &svm->coefficients));
  FER_TRY(read_floats(node, "prob_a", pairs, true, &svm->slopes));
  FER_TRY(read_floats(node, "prob_b", svm->slopes != NULL ? pairs : 0, false, &svm->biases));
  svm->predictor.width = svm->slopes != NULL || classes == 2 ? classes : pairs;
  return FER_OK;
}

fer_status fer_svm_of(const fer_node* node, fer_svm* out_svm) {
  static const char* const kernels[] = {"LINEAR", "POLY", "RBF", "SIGMOID", NULL};
  *out_svm = (fer_svm){.one_class = fer_node_integer(node, "one_class", 0) != 0};
  fer_predictor* predictor = &out_svm->predictor;
  FER_TRY(read_predictor(node, predictor));
  FER_TRY(fer_node_choice(node, "kernel_type", kernels, &out_svm->kernel));
  const float* parameters = NULL;
  FER_TRY(read_floats(node, "kernel_params", 3, true, &parameters));
  if (parameters != NULL) {
    out_svm->gamma = parameters[0];
    out_svm->offset = parameters[1];
    out_svm->degree = parameters[2];
  }
  if (is_classifier(node)) {
    FER_TRY(count_class_vectors(node, out_svm));
  } else {
    predictor->width = 1;
    out_svm->vector_count = fer_node_integer(node, "n_supports", 0);
  }
  out_svm->has_supports = out_svm->vector_count > 0;
  if (!out_svm->has_supports) {
    out_svm->kernel = FER_SVM_LINEAR;
    out_svm->vector_count = predictor->width;
  }
  FER_TRY(read_rows(node, out_svm->has_supports ? "support_vectors" : "coefficients",
                    out_svm->vector_count, &out_svm->vectors, &predictor->features));
  if (out_svm->has_supports && is_classifier(node)) {
    return read_pairs(node, out_svm);
  }
  if (out_svm->has_supports) {
    FER_TRY(
        read_floats(node, "coefficients", out_svm->vector_count, false, &out_svm->coefficients));
  }
  return read_floats(node, "rho", 1, false, &out_svm->rho);
}

fer_status fer_forest_predictor_of(const fer_node* node, fer_predictor* out_predictor) {
  if (fer_node_is(node, "ai.onnx.ml.TreeEnsemble")) {
    const int64_t transform = fer_node_integer(node, "post_transform", 0);
    if (transform < 0 || transform > FER_SCORES_PROBIT) {
      return fer_node_fail(node, FER_INVALID_MODEL, "post_transform must be from 0 to 4, not %lld",
                           (long long)transform);
    }
    *out_predictor = (fer_predictor){.transform = (int)transform};
  } else {
    FER_TRY(read_predictor(node, out_predictor));
  }
  return is_classifier(node) ? FER_OK : read_target_count(node, "n_targets", &out_predictor->width);
}

/* ---- Rules ---- */

static fer_status classifier_types(const fer_inference* inference) {
  fer_predictor predictor;
  FER_TRY(read_predictor(inference->node, &predictor));
  fer_set_output_dtype(inference, 0, predictor.labels.dtype);
  return FER_OK;
}

static fer_status prediction_shape(const fer_inference* inference, const fer_predictor* predictor) {
  const fer_shape* x = fer_input_shape(inference, 0);
  if (x->rank != 1 && x->rank != 2) {
    return fer_reject(inference, "X must be one row of features or a batch of rows, not %s",
                      fer_shape_text(x).chars);
  }
  if (predictor->features > 0 && fer_dims_conflict(x->dims[x->rank - 1], predictor->features)) {
    return fer_reject(inference, "X has the shape %s, but the model takes %lld features",
                      fer_shape_text(x).chars, (long long)predictor->features);
  }
  const fer_dim rows = x->rank == 2 ? x->dims[0] : 1;
  fer_set_output_shape(inference, 0, &FER_SHAPE(rows));
  fer_set_output_shape(inference, predictor->labels.count > 0, &FER_SHAPE(rows, predictor->width));
  return FER_OK;
}

static fer_status linear_shape(const fer_inference* inference) {
  fer_linear_model model;
  FER_TRY(fer_linear_model_of(inference->node, &model));
  return prediction_shape(inference, &model.predictor);
}

static fer_status svm_shape(const fer_inference* inference) {
  fer_svm svm;
  FER_TRY(fer_svm_of(inference->node, &svm));
  return prediction_shape(inference, &svm.predictor);
}

static fer_status forest_shape(const fer_inference* inference) {
  fer_predictor predictor;
  FER_TRY(fer_forest_predictor_of(inference->node, &predictor));
  return prediction_shape(inference, &predictor);
}

#define REGRESSOR .inputs = "T", .outputs = "float32", .dtypes = FER_ML_FEATURE_DTYPES
#define CLASSIFIER                                                               \
  .inputs = "T", .outputs = "tensor? float32?", .dtypes = FER_ML_FEATURE_DTYPES, \
  .types = classifier_types

#define LABELS "classlabels_ints:ints classlabels_int64s:ints classlabels_strings:strings "
#define LINEAR "post_transform:string coefficients:floats! intercepts:floats "
#define SVM                                                                             \
  "post_transform:string coefficients:floats! kernel_params:floats kernel_type:string " \
  "rho:floats! support_vectors:floats "
#define BRANCHES                                                             \
  "nodes_featureids:ints! nodes_truenodeids:ints! nodes_falsenodeids:ints! " \
  "nodes_missing_value_tracks_true:ints "
#define NUMBERED_NODES                                                                \
  "post_transform:string base_values:floats base_values_as_tensor:tensor "            \
  "nodes_treeids:ints! nodes_nodeids:ints! nodes_modes:strings! nodes_values:floats " \
  "nodes_values_as_tensor:tensor "

const fer_op fer_ml_predictor_ops[] = {
    {.type = "ai.onnx.ml.LinearClassifier",
     CLASSIFIER,
     .attributes = LINEAR LABELS "multi_class:int",
     .shape = linear_shape},
    {.type = "ai.onnx.ml.LinearRegressor",
     REGRESSOR,
     .attributes = LINEAR "targets:int",
     .shape = linear_shape},
    {.type = "ai.onnx.ml.SVMClassifier",
     CLASSIFIER,
     .attributes = SVM LABELS "prob_a:floats prob_b:floats vectors_per_class:ints",
     .shape = svm_shape},
    {.type = "ai.onnx.ml.SVMRegressor",
     REGRESSOR,
     .attributes = SVM "n_supports:int one_class:int",
     .shape = svm_shape},
    {.type = "ai.onnx.ml.TreeEnsembleClassifier",
     CLASSIFIER,
     .attributes = BRANCHES NUMBERED_NODES LABELS
     "class_treeids:ints class_nodeids:ints class_ids:ints class_weights:floats "
     "class_weights_as_tensor:tensor",
     .shape = forest_shape},
    {.type = "ai.onnx.ml.TreeEnsembleRegressor",
     REGRESSOR,
     .attributes = BRANCHES NUMBERED_NODES
     "aggregate_function:string n_targets:int target_treeids:ints target_nodeids:ints "
     "target_ids:ints target_weights:floats target_weights_as_tensor:tensor",
     .shape = forest_shape},
    {.type = "ai.onnx.ml.TreeEnsemble",
     .inputs = "T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = BRANCHES "aggregate_function:int post_transform:int n_targets:int "
                            "tree_roots:ints! nodes_modes:tensor! nodes_splits:tensor! "
                            "nodes_trueleafs:ints! nodes_falseleafs:ints! leaf_targetids:ints! "
                            "leaf_weights:tensor! membership_values:tensor",
     .shape = forest_shape},
    {0},
};
