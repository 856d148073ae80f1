/* Sessions, runs and allocators, through ferrule.h alone. */
#include <stdatomic.h>
#include <stdlib.h>

#include "ferrule.h"
#include "tests/support/check.h"
#include "tests/support/tiny_model.h"

enum { Y, NEGATED };

static const int64_t one_row[] = {1, 2};

typedef struct counting_source {
  atomic_long calls;
  atomic_long bytes;
  long failing_call; /* or 0 */
  int releases;
} counting_source;

static void* count_allocate(void* context, uint64_t size, uint64_t alignment) {
  counting_source* source = context;
  void* memory = NULL;
  if (++source->calls == source->failing_call || posix_memalign(&memory, alignment, size) != 0) {
    return NULL;
  }
  source->bytes += (long)size;
  return memory;
}

static void count_free(void* context, void* memory, uint64_t size) {
  ((counting_source*)context)->bytes -= (long)size;
  free(memory);
}

static void count_release(void* context) { ((counting_source*)context)->releases++; }

/* Releases every handle but the run, which has to keep the rest alive. */
static fer_status open_run(counting_source* source, fer_run** out_run) {
  const fer_string file = tiny_model("Add", NULL);
  fer_allocator* allocator = NULL;
  fer_options* options = NULL;
  fer_model* model = NULL;
  fer_session* session = NULL;
  CHECK_EQUAL(fer_options_create(&options), FER_OK);
  fer_status status =
      fer_allocator_create_custom(count_allocate, count_free, count_release, source, 0, &allocator);
  status = status != FER_OK ? status : fer_options_add_allocator(options, allocator);
  status = status != FER_OK ? status : fer_model_load_bytes(file.bytes, file.size, options, &model);
  status = status != FER_OK ? status : fer_session_create(model, options, &session);
  status = status != FER_OK ? status : fer_run_create(session, out_run);
  fer_allocator_release(allocator);
  fer_options_release(options);
  fer_model_release(model);
  fer_session_release(session);
  return status;
}

/* The run is left with the only reference to the tensor. */
static void bind_row(fer_run* run, fer_status (*bind)(fer_run*, uint64_t, fer_tensor*),
                     float* row) {
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(fer_tensor_wrap(NULL, FER_DTYPE_FLOAT32, one_row, 2, NULL, row, 2 * sizeof(float), 0,
                              0, NULL, NULL, &tensor),
              FER_OK);
  CHECK_EQUAL(bind(run, 0, tensor), FER_OK);
  fer_tensor_release(tensor);
}

static float last_element(fer_tensor* tensor) {
  void* data = NULL;
  CHECK_EQUAL(fer_tensor_map(tensor, 0, &data), FER_OK);
  const float value = ((const float*)data)[1];
  CHECK_EQUAL(fer_tensor_unmap(tensor), FER_OK);
  return value;
}

static void an_output_keeps_only_its_allocator_alive(void) {
  counting_source source = {0};
  fer_run* run = NULL;
  fer_tensor* y = NULL;
  CHECK_EQUAL(open_run(&source, &run), FER_OK);
  float x[] = {1, 2};
  bind_row(run, fer_run_bind_input, x);
  CHECK_EQUAL(fer_run_get_output(run, Y, &y), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_run_execute(run), FER_OK);
  CHECK_EQUAL(fer_run_get_output(run, Y, &y), FER_OK);
  fer_run_release(run);
  CHECK_NEAR(last_element(y), 22, 0);
  CHECK_EQUAL(source.releases, 0);
  fer_tensor_release(y);
  CHECK_EQUAL(source.releases, 1);
  CHECK_EQUAL(source.bytes, 0);
}

static void a_steady_run_with_bound_outputs_allocates_nothing(void) {
  counting_source source = {0};
  fer_run* run = NULL;
  CHECK_EQUAL(open_run(&source, &run), FER_OK);
  float x[] = {1, 2};
  float y[2] = {0};
  bind_row(run, fer_run_bind_input, x);
  bind_row(run, fer_run_bind_output, y);
  CHECK_EQUAL(fer_run_select_output(run, NEGATED, 0), FER_OK);
  CHECK_EQUAL(fer_run_execute(run), FER_OK);
  const long calls = source.calls;
  for (int i = 0; i < 10; i++) {
    x[0] = (float)i;
    CHECK_EQUAL(fer_run_execute(run), FER_OK);
    CHECK_NEAR(y[0], 10 + i, 0);
  }
  CHECK_EQUAL(source.calls, calls);
  fer_tensor* negated = NULL;
  CHECK_EQUAL(fer_run_get_output(run, NEGATED, &negated), FER_INVALID_ARGUMENT);
  fer_run_release(run);
}

