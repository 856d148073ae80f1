/* Loading and inspecting models, through ferrule.h alone. */
#include <stdio.h>
#include <string.h>

#include "ferrule.h"
#include "tests/support/check.h"
#include "tests/support/tiny_model.h"

static void count_release(void* context) { ++*(int*)context; }

static void a_range_of_a_descriptor_loads_and_describes_itself(void) {
  const fer_string file = tiny_model("Add", NULL);
  FILE* archive = tmpfile();
  CHECK(archive != NULL);
  CHECK(fputs("header", archive) >= 0 && fwrite(file.bytes, 1, file.size, archive) == file.size);
  CHECK(fputs("trailer", archive) >= 0 && fflush(archive) == 0);
  fer_model* model = NULL;
  CHECK_EQUAL(fer_model_load_descriptor(fileno(archive), 6, file.size, NULL, &model), FER_OK);
  CHECK_EQUAL(fclose(archive), 0);

  fer_port_info port = {.struct_size = sizeof(port)};
  CHECK_EQUAL(fer_model_get_input(model, 0, &port), FER_OK);
  CHECK(strcmp(port.name, "x") == 0 && port.dtype == FER_DTYPE_FLOAT32);
  CHECK(port.shape_count == 2 && port.shape[0] < 0 && port.shape[1] == 2);
  CHECK(strcmp(port.dimension_names[0], "n") == 0);
  CHECK_EQUAL(fer_model_get_input(model, 1, &port), FER_INVALID_ARGUMENT);
  uint64_t index = 0;
  CHECK_EQUAL(fer_model_find_output(model, "negated", &index), FER_OK);
  CHECK_EQUAL(index, 1);
  CHECK_EQUAL(fer_model_find_output(model, "z", &index), FER_INVALID_INPUT);
  CHECK_CONTAINS(fer_error_get_message(), "negated");
  fer_model_release(model);
}

static void wrapped_bytes_are_released_once_and_only_after_a_load_that_succeeds(void) {
  const fer_string file = tiny_model("Add", NULL);
  int releases = 0;
  fer_model* model = NULL;
  CHECK_EQUAL(fer_model_wrap_bytes(file.bytes, 40, count_release, &releases, NULL, &model),
              FER_INVALID_MODEL);
  CHECK_EQUAL(releases, 0);
  CHECK_EQUAL(fer_model_wrap_bytes(file.bytes, file.size, count_release, &releases, NULL, &model),
              FER_OK);
  fer_model_release(model);
  CHECK_EQUAL(releases, 1);
}

static fer_status read_zeros(void* context, const char* location, uint64_t offset, void* buffer,
                             uint64_t size) {
  (void)context;
  if (strcmp(location, "zeros.bin") != 0) {
    return fer_error_raise(FER_FILE_FAILED, "not in the archive");
  }
  CHECK(offset == 0 && size == 2 * sizeof(float));
  memset(buffer, 0, size);
  return FER_OK;
}

static void a_reader_supplies_external_data_or_says_why_not(void) {
  int releases = 0;
  fer_options* options = NULL;
  fer_model* model = NULL;
  CHECK_EQUAL(fer_options_create(&options), FER_OK);
  CHECK_EQUAL(fer_options_set_data_reader(options, read_zeros, count_release, &releases), FER_OK);
  fer_string file = tiny_model("Add", "other.bin");
  CHECK_EQUAL(fer_model_load_bytes(file.bytes, file.size, options, &model), FER_FILE_FAILED);
  CHECK_CONTAINS(fer_error_get_message(), "not in the archive");
  file = tiny_model("Add", "zeros.bin");
  CHECK_EQUAL(fer_model_load_bytes(file.bytes, file.size, options, &model), FER_OK);
  fer_options_release(options);
  CHECK_EQUAL(releases, 1);
  fer_model_release(model);
}

static void problems_are_available_as_data(void) {
  const fer_string file = tiny_model("Addd", NULL);
  fer_model* model = NULL;
  fer_session* session = NULL;
  fer_report* report = NULL;
  CHECK_EQUAL(fer_model_load_bytes(file.bytes, file.size, NULL, &model), FER_OK);
  CHECK_EQUAL(fer_session_create(model, NULL, &session), FER_UNSUPPORTED);
  CHECK_EQUAL(fer_model_check(model, NULL, &report), FER_OK);
  fer_model_release(model);

  uint64_t count = 0;
  fer_problem_info problem = {.struct_size = sizeof(problem)};
  CHECK_EQUAL(fer_report_get_problem_count(report, &count), FER_OK);
  CHECK_EQUAL(count, 1);
  CHECK_EQUAL(fer_report_get_problem(report, 0, &problem), FER_OK);
  CHECK(problem.kind == FER_PROBLEM_UNKNOWN_OPERATOR && problem.count == 1 && problem.opset == 18);
  CHECK(strcmp(problem.op, "Addd") == 0 && strcmp(problem.suggestion, "Add") == 0);
  fer_report_release(report);
}

int main(void) {
  RUN(a_range_of_a_descriptor_loads_and_describes_itself);
  RUN(wrapped_bytes_are_released_once_and_only_after_a_load_that_succeeds);
  RUN(a_reader_supplies_external_data_or_says_why_not);
  RUN(problems_are_available_as_data);
  return 0;
}
