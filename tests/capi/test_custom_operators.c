/* Custom operators and the report, as an application in C sees them. */
#include <stdlib.h>
#include <string.h>

#include "ferrule.h"
#include "tests/support/check.h"
#include "tests/support/onnx_writer.h"

/* y = Flip(Scale<factor = 3>(x)), on float32[n,2]. */
static fer_model* load_model(fer_options* options, fer_status* out_status) {
  onnx_reset();
  const fer_string factor = onnx_attribute("factor", onnx_number(ONNX_ATTRIBUTE_INT, 3));
  const fer_string vendor = onnx_text(ONNX_NODE_DOMAIN, "vendor");
  const fer_string graph = ONNX_MESSAGE(
      ONNX_MODEL_GRAPH,
      onnx_node(ONNX_GRAPH_NODE, "Scale", "s", ONNX_MESSAGE(0, onnx_input("x"), factor, vendor)),
      onnx_node(ONNX_GRAPH_NODE, "Flip", "y", onnx_input("s")), onnx_port(ONNX_GRAPH_INPUT, "x"),
      onnx_port(ONNX_GRAPH_OUTPUT, "y"));
  const fer_string file = ONNX_MESSAGE(
      0, graph, ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_number(ONNX_OPSET_VERSION, 18)),
      ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_text(ONNX_OPSET_DOMAIN, "vendor"),
                   onnx_number(ONNX_OPSET_VERSION, 7)));
  fer_model* model = NULL;
  *out_status = fer_model_load_bytes(file.bytes, file.size, options, &model);
  return model;
}

typedef struct tally {
  int created;
  int destroyed;
  int reshaped;
  int released;
  fer_status run_status;
} tally;

typedef struct scale {
  tally* calls;
  int64_t factor;
} scale;

static fer_status scale_shape(void* context, fer_op_call* call) {
  (void)context;
  fer_operand_info x = {.struct_size = sizeof(x)};
  FER_TRY(fer_op_call_get_input(call, 0, &x));
  CHECK(x.data == NULL && x.shape[0] >= -1 && x.shape[1] == 2);
  CHECK_EQUAL(fer_op_call_reserve_scratch(call, 1), FER_INVALID_ARGUMENT);
  return fer_op_call_set_output(call, 0, x.dtype, x.shape, x.shape_count);
}

static fer_status scale_create(void* context, fer_op_call* call, void** out_state) {
  double number = 0;
  int64_t integer = 0;
  CHECK_EQUAL(fer_op_call_get_float(call, "factor", 0, 1, &number), FER_INVALID_MODEL);
  CHECK_EQUAL(fer_op_call_get_integer(call, "factor", 1, 1, &integer), FER_INVALID_MODEL);
  CHECK_EQUAL(fer_op_call_get_float(call, "absent", 0, 0.5, &number), FER_OK);
  CHECK_NEAR(number, 0.5, 0);
  FER_TRY(fer_op_call_get_integer(call, "factor", 0, 1, &integer));
  scale* state = malloc(sizeof(*state));
  CHECK(state != NULL);
  *state = (scale){context, integer};
  state->calls->created++;
  *out_state = state;
  return FER_OK;
}

static fer_status scale_reshape(void* state, fer_op_call* call) {
  ((scale*)state)->calls->reshaped++;
  fer_operand_info y = {.struct_size = sizeof(y)};
  FER_TRY(fer_op_call_get_output(call, 0, &y));
  return fer_op_call_reserve_scratch(call, y.size);
}

static fer_status scale_run(void* state, fer_op_call* call) {
  const scale* self = state;
  fer_op_call_info info = {.struct_size = sizeof(info)};
  fer_operand_info x = {.struct_size = sizeof(x)};
  fer_operand_info y = {.struct_size = sizeof(y)};
  FER_TRY(fer_op_call_get_info(call, &info));
  FER_TRY(fer_op_call_get_input(call, 0, &x));
  FER_TRY(fer_op_call_get_output(call, 0, &y));
  FER_TRY(fer_op_call_check_cancelled(call));
  for (uint64_t i = 0; i < x.count; i++) {
    ((float*)info.scratch)[i] = ((const float*)x.data)[i] * (float)self->factor;
  }
  memcpy(y.data, info.scratch, y.size);
  return self->calls->run_status;
}

static void scale_destroy(void* state) {
  ((scale*)state)->calls->destroyed++;
  free(state);
}

static void scale_release(void* context) { ((tally*)context)->released++; }

/* The options hold the only reference to the registry. */
static fer_options* options_with_operators(tally* calls) {
  fer_registry* registry = NULL;
  CHECK_EQUAL(fer_registry_create(&registry), FER_OK);
  CHECK_EQUAL(
      fer_registry_add_operator(registry, "vendor", "Scale", 0, scale_shape, scale_create,
                                scale_reshape, scale_run, scale_destroy, scale_release, calls),
      FER_OK);
  const fer_string flip =
      ONNX_MESSAGE(0, onnx_text(ONNX_FUNCTION_NAME, "Flip"), onnx_text(ONNX_FUNCTION_INPUT, "a"),
                   onnx_text(ONNX_FUNCTION_OUTPUT, "b"),
                   onnx_node(ONNX_FUNCTION_NODE, "Neg", "b", onnx_input("a")));
  CHECK_EQUAL(fer_registry_add_function(registry, flip.bytes, flip.size), FER_OK);
  fer_options* options = NULL;
  CHECK_EQUAL(fer_options_create(&options), FER_OK);
  CHECK_EQUAL(fer_options_set_registry(options, registry), FER_OK);
  fer_registry_release(registry);
  return options;
}