static void a_submitted_run_stores_its_outcome_for_whoever_waits(void) {
  static counting_source source; /* the run's thread may be the last to release it */
  fer_run* run = NULL;
  CHECK_EQUAL(open_run(&source, &run), FER_OK);
  fer_status status = fer_run_submit(run);
  CHECK_EQUAL(status != FER_OK ? status : fer_run_wait(run, -1), FER_INVALID_INPUT);
  CHECK_CONTAINS(fer_error_get_message(), "\"x\"");

  float x[] = {1, 2};
  bind_row(run, fer_run_bind_input, x);
  CHECK_EQUAL(fer_run_submit(run), FER_OK);
  CHECK_EQUAL(fer_run_wait(run, -1), FER_OK);
  int32_t done = 0;
  fer_tensor* negated = NULL;
  CHECK_EQUAL(fer_run_poll(run, &done), FER_OK);
  CHECK(done);
  CHECK_EQUAL(fer_run_get_output(run, NEGATED, &negated), FER_OK);
  CHECK_NEAR(last_element(negated), -2, 0);
  fer_tensor_release(negated);
  fer_run_release(run);
}

static void each_refusal_by_the_callers_allocator_is_an_error_that_leaks_nothing(void) {
  for (long failing_call = 1;; failing_call++) {
    counting_source source = {.failing_call = failing_call};
    fer_run* run = NULL;
    float x[] = {1, 2};
    float y[2] = {0};
    fer_status status = open_run(&source, &run);
    if (status == FER_OK) {
      bind_row(run, fer_run_bind_input, x);
      bind_row(run, fer_run_bind_output, y);
      status = fer_run_execute(run);
      CHECK_EQUAL(fer_run_execute(run), FER_OK);
      CHECK_NEAR(y[1], 22, 0);
    }
    CHECK(status == FER_OK || status == FER_OUT_OF_MEMORY);
    fer_run_release(run);
    CHECK_EQUAL(source.bytes, 0);
    if (source.calls < failing_call) {
      break;
    }
  }
}

static void a_limit_reports_its_figures_and_can_be_raised(void) {
  const int64_t shape[] = {1 << 20};
  fer_allocator* allocator = NULL;
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(fer_allocator_create(NULL, 1 << 16, &allocator), FER_OK);
  CHECK_EQUAL(fer_tensor_create(allocator, FER_DTYPE_UINT8, shape, 1, &tensor), FER_OUT_OF_MEMORY);
  fer_shortage_info shortage = {.struct_size = sizeof(shortage)};
  CHECK_EQUAL(fer_error_get_shortage(&shortage), FER_OK);
  CHECK(shortage.requested >= 1 << 20 && shortage.limit == 1 << 16);
  CHECK_CONTAINS(shortage.purpose, "tensors");

  CHECK_EQUAL(fer_allocator_set_limit(allocator, shortage.needed), FER_OK);
  CHECK_EQUAL(fer_tensor_create(allocator, FER_DTYPE_UINT8, shape, 1, &tensor), FER_OK);
  CHECK_EQUAL(fer_allocator_set_limit(allocator, 1 << 16), FER_OUT_OF_MEMORY);
  fer_allocator_release(allocator);
  fer_tensor_release(tensor);
}

int main(void) {
  RUN(an_output_keeps_only_its_allocator_alive);
  RUN(a_steady_run_with_bound_outputs_allocates_nothing);
  RUN(a_submitted_run_stores_its_outcome_for_whoever_waits);
  RUN(each_refusal_by_the_callers_allocator_is_an_error_that_leaks_nothing);
  RUN(a_limit_reports_its_figures_and_can_be_raised);
  return 0;
}
