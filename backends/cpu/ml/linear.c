/* Linear models and support vector machines. Both start from the products of a row with vectors. */
#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/ml/prediction.h"
#include "core/base/checked.h"

static void multiply_rows(const float* rows, int64_t count, int64_t features, const float* columns,
                          int64_t column_count, float* products) {
  const fer_gemm gemm = {.rows = count,
                         .columns = column_count,
                         .depth = features,
                         .a = {rows, features, 1},
                         .b = {columns, column_count, 1},
                         .c = products,
                         .c_row_step = column_count};
  fer_gemm_run(FER_FLOAT32, &gemm);
}

/* ---- Linear models ---- */

typedef struct linear {
  fer_linear_model model;
  float* columns;
} linear;

static fer_status linear_create(const fer_node* node, fer_arena* arena, void* state) {
  linear* linear = state;
  FER_TRY(fer_linear_model_of(node, &linear->model));
  return fer_transposed_copy(arena, linear->model.coefficients, linear->model.equations,
                             linear->model.predictor.features, &linear->columns);
}

static void linear_predict(const fer_call* call, int64_t first, int64_t count, void* work) {
  const linear* linear = call->state;
  const fer_linear_model* model = &linear->model;
  const int64_t width = model->predictor.width;
  double* scores = work;
  float* products = (float*)(scores + width);
  const float* rows = fer_prediction_rows(call, first, count, products + (count * width));
  multiply_rows(rows, count, model->predictor.features, linear->columns, model->equations,
                products);
  for (int64_t row = 0; row < count; row++) {
    for (int64_t i = 0; i < model->equations; i++) {
      scores[i] = *products++ + (model->intercepts.count > 0 ? model->intercepts.items[i] : 0);
    }
    if (model->equations < width) {
      scores[1] = scores[0];
      scores[0] = -scores[0];
    }
    fer_write_prediction(call, &model->predictor, first + row, scores,
                         fer_best_score(scores, width));
  }
}

static fer_status linear_reshape(fer_call* call) {
  const fer_predictor* predictor = call->state;
  fer_prediction_plan* plan = call->prepared;
  plan->predict = linear_predict;
  plan->row_cost = (predictor->features + 32) * predictor->width;
  return fer_prediction_prepare(call, predictor->width * (int64_t)sizeof(double),
                                (predictor->width + predictor->features) * (int64_t)sizeof(float));
}

/* ---- Support vector machines ---- */

enum { GROUP_SIZE = 16 }; /* support vectors whose distances are summed in registers */

typedef struct machine {
  fer_svm svm;
  float* columns;
} machine;

static fer_status machine_create(const fer_node* node, fer_arena* arena, void* state) {
  machine* machine = state;
  FER_TRY(fer_svm_of(node, &machine->svm));
  return fer_transposed_copy(arena, machine->svm.vectors, machine->svm.vector_count,
                             machine->svm.predictor.features, &machine->columns);
}

/* Differences are taken first: from dot products, distances between far-out points would drown. */
__attribute__((always_inline)) static inline void measure_group(const machine* machine,
                                                                const float* row, int64_t first,
                                                                int size, float* squares) {
  float sums[GROUP_SIZE] = {0};
  for (int64_t feature = 0; feature < machine->svm.predictor.features; feature++) {
    const float* column = machine->columns + (feature * machine->svm.vector_count) + first;
#pragma GCC unroll 16
    for (int i = 0; i < size; i++) {
      const float difference = row[feature] - column[i];
      sums[i] += difference * difference;
    }
  }
  memcpy(squares + first, sums, (size_t)size * sizeof(float));
}

static void measure_distances(const machine* machine, const float* row, float* squares) {
  int64_t first = 0;
  for (; first + GROUP_SIZE <= machine->svm.vector_count; first += GROUP_SIZE) {
    measure_group(machine, row, first, GROUP_SIZE, squares);
  }
  for (; first < machine->svm.vector_count; first++) {
    measure_group(machine, row, first, 1, squares);
  }
}

