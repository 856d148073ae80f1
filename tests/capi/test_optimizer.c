/* Optimising models, through ferrule.h alone. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/formats/onnx/protobuf.h"
#include "ferrule.h"
#include "tests/support/check.h"
#include "tests/support/fuzz_targets.h"
#include "tests/support/image_model.h"
#include "tests/support/watched_allocator.h"

static char folder[] = "/tmp/ferrule-optimizer-XXXXXX";

static fer_text path_of(const char* name) {
  fer_text path = {""};
  fer_text_append(path.chars, sizeof path.chars, "%s/%s", folder, name);
  return path;
}

static int32_t stop_when_writing(void* calls, const char* stage, uint64_t done, uint64_t total) {
  CHECK(done <= total);
  ++*(int*)calls;
  return fer_text_equal(stage, "writing");
}

static void a_model_shrinks_and_still_gives_its_answer(void) {
  const fer_text path = path_of("small.onnx");
  fer_model* model = image_model_load(NULL);
  fer_optimizer* optimizer = NULL;
  CHECK_EQUAL(fer_optimizer_create(model, NULL, &optimizer), FER_OK);
  fer_model_release(model);
  CHECK_EQUAL(fer_optimizer_set_weights(optimizer, FER_WEIGHTS_FP16, 0), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_optimizer_set_weights(optimizer, FER_WEIGHTS_INT8, 0), FER_OK);
  CHECK_EQUAL(fer_optimizer_fix_shape(optimizer, "x", (int64_t[]){1, 16, 9, 9}, 4), FER_OK);

  int calls = 0;
  fer_optimization_info info = {.struct_size = sizeof info};
  CHECK_EQUAL(fer_optimizer_set_progress(optimizer, stop_when_writing, &calls), FER_OK);
  CHECK_EQUAL(fer_optimizer_write(optimizer, path.chars, &info), FER_CANCELLED);
  CHECK(calls > 1 && access(path.chars, F_OK) != 0);
  CHECK_EQUAL(fer_optimizer_set_progress(optimizer, NULL, NULL), FER_OK);
  CHECK_EQUAL(fer_optimizer_write(optimizer, path.chars, &info), FER_OK);
  CHECK(info.size < info.source_size / 2 && info.error < 1e-2 && info.not_compared[0] == '\0');
  fer_weight_info weight = {.struct_size = sizeof weight};
  CHECK_EQUAL(fer_optimizer_get_weight(optimizer, 0, &weight), FER_OK);
  CHECK(weight.format == FER_WEIGHTS_INT8 && !weight.raised);
  CHECK_EQUAL(fer_optimizer_get_weight(optimizer, info.weight_count, &weight),
              FER_INVALID_ARGUMENT);
  fer_optimizer_release(optimizer);

  fer_session* session = NULL;
  fer_run* run = NULL;
  CHECK_EQUAL(fer_model_load_file(path.chars, NULL, &model), FER_OK);
  CHECK_EQUAL(fer_session_create(model, NULL, &session), FER_OK);
  CHECK_EQUAL(fer_run_create(session, &run), FER_OK);
  CHECK_EQUAL(image_run(run, 9), FER_OK);
  fer_run_release(run);
  fer_session_release(session);
  fer_model_release(model);
  CHECK_EQUAL(remove(path.chars), 0);
}

/* Checks that no memory stays held, and that a file is there only after a success. */
static fer_status optimize_watched(fer_model* model, const char* name, allocator_watch* watch) {
  enum { LIMIT = 16 << 20 };
  const fer_text path = path_of(name);
  const bool is_onnx = fer_text_matches("*.onnx", name);
  fer_allocator* allocator = NULL;
  fer_options* options = NULL;
  fer_optimizer* optimizer = NULL;
  FER_TRY(watched_allocator_create(watch, LIMIT, &allocator));
  CHECK_EQUAL(fer_options_create(&options), FER_OK);
  CHECK_EQUAL(fer_options_add_allocator(options, allocator), FER_OK);
  CHECK_EQUAL(fer_options_set_threads(options, 1), FER_OK);
  CHECK_EQUAL(fer_optimizer_create(model, options, &optimizer), FER_OK);
  CHECK_EQUAL(fer_optimizer_set_fp16(optimizer, true), FER_OK);
  CHECK_EQUAL(fer_optimizer_set_weights(optimizer, is_onnx ? FER_WEIGHTS_INT4 : 0, 0), FER_OK);
  fer_optimization_info info = {.struct_size = sizeof info};
  const fer_status status = fer_optimizer_write(optimizer, path.chars, &info);
  CHECK_EQUAL(remove(path.chars) == 0, status == FER_OK);
  CHECK_EQUAL(remove(path_of("out.bin").chars) == 0, status == FER_OK && !is_onnx);
  fer_optimizer_release(optimizer);
  fer_options_release(options);
  fer_allocator_release(allocator);
  CHECK_EQUAL(watch->held, 0);
  return status;
}

static void any_allocation_may_fail(void) {
  fer_model* model = image_model_load(NULL);
  allocator_watch whole = {0};
  CHECK_EQUAL(optimize_watched(model, "out.onnx", &whole), FER_OK);
  for (int64_t call = 0; call < whole.calls; call++) {
    allocator_watch watch = {.first_refused = call, .refused_count = 2};
    const fer_status status = optimize_watched(model, "out.onnx", &watch);
    CHECK(status == FER_OK || status == FER_OUT_OF_MEMORY);
  }
  fer_model_release(model);
}

static int count_written(const char* archive, const char* name) {
  int count = 0;
  fer_string rest = read_archive(archive);
  for (fer_string bytes; fer_message_next(&rest, ARCHIVE_MODEL, &bytes);) {
    fer_model* model = NULL;
    if (fer_model_load_bytes(bytes.bytes, bytes.size, NULL, &model) == FER_OK) {
      count += optimize_watched(model, name, &(allocator_watch){0}) == FER_OK;
      fer_model_release(model);
    }
  }
  return count;
}

static void a_model_of_each_operator_and_layer_is_written(void) {
  CHECK(count_written("operators.pb", "out.onnx") > 200);
  CHECK(count_written("ncnn.pb", "out.onnx") > 200);
  CHECK(count_written("ncnn.pb", "out.param") > 200);
}

int main(void) {
  CHECK(mkdtemp(folder) != NULL);
  RUN(a_model_shrinks_and_still_gives_its_answer);
  RUN(any_allocation_may_fail);
  RUN(a_model_of_each_operator_and_layer_is_written);
  CHECK_EQUAL(rmdir(folder), 0);
  return 0;
}
