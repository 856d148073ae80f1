#include "backends/cpu/ml/prediction.h"

#include <math.h>
#include <string.h>

#include "core/base/checked.h"

enum { MAX_BLOCK_ROWS = 256, BLOCK_BYTES = 128 * 1024 };

static int64_t row_count(const fer_call* call) {
  return call->inputs[0].shape.rank == 2 ? call->inputs[0].shape.dims[0] : 1;
}

fer_status fer_prediction_prepare(fer_call* call, int64_t fixed_bytes, int64_t row_bytes) {
  fer_prediction_plan* plan = call->prepared;
  plan->features = call->inputs[0].shape.dims[call->inputs[0].shape.rank - 1];
  plan->block = fer_clamp(BLOCK_BYTES / row_bytes, 1, fer_min(row_count(call), MAX_BLOCK_ROWS));
  call->operations = (double)row_count(call) * (double)plan->row_cost;
  return fer_reserve_for_workers(call, fixed_bytes + (plan->block * row_bytes), 1, &plan->work);
}

static void predict_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const fer_prediction_plan* plan = call->prepared;
  for (int64_t first = begin; first < end; first += plan->block) {
    plan->predict(call, first, fer_min(plan->block, end - first),
                  fer_scratch_of_worker(call, plan->work, worker));
  }
}

fer_status fer_prediction_run(fer_call* call) {
  const fer_prediction_plan* plan = call->prepared;
  fer_threads_split(call->threads, row_count(call), plan->row_cost, predict_task, call);
  return FER_OK;
}

const float* fer_prediction_rows(const fer_call* call, int64_t first, int64_t count, float* room) {
  const fer_prediction_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const void* rows =
      (const char*)input->data + fer_dtype_bytes(input->dtype, first * plan->features);
  if (input->dtype == FER_FLOAT32) {
    return rows;
  }
  fer_convert(FER_FLOAT32, room, input->dtype, rows, count * plan->features);
  return room;
}

fer_status fer_transposed_copy(fer_arena* arena, const float* matrix, int64_t rows,
                               int64_t features, float** out_copy) {
  FER_TRY(fer_arena_new(arena, rows * features, out_copy));
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t feature = 0; feature < features; feature++) {
      (*out_copy)[(feature * rows) + row] = matrix[(row * features) + feature];
    }
  }
  return FER_OK;
}

int64_t fer_best_score(const double* scores, int64_t count) {
  int64_t best = 0;
  for (int64_t i = 1; i < count; i++) {
    best = (float)scores[i] > (float)scores[best] ? i : best;
  }
  return best;
}

/* With `keep_zeros`, a score of zero stands for a class that is absent. */
static void softmax(double* scores, int64_t count, bool keep_zeros, bool wide) {
  double largest = scores[0];
  for (int64_t i = 1; i < count; i++) {
    largest = scores[i] > largest ? scores[i] : largest;
  }
  double total = 0;
  for (int64_t i = 0; i < count; i++) {
    const double power = wide ? exp(scores[i] - largest) : expf((float)(scores[i] - largest));
    scores[i] = keep_zeros && fabs(scores[i]) <= 1e-7 ? 0 : power;
    total += scores[i];
  }
  for (int64_t i = 0; i < count; i++) {
    scores[i] = total == 0 ? 1 / (double)count : scores[i] / total;
  }
}

/* Through Winitzki's approximation of the inverse error function, as ONNX's reference does it. */
static double probit(double probability) {
  const double shape = 0.147;
  const double logarithm = log(4 * probability * (1 - probability));
  const double middle = (2 / (M_PI * shape)) + (logarithm / 2);
  const double square = sqrt((middle * middle) - (logarithm / shape)) - middle;
  return copysign(sqrt(2 * fabs(square)), probability - 0.5);
}

static void transform_scores(int transform, double* scores, int64_t count, bool wide) {
  if (transform == FER_SCORES_SOFTMAX || transform == FER_SCORES_SOFTMAX_ZERO) {
    softmax(scores, count, transform == FER_SCORES_SOFTMAX_ZERO, wide);
  }
  for (int64_t i = 0; i < count && transform == FER_SCORES_LOGISTIC; i++) {
    scores[i] = 1 / (1 + (wide ? exp(-scores[i]) : expf((float)-scores[i])));
  }
  for (int64_t i = 0; i < count && transform == FER_SCORES_PROBIT; i++) {
    scores[i] = probit(scores[i]);
  }
}

void fer_write_prediction(const fer_call* call, const fer_predictor* predictor, int64_t row,
                          double* scores, int64_t best) {
  const bool classifies = predictor->labels.count > 0;
  const fer_operand* labels = classifies ? fer_call_output(call, 0) : NULL;
  if (labels != NULL) {
    const int64_t size = (int64_t)fer_dtype_size(labels->dtype);
    memcpy((char*)labels->data + (row * size), (const char*)predictor->labels.data + (best * size),
           (size_t)size);
  }
  const fer_operand* output = fer_call_output(call, classifies);
  if (output != NULL) {
    transform_scores(predictor->transform, scores, predictor->width, output->dtype == FER_FLOAT64);
    for (int64_t i = 0; i < predictor->width; i++) {
      fer_set_element(output, (row * predictor->width) + i, scores[i]);
    }
  }
}
