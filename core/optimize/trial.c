#include "core/optimize/trial.h"

#include <math.h>
#include <string.h>

#include "core/graph/convert.h"

/* ---- The reference ---- */

static bool has_open_sizes(const fer_document* document) {
  for (int index = 0; index < document->required_input_count; index++) {
    if (!fer_shape_is_known(&document->inputs[index].type.shape)) {
      return true;
    }
  }
  return false;
}

static bool has_given_inputs(const fer_job* job) {
  for (int index = 0; index < job->source->input_count; index++) {
    if (job->settings->inputs[index] != NULL) {
      return true;
    }
  }
  return false;
}

static bool may_be_due_to_inputs(fer_status status) {
  return status == FER_INVALID_MODEL || status == FER_INVALID_INPUT || status == FER_UNSUPPORTED ||
         status == FER_OPERATOR_FAILED;
}

static fer_status try_guess(fer_job* job, const fer_document* document, int guess,
                            const fer_trial* trial) {
  FER_TRY(fer_make_samples(job, document, guess, trial->inputs));
  return fer_run_in_pieces(job, document, trial->inputs, &job->arena, trial->expected);
}

fer_status fer_trial_begin(fer_job* job, const fer_document* document, fer_trial* out_trial) {
  *out_trial = (fer_trial){.document = document};
  FER_TRY(fer_arena_new(&job->arena, document->input_count, &out_trial->inputs));
  FER_TRY(fer_arena_new(&job->arena, document->output_count, &out_trial->expected));
  fer_status status = try_guess(job, document, 0, out_trial);
  if (!may_be_due_to_inputs(status)) {
    return status;
  }
  const fer_error first = *fer_error_current();
  for (int guess = 1; guess < FER_SIZE_GUESSES && has_open_sizes(document); guess++) {
    status = try_guess(job, document, guess, out_trial);
    if (!may_be_due_to_inputs(status)) {
      return status;
    }
  }
  *fer_error_current() = first;
  if (has_given_inputs(job)) {
    return fer_fail_within(FER_INVALID_INPUT, "the model does not run on the given inputs");
  }
  out_trial->expected = NULL;
  fer_error_prefix(first.status,
                   "the model does not run on seeded inputs, so give inputs or shapes");
  const char* message = fer_error_current()->message;
  return fer_arena_copy_text(&job->arena, message, strlen(message), &out_trial->failure);
}

/* ---- Differences ---- */

/* Over the values of one output. */
typedef struct sums {
  double expected; /* squares */
  double actual;
  double difference;
  double product;
  double largest;
  bool is_unlike; /* in a way that has no size */
} sums;

static void add_numbers(sums* total, double expected, double actual) {
  if (!isfinite(expected) || !isfinite(actual)) {
    total->is_unlike |= expected != actual && !(isnan(expected) && isnan(actual));
    return;
  }
  total->expected += expected * expected;
  total->actual += actual * actual;
  total->difference += (actual - expected) * (actual - expected);
  total->product += expected * actual;
  total->largest = fmax(total->largest, fabs(actual - expected));
}

static bool strings_equal(fer_string a, fer_string b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static void add_tensors(sums* total, const fer_tensor* expected, const fer_tensor* actual) {
  if (expected->dtype != actual->dtype || !fer_shapes_equal(&expected->shape, &actual->shape)) {
    total->is_unlike = true;
    return;
  }
  fer_dtype dtype = expected->dtype;
  int64_t count = expected->count;
  if (dtype == FER_COMPLEX64 || dtype == FER_COMPLEX128) {
    dtype = dtype == FER_COMPLEX64 ? FER_FLOAT32 : FER_FLOAT64;
    count *= 2;
  }
  for (int64_t index = 0; index < count; index++) {
    if (dtype == FER_STRING) {
      total->is_unlike |= !strings_equal(((const fer_string*)expected->data)[index],
                                         ((const fer_string*)actual->data)[index]);
    } else {
      add_numbers(total, fer_load_double(dtype, expected->data, index),
                  fer_load_double(dtype, actual->data, index));
    }
  }
}

static void add_values(sums* total, const fer_value* expected, const fer_value* actual) {
  const fer_sequence* items = fer_as_sequence(expected);
  if (expected == NULL || expected->kind != actual->kind ||
      (items != NULL && items->count != fer_as_sequence(actual)->count)) {
    total->is_unlike = true;
  } else if (items != NULL) {
    for (size_t index = 0; index < items->count; index++) {
      add_values(total, items->items[index], fer_as_sequence(actual)->items[index]);
    }
  } else if (expected->kind == FER_KIND_MAP) {
    add_tensors(total, fer_as_map(expected)->values, fer_as_map(actual)->values);
  } else if (expected->kind == FER_KIND_TENSOR) {
    add_tensors(total, fer_as_tensor(expected), fer_as_tensor(actual));
  }
}

static fer_difference difference_of(const sums* total) {
  if (total->is_unlike) {
    return (fer_difference){INFINITY, INFINITY, 0};
  }
  if (total->difference == 0) {
    return (fer_difference){0, 0, 1};
  }
  const double lengths = sqrt(total->expected) * sqrt(total->actual);
  const double error = sqrt(total->difference / (total->expected > 0 ? total->expected : 1));
  return (fer_difference){isnan(error) ? INFINITY : error, total->largest,
                          lengths > 0 ? fmin(total->product / lengths, 1) : 0};
}

/* Joining ncnn layers can change the order of the outputs. NULL if there is none of that name. */
static const fer_value* expected_for(const fer_trial* trial, const char* name) {
  for (int index = 0; index < trial->document->output_count; index++) {
    if (fer_text_equal(trial->document->outputs[index].name, name)) {
      return trial->expected[index];
    }
  }
  return NULL;
}

static fer_status compare_in(fer_arena* arena, fer_job* job, const fer_trial* trial,
                             const fer_document* document, fer_difference* out_difference) {
  fer_value** outputs = NULL;
  FER_TRY(fer_arena_new(arena, document->output_count, &outputs));
  FER_TRY(fer_run_in_pieces(job, document, trial->inputs, arena, outputs));
  fer_difference worst = {0, 0, 1};
  for (int index = 0; index < document->output_count; index++) {
    sums total = {0};
    add_values(&total, expected_for(trial, document->outputs[index].name), outputs[index]);
    const fer_difference found = difference_of(&total);
    worst = (fer_difference){fmax(worst.error, found.error), fmax(worst.largest, found.largest),
                             fmin(worst.cosine, found.cosine)};
  }
  *out_difference = worst;
  return FER_OK;
}

fer_status fer_trial_compare(fer_job* job, const fer_trial* trial, const fer_document* document,
                             fer_difference* out_difference) {
  fer_arena arena = fer_arena_make(job->pool, FER_FOR_SCRATCH);
  const fer_status status = compare_in(&arena, job, trial, document, out_difference);
  fer_arena_clear(&arena);
  return status;
}