static float power_of(float base, float degree) {
  if (degree == 2 || degree == 3) {
    return degree == 2 ? base * base : base * base * base;
  }
  return powf(base, degree);
}

static void evaluate_kernel(const machine* machine, const float* rows, int64_t count,
                            float* values) {
  const fer_svm* svm = &machine->svm;
  const int64_t features = svm->predictor.features;
  if (svm->kernel == FER_SVM_RADIAL) {
    for (int64_t row = 0; row < count; row++) {
      measure_distances(machine, rows + (row * features), values + (row * svm->vector_count));
    }
  } else {
    multiply_rows(rows, count, features, machine->columns, svm->vector_count, values);
  }
  for (int64_t i = 0; i < count * svm->vector_count && svm->kernel != FER_SVM_LINEAR; i++) {
    const float scaled = svm->gamma * values[i];
    if (svm->kernel == FER_SVM_RADIAL) {
      values[i] = expf(-scaled);
    } else if (svm->kernel == FER_SVM_SIGMOID) {
      values[i] = tanhf(scaled + svm->offset);
    } else {
      values[i] = power_of(scaled + svm->offset, svm->degree);
    }
  }
}

static double dot(const float* a, const float* b, int64_t count) {
  double sums[4] = {0};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; lane++) {
      sums[lane] += (double)a[i + lane] * b[i + lane];
    }
  }
  for (; i < count; i++) {
    sums[0] += (double)a[i] * b[i];
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Scores each pair of classes, and gives the class that wins most often. */
static int64_t decide_pairs(const fer_svm* svm, const float* values, double* scores,
                            double* votes) {
  const int64_t classes = svm->predictor.labels.count;
  const int64_t* sizes = svm->vectors_per_class;
  memset(votes, 0, (size_t)classes * sizeof(double));
  int64_t pair = 0;
  for (int64_t i = 0, own = 0; i < classes; own += sizes[i++]) {
    for (int64_t j = i + 1, other = own + sizes[i]; j < classes; other += sizes[j++]) {
      scores[pair] =
          svm->rho[pair] +
          dot(svm->coefficients + ((j - 1) * svm->vector_count) + own, values + own, sizes[i]) +
          dot(svm->coefficients + (i * svm->vector_count) + other, values + other, sizes[j]);
      votes[scores[pair++] > 0 ? i : j]++;
    }
  }
  return fer_best_score(votes, classes);
}

/* The quadratic form that the classes' probabilities minimise, from the pairs' scores. */
static void build_coupling(const fer_svm* svm, const double* scores, double* form) {
  const int64_t classes = svm->predictor.labels.count;
  memset(form, 0, (size_t)(classes * classes) * sizeof(double));
  int64_t pair = 0;
  for (int64_t i = 0; i < classes; i++) {
    for (int64_t j = i + 1; j < classes; j++, pair++) {
      const double odds = exp((scores[pair] * svm->slopes[pair]) + svm->biases[pair]);
      const double wins = fmin(fmax(1 / (1 + odds), 1e-7), 1 - 1e-7);
      form[(i * classes) + i] += (1 - wins) * (1 - wins);
      form[(j * classes) + j] += wins * wins;
      form[(i * classes) + j] = form[(j * classes) + i] = -wins * (1 - wins);
    }
  }
}

/* Multiplies the form by the probabilities, and gives the form's value. */
static double apply_form(const double* form, int64_t classes, const double* probabilities,
                         double* products) {
  double value = 0;
  for (int64_t i = 0; i < classes; i++) {
    products[i] = 0;
    for (int64_t j = 0; j < classes; j++) {
      products[i] += form[(i * classes) + j] * probabilities[j];
    }
    value += probabilities[i] * products[i];
  }
  return value;
}

/* The second method of Wu, Lin and Weng (2004), stopped where LIBSVM stops it. */
static void couple(const double* form, int64_t classes, double* probabilities, double* products) {
  for (int64_t i = 0; i < classes; i++) {
    probabilities[i] = 1 / (double)classes;
  }
  for (int64_t round = 0; round < fer_max(100, classes); round++) {
    double value = apply_form(form, classes, probabilities, products);
    double error = 0;
    for (int64_t i = 0; i < classes; i++) {
      error = fmax(error, fabs(products[i] - value));
    }
    if (error < 0.005 / (double)classes) {
      return;
    }
    for (int64_t i = 0; i < classes; i++) {
      const double* row = form + (i * classes);
      const double change = (value - products[i]) / row[i];
      const double shrink = 1 / (1 + change);
      value = (value + (change * ((change * row[i]) + (2 * products[i])))) * shrink * shrink;
      probabilities[i] += change;
      for (int64_t j = 0; j < classes; j++) {
        products[j] = (products[j] + (change * row[j])) * shrink;
        probabilities[j] *= shrink;
      }
    }
  }
}

/* Room for a row's scores. Coupling needs two more matrices of that size. */
static int64_t score_room(const fer_svm* svm) {
  const int64_t classes = svm->predictor.labels.count;
  return svm->has_supports && classes > 0 ? classes * classes : svm->predictor.width;
}

/* Gives the position of the label. */
static int64_t score_row(const fer_svm* svm, const float* values, double* scores) {
  const int64_t classes = svm->predictor.labels.count;
  if (classes == 0) {
    const double sum =
        svm->has_supports ? dot(svm->coefficients, values, svm->vector_count) : values[0];
    const double score = sum + svm->rho[0];
    scores[0] = svm->one_class ? (score > 0) - (score <= 0) : score;
    return 0;
  }
  if (!svm->has_supports) {
    for (int64_t i = 0; i < classes; i++) {
      scores[i] = values[i] + svm->rho[0];
    }
    return fer_best_score(scores, classes);
  }
  double* form = scores + score_room(svm);
  double* spare = form + score_room(svm);
  const int64_t best = decide_pairs(svm, values, scores, spare);
  if (svm->slopes != NULL) {
    build_coupling(svm, scores, form);
    couple(form, classes, scores, spare);
  } else if (classes == 2) {
    scores[1] = scores[0];
    scores[0] = -scores[0];
  }
  return best;
}

static void machine_predict(const fer_call* call, int64_t first, int64_t count, void* work) {
  const machine* machine = call->state;
  const fer_svm* svm = &machine->svm;
  double* scores = work;
  float* values = (float*)(scores + (3 * score_room(svm)));
  const float* rows = fer_prediction_rows(call, first, count, values + (count * svm->vector_count));
  evaluate_kernel(machine, rows, count, values);
  for (int64_t row = 0; row < count; row++) {
    const int64_t best = score_row(svm, values + (row * svm->vector_count), scores);
    fer_write_prediction(call, &svm->predictor, first + row, scores, best);
  }
}

static fer_status machine_reshape(fer_call* call) {
  const fer_svm* svm = call->state;
  const int64_t features = svm->predictor.features;
  fer_prediction_plan* plan = call->prepared;
  plan->predict = machine_predict;
  plan->row_cost = (features + 32) * svm->vector_count;
  return fer_prediction_prepare(call, 3 * score_room(svm) * (int64_t)sizeof(double),
                                (svm->vector_count + features) * (int64_t)sizeof(float));
}

#define LINEAR                                                                \
  .state_size = sizeof(linear), .prepared_size = sizeof(fer_prediction_plan), \
  .create = linear_create, .reshape = linear_reshape, .run = fer_prediction_run
#define MACHINE                                                                \
  .state_size = sizeof(machine), .prepared_size = sizeof(fer_prediction_plan), \
  .create = machine_create, .reshape = machine_reshape, .run = fer_prediction_run

const fer_kernel fer_cpu_ml_linear_kernels[] = {
    {.op = "ai.onnx.ml.LinearClassifier", LINEAR},
    {.op = "ai.onnx.ml.LinearRegressor", LINEAR},
    {.op = "ai.onnx.ml.SVMClassifier", MACHINE},
    {.op = "ai.onnx.ml.SVMRegressor", MACHINE},
    {0},
};
