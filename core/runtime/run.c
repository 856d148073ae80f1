/* A run's bindings and results. */
#include "core/runtime/run_state.h"

void fer_run_drop_results(fer_run* run) {
  for (int index = 0; index < run->document->output_count; index++) {
    fer_release(run->results[index]);
    run->results[index] = NULL;
  }
}

static void drop_everything(fer_run* run) {
  fer_release(run->state);
  run->state = NULL;
  fer_run_drop_results(run);
  for (int index = 0; index < run->document->input_count; index++) {
    fer_release(run->inputs[index]);
    run->inputs[index] = NULL;
  }
  for (int index = 0; index < run->document->output_count; index++) {
    fer_release(run->requests[index].bound);
    run->requests[index] = (fer_output_request){.wanted = true};
  }
}

static void destroy_run(void* self) {
  fer_run* run = self;
  fer_session* session = run->session;
  fer_run_settle(run, -1);
  if (run->results != NULL) {
    drop_everything(run);
  }
  fer_condition_destroy(&run->done);
  fer_mutex_destroy(&run->lock);
  fer_arena_clear(&run->arena);
  fer_release(session);
}

static fer_status allocate_bindings(fer_run* run) {
  const fer_document* document = run->document;
  FER_TRY(fer_arena_new(&run->arena, document->input_count, &run->inputs));
  FER_TRY(fer_arena_new(&run->arena, document->output_count, &run->requests));
  FER_TRY(fer_arena_new(&run->arena, document->output_count, &run->results));
  drop_everything(run);
  return FER_OK;
}

static fer_status create_run(fer_session* session, fer_run** out_run) {
  fer_arena arena = fer_arena_make(session->pool, FER_FOR_GRAPH);
  fer_run* run = NULL;
  FER_TRY(fer_arena_new(&arena, 1, &run));
  fer_object_init(&run->object, destroy_run);
  run->session = fer_retain(session);
  run->document = &fer_session_model(session)->document;
  run->arena = arena;
  fer_mutex_init(&run->lock);
  fer_condition_init(&run->done);
  const fer_status status = allocate_bindings(run);
  if (status != FER_OK) {
    fer_release(run);
    return status;
  }
  *out_run = run;
  return FER_OK;
}

fer_status fer_run_new(fer_session* session, fer_run** out_run) {
  fer_reservation* outer = fer_reservation_draw_on(session->reservation);
  const fer_status status = create_run(session, out_run);
  fer_reservation_draw_on(outer);
  return status;
}

fer_session* fer_run_session(const fer_run* run) { return run->session; }

static bool is_in_flight(const fer_run* run) {
  return atomic_load_explicit(&run->in_flight, memory_order_acquire);
}

fer_status fer_run_require_idle(const fer_run* run) {
  if (is_in_flight(run)) {
    return fer_fail(FER_INVALID_ARGUMENT, "the run is in flight; wait for it first");
  }
  return FER_OK;
}

static fer_status check_index(const fer_run* run, const char* what, int index, int count) {
  if (index < 0 || index >= count) {
    return fer_fail(FER_INVALID_INPUT, "there is no %s %d; the model has %d", what, index, count);
  }
  return fer_run_require_idle(run);
}

static fer_status check_device(const fer_run* run, const char* role, const fer_port* port,
                               const fer_tensor* tensor) {
  const fer_device* device = tensor != NULL ? fer_tensor_device(tensor) : NULL;
  fer_pool* unused = NULL;
  if (device != NULL && fer_session_pool_on(run->session, device, &unused) != FER_OK) {
    return fer_fail(FER_INVALID_INPUT,
                    "%s \"%.200s\": the tensor is on %s, another device than the session's; copy "
                    "it to one that the session uses",
                    role, port->name, device->name);
  }
  return FER_OK;
}

static fer_status refuse_carried(const char* role, const fer_port* port) {
  return fer_fail(FER_INVALID_INPUT, "%s \"%.200s\" belongs to the state; set or read it there",
                  role, port->name);
}

fer_status fer_run_put_state(fer_run* run, fer_state* state) {
  FER_TRY(fer_run_require_idle(run));
  if (state != NULL && state->session != run->session) {
    return fer_fail(FER_INVALID_ARGUMENT, "the state belongs to another session");
  }
  fer_state* previous = run->state;
  run->state = fer_retain(state);
  fer_release(previous);
  return FER_OK;
}