static fer_status open_session(fer_options* options, fer_session** out_session) {
  fer_status status = FER_OK;
  fer_model* model = load_model(options, &status);
  if (status == FER_OK) {
    status = fer_session_create(model, options, out_session);
  }
  fer_model_release(model);
  return status;
}

static fer_status execute_and_check(fer_run* run, fer_tensor* x, int64_t rows) {
  FER_TRY(fer_run_bind_input(run, 0, x));
  FER_TRY(fer_run_execute(run));
  fer_tensor* y = NULL;
  FER_TRY(fer_run_get_output(run, 0, &y));
  void* data = NULL;
  CHECK_EQUAL(fer_tensor_map(y, 0, &data), FER_OK);
  CHECK_NEAR(((const float*)data)[(2 * rows) - 1], -6.0 * (double)rows, 0);
  CHECK_EQUAL(fer_tensor_unmap(y), FER_OK);
  fer_tensor_release(y);
  return FER_OK;
}

static fer_status run_rows(fer_session* session, int64_t rows) {
  static const float values[] = {1, 2, 3, 4};
  const int64_t shape[] = {rows, 2};
  fer_run* run = NULL;
  FER_TRY(fer_run_create(session, &run));
  fer_tensor* x = NULL;
  CHECK_EQUAL(fer_tensor_create_from(NULL, FER_DTYPE_FLOAT32, shape, 2, values,
                                     rows * 2 * sizeof(float), &x),
              FER_OK);
  const fer_status status = execute_and_check(run, x, rows);
  fer_tensor_release(x);
  fer_run_release(run);
  return status;
}

static void the_report_is_data(void) {
  fer_status status = FER_OK;
  fer_model* model = load_model(NULL, &status);
  fer_report* report = NULL;
  CHECK_EQUAL(fer_model_check(model, NULL, &report), FER_OK);
  fer_model_release(model);
  uint64_t count = 0;
  CHECK_EQUAL(fer_report_get_problem_count(report, &count), FER_OK);
  CHECK_EQUAL(count, 2);
  fer_problem_info problem = {.struct_size = sizeof(problem)};
  CHECK_EQUAL(fer_report_get_problem(report, 0, &problem), FER_OK);
  CHECK(problem.kind == FER_PROBLEM_UNKNOWN_OPERATOR && problem.opset == 7 && problem.count == 1);
  CHECK(strcmp(problem.domain, "vendor") == 0 && strcmp(problem.op, "Scale") == 0);
  CHECK(strcmp(problem.node, "s") == 0);
  CHECK_EQUAL(fer_report_get_problem(report, 1, &problem), FER_OK);
  CHECK(strcmp(problem.suggestion, "Clip") == 0);
  fer_report_release(report);
}

static void each_step_is_called_as_often_as_promised(void) {
  tally calls = {0};
  fer_options* options = options_with_operators(&calls);
  fer_session* session = NULL;
  CHECK_EQUAL(open_session(options, &session), FER_OK);
  fer_options_release(options);
  for (int round = 0; round < 4; round++) {
    CHECK_EQUAL(run_rows(session, 1 + (round % 2)), FER_OK);
  }
  CHECK(calls.created == 1 && calls.reshaped == 2 && calls.destroyed == 0 && calls.released == 0);
  fer_session_release(session);
  CHECK(calls.destroyed == 1 && calls.released == 1);
}

static void a_bare_status_is_given_a_message(void) {
  tally calls = {.run_status = FER_TIMED_OUT};
  fer_options* options = options_with_operators(&calls);
  fer_session* session = NULL;
  CHECK_EQUAL(open_session(options, &session), FER_OK);
  CHECK_EQUAL(run_rows(session, 1), FER_OPERATOR_FAILED);
  CHECK_CONTAINS(fer_error_get_message(), "node \"s\" (vendor.Scale): it failed with status 9");
  calls.run_status = FER_OK;
  CHECK_EQUAL(run_rows(session, 1), FER_OK);
  fer_session_release(session);
  fer_options_release(options);
}

static void nothing_is_lost_at_any_memory_limit(void) {
  fer_status status = FER_OUT_OF_MEMORY;
  for (uint64_t limit = 1024; status == FER_OUT_OF_MEMORY; limit += 128) {
    tally calls = {0};
    onnx_reset();
    fer_options* options = options_with_operators(&calls);
    CHECK_EQUAL(fer_options_set_memory_limit(options, limit), FER_OK);
    fer_session* session = NULL;
    status = open_session(options, &session);
    if (status == FER_OK) {
      status = run_rows(session, 2);
    }
    fer_session_release(session);
    fer_options_release(options);
    CHECK(calls.created == calls.destroyed && calls.released == 1);
  }
  CHECK_EQUAL(status, FER_OK);
}

int main(void) {
  RUN(the_report_is_data);
  RUN(each_step_is_called_as_often_as_promised);
  RUN(a_bare_status_is_given_a_message);
  RUN(nothing_is_lost_at_any_memory_limit);
  return 0;
}
