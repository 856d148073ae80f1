/* States, through ferrule.h alone. */
#include "ferrule.h"
#include "tests/support/check.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/watched_allocator.h"

enum { STEPS = 5, REFUSALS_TO_FAIL = 2 };

typedef struct stream {
  allocator_watch watch;
  fer_allocator* allocator;
  fer_options* options;
  fer_model* model;
  fer_session* session;
  fer_state* state;
  fer_state* copy;
  fer_run* run;
  fer_tensor* cache;
} stream;

/* "present" is "past" with the rows of "x" at its end, and "y" is its negation. */
static fer_string growing_model(void) {
  onnx_reset();
  const fer_string axis = onnx_attribute("axis", onnx_number(ONNX_ATTRIBUTE_INT, 0));
  const fer_string graph =
      ONNX_MESSAGE(ONNX_MODEL_GRAPH,
                   onnx_node(ONNX_GRAPH_NODE, "Concat", "present",
                             ONNX_MESSAGE(0, onnx_input("past"), onnx_input("x"), axis)),
                   onnx_node(ONNX_GRAPH_NODE, "Neg", "y", onnx_input("present")),
                   onnx_port(ONNX_GRAPH_INPUT, "x"), onnx_port(ONNX_GRAPH_INPUT, "past"),
                   onnx_port(ONNX_GRAPH_OUTPUT, "y"), onnx_port(ONNX_GRAPH_OUTPUT, "present"));
  return ONNX_MESSAGE(0, onnx_number(ONNX_MODEL_IR_VERSION, 8), graph,
                      ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_number(ONNX_OPSET_VERSION, 18)));
}

static fer_status open_stream(stream* self) {
  const fer_string file = growing_model();
  FER_TRY(watched_allocator_create(&self->watch, 0, &self->allocator));
  FER_TRY(fer_options_create(&self->options));
  FER_TRY(fer_options_add_allocator(self->options, self->allocator));
  FER_TRY(fer_options_set_threads(self->options, 1));
  FER_TRY(fer_options_add_state(self->options, "present", "past"));
  FER_TRY(fer_model_load_bytes(file.bytes, file.size, self->options, &self->model));
  FER_TRY(fer_session_create(self->model, self->options, &self->session));
  FER_TRY(fer_state_create(self->session, 1, 1, &self->state));
  FER_TRY(fer_run_create(self->session, &self->run));
  return fer_run_bind_state(self->run, self->state);
}

/* Appends the row [step, -step]. After a failure the state is as it was, and a retry works. */
static void advance(stream* self, int step) {
  static const int64_t shape[] = {1, 2};
  const float row[] = {(float)step, (float)-step};
  fer_tensor* x = NULL;
  CHECK_EQUAL(fer_tensor_create_from(NULL, FER_DTYPE_FLOAT32, shape, 2, row, sizeof row, &x),
              FER_OK);
  CHECK_EQUAL(fer_run_bind_input(self->run, 0, x), FER_OK);
  fer_tensor_release(x);
  const fer_status status = fer_run_execute(self->run);
  if (status != FER_OK) {
    int64_t length = -1;
    CHECK_EQUAL(status, FER_OUT_OF_MEMORY);
    CHECK_EQUAL(fer_state_get_length(self->state, &length), FER_OK);
    CHECK_EQUAL(length, step);
    CHECK_EQUAL(fer_run_execute(self->run), FER_OK);
  }
}

static void check_cache(fer_tensor* cache) {
  fer_tensor_info info = {.struct_size = sizeof info};
  void* data = NULL;
  CHECK_EQUAL(fer_tensor_get_info(cache, &info), FER_OK);
  CHECK_EQUAL(info.count, 2L * STEPS);
  CHECK_EQUAL(fer_tensor_map(cache, 0, &data), FER_OK);
  const float (*rows)[2] = data;
  for (int step = 0; step < STEPS; step++) {
    CHECK_NEAR(rows[step][0], step, 0);
    CHECK_NEAR(rows[step][1], -step, 0);
  }
  CHECK_EQUAL(fer_tensor_unmap(cache), FER_OK);
}

static fer_status grow_and_copy(stream* self) {
  FER_TRY(open_stream(self));
  for (int step = 0; step < STEPS; step++) {
    advance(self, step);
  }
  FER_TRY(fer_state_copy(self->state, &self->copy));
  FER_TRY(fer_state_reset(self->state));
  FER_TRY(fer_state_get_value(self->copy, "past", &self->cache));
  check_cache(self->cache);
  return FER_OK;
}

static fer_status perform(stream* self) {
  const fer_status status = grow_and_copy(self);
  fer_session_release(self->session);
  fer_state_release(self->state);
  fer_allocator_release(self->allocator);
  fer_run_release(self->run);
  fer_state_release(self->copy);
  fer_model_release(self->model);
  fer_options_release(self->options);
  fer_tensor_release(self->cache);
  CHECK_EQUAL(self->watch.held, 0);
  return status;
}

static void a_cache_survives_each_failing_allocation(void) {
  stream clean = {0};
  CHECK_EQUAL(perform(&clean), FER_OK);
  for (int64_t call = 0; call < clean.watch.calls; call++) {
    stream failing = {.watch = {.first_refused = call, .refused_count = REFUSALS_TO_FAIL}};
    const fer_status status = perform(&failing);
    CHECK(status == FER_OK || status == FER_OUT_OF_MEMORY);
  }
}

int main(void) {
  RUN(a_cache_survives_each_failing_allocation);
  return 0;
}
