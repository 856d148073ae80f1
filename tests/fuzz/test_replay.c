/* Replays the fuzzers' archives, without libFuzzer. Files on the command line replace them. */
#include "core/base/file.h"
#include "core/formats/ncnn/reader.h"
#include "core/formats/onnx/protobuf.h"
#include "tests/support/check.h"
#include "tests/support/fuzz_targets.h"

static void try_all(fer_string model) {
  if (fer_ncnn_recognise(model)) {
    fuzz_ncnn(model);
    return;
  }
  fuzz_load(model);
  fuzz_run(model);
}

static int replay(const char* name) {
  int count = 0;
  fer_string rest = read_archive(name);
  for (fer_string model; fer_message_next(&rest, ARCHIVE_MODEL, &model); count++) {
    try_all(model);
  }
  return count;
}

static void a_model_of_each_operator_does_no_harm(void) { CHECK(replay("operators.pb") > 200); }

static void a_model_of_each_ncnn_layer_does_no_harm(void) { CHECK(replay("ncnn.pb") > 200); }

static void what_the_fuzzers_found_does_no_harm(void) { CHECK(replay("findings.pb") > 0); }

static void replay_file(const char* path) {
  fer_pool* pool = NULL;
  fer_mapping* file = NULL;
  CHECK_EQUAL(fer_pool_new(NULL, 0, &pool), FER_OK);
  CHECK_EQUAL(fer_mapping_of_path(pool, path, &file), FER_OK);
  try_all((fer_string){file->bytes, file->size});
  fer_release(file);
  fer_release(pool);
}

int main(int count, char** arguments) {
  for (int index = 1; index < count; index++) {
    replay_file(arguments[index]);
  }
  if (count == 1) {
    RUN(a_model_of_each_operator_does_no_harm);
    RUN(a_model_of_each_ncnn_layer_does_no_harm);
    RUN(what_the_fuzzers_found_does_no_harm);
  }
  return 0;
}
