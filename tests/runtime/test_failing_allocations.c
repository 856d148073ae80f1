/* Fails allocation N, for every N, across the load and the runs of small models. It takes one model
 * for each family of operators, or with --all one for each operator. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>

#include "core/formats/onnx/protobuf.h"
#include "tests/support/check.h"
#include "tests/support/fuzz_targets.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/sample_inputs.h"
#include "tests/support/watched_allocator.h"

/* A pool asks again after evicting, so it takes two refusals to fail a request. */
enum { BRIEFLY = 2, FOR_GOOD = INT32_MAX };

typedef struct trial {
  fer_string bytes;
  allocator_watch watch;
  fer_allocator* allocator;
  fer_options* options;
  fer_model* model;
  fer_session* session;
  fer_run* run;
  uint64_t answer;
} trial;

static fer_status load(trial* self) {
  FER_TRY(watched_allocator_create(&self->watch, 0, &self->allocator));
  FER_TRY(fer_options_create(&self->options));
  FER_TRY(fer_options_add_allocator(self->options, self->allocator));
  FER_TRY(fer_options_set_threads(self->options, 1));
  FER_TRY(fer_model_load_bytes(self->bytes.bytes, self->bytes.size, self->options, &self->model));
  FER_TRY(fer_session_create(self->model, self->options, &self->session));
  return fer_run_create(self->session, &self->run);
}

static fer_status run_once(trial* self) {
  FER_TRY(bind_sample_inputs(self->run, self->model, self->allocator, 0));
  FER_TRY(bind_default_inputs(self->run, self->model));
  FER_TRY(fer_run_execute(self->run));
  self->answer = hash_outputs(self->run, self->model);
  return FER_OK;
}

/* Returns the status of the first failure. After a brief one in a run, the next run must work. */
static fer_status perform(trial* self) {
  fer_status status = load(self);
  const bool loaded = status == FER_OK;
  if (loaded) {
    status = run_once(self);
  }
  if (loaded && status == FER_OUT_OF_MEMORY && self->watch.refused_count == BRIEFLY) {
    status = run_once(self);
    CHECK_EQUAL(status, FER_OK);
  }
  fer_run_release(self->run);
  fer_session_release(self->session);
  fer_model_release(self->model);
  fer_options_release(self->options);
  fer_allocator_release(self->allocator);
  CHECK_EQUAL(self->watch.held, 0);
  return status;
}

static bool has_operator(fer_string model, const char* type) {
  onnx_reset();
  const fer_string field = onnx_text(ONNX_NODE_OP_TYPE, type);
  return memmem(model.bytes, model.size, field.bytes, field.size) != NULL;
}

static bool is_random(fer_string model) {
  static const char* const types[] = {
      "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike",
      "Bernoulli",    "Multinomial",      "Dropout"};
  bool found = false;
  for (size_t index = 0; index < FER_COUNT_OF(types); index++) {
    found = found || has_operator(model, types[index]);
  }
  return found;
}

/* Returns false if the model does not run on the sample inputs at all. */
static bool fail_each_allocation(fer_string model, int64_t refused_count) {
  trial clean = {.bytes = model};
  if (perform(&clean) != FER_OK) {
    return false;
  }
  for (int64_t call = 0; call < clean.watch.calls; call++) {
    trial failing = {model, .watch = {.first_refused = call, .refused_count = refused_count}};
    const fer_status status = perform(&failing);
    if (status == FER_OK) {
      CHECK(failing.answer == clean.answer || is_random(model));
    } else {
      CHECK_CONTAINS(fer_error_get_message(), "out of memory");
      CHECK_EQUAL(status, FER_OUT_OF_MEMORY);
    }
  }
  return true;
}

static bool try_model(fer_string model) {
  return fail_each_allocation(model, BRIEFLY) && fail_each_allocation(model, FOR_GOOD);
}

static void each_family_gives_an_error_or_the_right_answer(void) {
  static const char* const types[] = {"Add",
                                      "Cast",
                                      "ReduceSum",
                                      "Softmax",
                                      "LayerNormalization",
                                      "Conv",
                                      "ConvTranspose",
                                      "MatMul",
                                      "MaxPool",
                                      "Resize",
                                      "Concat",
                                      "Gather",
                                      "NonZero",
                                      "TopK",
                                      "If",
                                      "Loop",
                                      "Scan",
                                      "SequenceInsert",
                                      "StringSplit",
                                      "DFT",
                                      "NonMaxSuppression",
                                      "GridSample",
                                      "RandomNormal",
                                      "LSTM",
                                      "Attention",
                                      "QLinearMatMul",
                                      "MatMulNBits",
                                      "TreeEnsembleClassifier",
                                      "ZipMap"};
  const fer_string archive = read_archive("operators.pb");
  for (size_t index = 0; index < FER_COUNT_OF(types); index++) {
    fer_string rest = archive;
    fer_string model;
    printf("  %s\n", types[index]);
    do {
      CHECK(fer_message_next(&rest, ARCHIVE_MODEL, &model));
    } while (!has_operator(model, types[index]) || !try_model(model));
  }
}

static void each_operator_gives_an_error_or_the_right_answer(void) {
  fer_string rest = read_archive("operators.pb");
  int count = 0;
  int ran = 0;
  for (fer_string model; fer_message_next(&rest, ARCHIVE_MODEL, &model); count++) {
    printf("  model %d\n", count);
    ran += try_model(model);
  }
  printf("  %d of %d ran\n", ran, count);
  CHECK(ran > count * 9 / 10);
}

int main(int count, char** arguments) {
  if (count > 1 && strcmp(arguments[1], "--all") == 0) {
    RUN(each_operator_gives_an_error_or_the_right_answer);
  } else {
    RUN(each_family_gives_an_error_or_the_right_answer);
  }
  return 0;
}