fer_status fer_run_put_input(fer_run* run, int index, fer_value* value) {
  FER_TRY(check_index(run, "input", index, run->document->input_count));
  if (fer_carry_to_input(fer_session_carries(run->session), index) != NULL) {
    return refuse_carried("input", &run->document->inputs[index]);
  }
  if (value != NULL) {
    const fer_type given = fer_value_type(value);
    FER_TRY(fer_port_check(&run->document->inputs[index], "input", &given));
    FER_TRY(check_device(run, "input", &run->document->inputs[index], fer_as_tensor(value)));
  }
  fer_value* previous = run->inputs[index];
  run->inputs[index] = fer_retain(value);
  fer_release(previous);
  return FER_OK;
}

static fer_status check_output_tensor(const fer_port* port, const fer_tensor* tensor) {
  const fer_type given = fer_value_type(&tensor->value);
  if (port->type.kind != FER_KIND_TENSOR || port->type.dtype != tensor->dtype) {
    return fer_port_check(port, "output", &given);
  }
  if (tensor->read_only || tensor->dtype == FER_STRING) {
    return fer_fail(FER_INVALID_INPUT, "output \"%.200s\": %s cannot be written to", port->name,
                    tensor->read_only ? "a read-only tensor" : "a tensor of strings");
  }
  for (int axis = 0; tensor->strided && axis < tensor->shape.rank; axis++) {
    if (tensor->strides[axis] == 0 && tensor->shape.dims[axis] > 1) {
      return fer_fail(FER_INVALID_INPUT, "output \"%.200s\": a broadcast view cannot be written to",
                      port->name);
    }
  }
  return FER_OK;
}

fer_status fer_run_put_output(fer_run* run, int index, fer_tensor* tensor) {
  FER_TRY(check_index(run, "output", index, run->document->output_count));
  if (fer_carry_from_output(fer_session_carries(run->session), index) != NULL) {
    return refuse_carried("output", &run->document->outputs[index]);
  }
  if (tensor != NULL) {
    FER_TRY(check_output_tensor(&run->session->outputs[index], tensor));
    FER_TRY(check_device(run, "output", &run->session->outputs[index], tensor));
  }
  fer_tensor* previous = run->requests[index].bound;
  run->requests[index].bound = fer_retain(tensor);
  fer_release(previous);
  return FER_OK;
}

fer_status fer_run_direct_outputs(fer_run* run, const fer_device* device) {
  fer_pool* pool = NULL;
  FER_TRY(fer_run_require_idle(run));
  FER_TRY(fer_session_pool_on(run->session, device, &pool));
  for (int index = 0; index < run->document->output_count; index++) {
    const fer_type* type = &run->session->outputs[index].type;
    const bool moves =
        fer_pool_device(pool) != NULL && type->kind == FER_KIND_TENSOR && type->dtype != FER_STRING;
    run->requests[index].device_pool = moves ? pool : NULL;
  }
  return FER_OK;
}

fer_status fer_run_want_output(fer_run* run, int index, bool wanted) {
  FER_TRY(check_index(run, "output", index, run->document->output_count));
  run->requests[index].wanted = wanted;
  return FER_OK;
}

fer_status fer_run_clear(fer_run* run) {
  FER_TRY(fer_run_require_idle(run));
  drop_everything(run);
  return FER_OK;
}

fer_status fer_run_watch(fer_run* run, int32_t (*should_stop)(void* context), void* context) {
  FER_TRY(fer_run_require_idle(run));
  run->control.should_stop = should_stop;
  run->control.should_stop_context = context;
  return FER_OK;
}

fer_value* fer_run_result(const fer_run* run, int index) {
  const bool available = index >= 0 && index < run->document->output_count && !is_in_flight(run);
  return available ? run->results[index] : NULL;
}

fer_status fer_run_enable_profile(fer_run* run, bool enabled) {
  FER_TRY(fer_run_require_idle(run));
  run->profiling = enabled;
  return FER_OK;
}

const fer_node_profile* fer_run_profile(const fer_run* run, size_t* out_count) {
  if (is_in_flight(run) || run->profiled == NULL) {
    return NULL;
  }
  *out_count = run->profiled->routines.step_count;
  return run->profile;
}

fer_placed_node fer_run_profiled_node(const fer_run* run, size_t index) {
  return fer_program_node_at(run->profiled, index);
}
