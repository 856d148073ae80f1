/* One run from its bindings to its results. */
#include <string.h>

#include "core/runtime/execute.h"
#include "core/runtime/run_state.h"
#include "core/runtime/transfer.h"

static fer_status check_overlap(const fer_port* port, const fer_tensor* bound,
                                const fer_tensor* other, const char* what, const char* name) {
  if (other != NULL && fer_tensors_overlap(bound, other)) {
    return fer_fail(FER_INVALID_INPUT,
                    "the tensor bound to output \"%.200s\" overlaps that of %s \"%.200s\"; give "
                    "each output memory of its own",
                    port->name, what, name);
  }
  return FER_OK;
}

/* What the host writes through such a mapping reaches the device only when that ends. */
static fer_status check_unmapped(const char* role, const fer_port* port, const fer_tensor* tensor) {
  if (tensor != NULL && tensor->on_device.map_count > 0) {
    return fer_fail(FER_INVALID_INPUT, "%s \"%.200s\": the tensor is mapped; unmap it first", role,
                    port->name);
  }
  return FER_OK;
}

static fer_status check_bound_outputs(const fer_run* run) {
  const fer_document* document = run->document;
  for (int output = 0; output < document->output_count; output++) {
    const fer_tensor* bound = run->requests[output].bound;
    FER_TRY(check_unmapped("output", &document->outputs[output], bound));
    for (int other = 0; bound != NULL && other < document->input_count; other++) {
      FER_TRY(check_overlap(&document->outputs[output], bound, fer_as_tensor(run->inputs[other]),
                            "input", document->inputs[other].name));
    }
    for (int other = 0; bound != NULL && other < output; other++) {
      FER_TRY(check_overlap(&document->outputs[output], bound, run->requests[other].bound, "output",
                            document->outputs[other].name));
    }
  }
  return FER_OK;
}

static bool is_plain(const fer_value* value) {
  const fer_sequence* sequence = fer_as_sequence(value);
  const fer_map* map = fer_as_map(value);
  for (size_t index = 0; sequence != NULL && index < sequence->count; index++) {
    if (!is_plain(sequence->items[index])) {
      return false;
    }
  }
  if (map != NULL) {
    return fer_tensor_is_plain(map->keys) && fer_tensor_is_plain(map->values);
  }
  return value->kind != FER_KIND_TENSOR || fer_tensor_is_plain((const fer_tensor*)value);
}

static fer_status load_input(const fer_run* run, int index, fer_value** out_slot) {
  const fer_port* port = &run->document->inputs[index];
  fer_pool* pool = run->session->pool;
  fer_value* value =
      run->inputs[index] != NULL ? run->inputs[index] : (fer_value*)port->initializer;
  if (value == NULL && port->type.optional) {
    return fer_nothing_new(pool, out_slot);
  }
  if (value == NULL) {
    return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" is missing: expected %s", port->name,
                    fer_type_text(&port->type).chars);
  }
  FER_TRY(check_unmapped("input", port, fer_as_tensor(value)));
  if (!is_plain(value)) {
    return fer_value_new_copy(pool, FER_FOR_STAGING, value, out_slot);
  }
  *out_slot = fer_retain(value);
  return FER_OK;
}

/* An input that no wanted output needs may be left out. */
static fer_status load_inputs(const fer_run* run, fer_workspace* workspace) {
  for (int index = 0; index < run->document->input_count; index++) {
    if (workspace->needed_slots[index]) {
      FER_TRY(load_input(run, index, &workspace->slots[index]));
    }
  }
  return FER_OK;
}

/* Strings point at bytes that end with the run, and containers may hold anything. */
static bool is_fresh(const fer_value* value, const fer_pool* device_pool) {
  const fer_tensor* tensor = fer_as_tensor(value);
  return tensor != NULL && tensor->dtype != FER_STRING && tensor->on_device.pool == device_pool &&
         (tensor->release == NULL || device_pool != NULL) &&
         atomic_load(&value->object.references) == 1;
}

static fer_status deliver_to_bound(const fer_run* run, int index, const fer_value* result) {
  const fer_port* port = &run->document->outputs[index];
  const fer_tensor* tensor = fer_as_tensor(result);
  fer_tensor* bound = run->requests[index].bound;
  if (tensor == NULL) {
    return fer_fail(
        FER_INVALID_INPUT,
        "output \"%.200s\" is an empty optional, and cannot fill the tensor bound to it",
        port->name);
  }
  FER_TRY(fer_check_bound_shape(port, bound, &tensor->shape));
  return tensor != bound ? fer_tensor_transfer(run->session->pool, bound, tensor, NULL) : FER_OK;
}

static fer_status copy_result(const fer_run* run, const fer_value* result, fer_pool* device_pool,
                              fer_value** out_copy) {
  fer_pool* host_pool = run->session->pool;
  const fer_tensor* tensor = fer_as_tensor(result);
  if (tensor == NULL) {
    return fer_value_new_copy(host_pool, FER_FOR_TENSORS, result, out_copy);
  }
  fer_tensor* copy = NULL;
  FER_TRY(fer_tensor_new_copy_in(host_pool, device_pool != NULL ? device_pool : host_pool,
                                 FER_FOR_TENSORS, tensor, &copy));
  *out_copy = &copy->value;
  return FER_OK;
}

static fer_status deliver(fer_run* run, int index) {
  const fer_output_request* request = &run->requests[index];
  fer_value* result = run->results[index];
  fer_value* delivered = NULL;
  if (request->carried != NULL) {
    FER_TRY(fer_carried_accept(request->carried, fer_as_tensor(result)));
  } else if (request->wanted && request->bound != NULL) {
    FER_TRY(deliver_to_bound(run, index, result));
    delivered = fer_retain(request->bound);
  } else if (request->wanted && is_fresh(result, request->device_pool)) {
    return FER_OK;
  } else if (request->wanted) {
    FER_TRY(copy_result(run, result, request->device_pool, &delivered));
  }
  run->results[index] = delivered;
  fer_release(result);
  return FER_OK;
}

/* Nothing can be copied for a queued run, so its device must have written each result in place. */
static fer_status deliver_queued(fer_run* run, int index, const fer_deferral* deferral) {
  const fer_output_request* request = &run->requests[index];
  fer_value* result = run->results[index];
  const fer_tensor* tensor = fer_as_tensor(result);
  const bool is_on_host = tensor == NULL || fer_tensor_device(tensor) == NULL;
  const fer_device* target = request->bound != NULL ? fer_tensor_device(request->bound) : NULL;
  const bool stays_on_host =
      is_on_host && target == NULL && (request->bound != NULL || request->device_pool == NULL);
  if (!request->wanted || stays_on_host) {
    return deliver(run, index);
  }
  const char* name = run->document->outputs[index].name;
  if (!is_on_host && request->bound != NULL && target != deferral->site.device) {
    return fer_fail(FER_INVALID_INPUT,
                    "output \"%.200s\": a queued run cannot write to %s; bind a tensor on %s", name,
                    target != NULL ? target->name : "the host's memory",
                    deferral->site.device->name);
  }
  bool is_in_place = !is_on_host && fer_deferral_produces(deferral, result) &&
                     (request->bound == NULL || request->bound == tensor);
  for (int earlier = 0; earlier < index; earlier++) {
    is_in_place = is_in_place && run->results[earlier] != result;
  }
  if (!is_in_place) {
    return fer_fail(FER_UNSUPPORTED,
                    "output \"%.200s\" is %s, so a queued run cannot put it on %s; leave it out of "
                    "the selection, or execute the run instead",
                    name, is_on_host ? "computed on the host" : "an input or another output",
                    deferral->site.device->name);
  }
  return FER_OK;
}

static fer_status begin_control(fer_run* run, const fer_workspace* workspace) {
  const fer_program* program = workspace->program;
  fer_control* control = &run->control;
  const size_t step_count = program->routines.step_count;
  control->next_look = 0;
  control->profile = NULL;
  if (!run->profiling || workspace->deferral != NULL) {
    return FER_OK;
  }
  if (run->profile == NULL || run->profile_capacity < step_count) {
    FER_TRY(fer_arena_new(&run->arena, step_count, &run->profile));
    run->profile_capacity = step_count;
  }
  memset(run->profile, 0, step_count * sizeof *run->profile);
  run->profiled = program;
  control->profile = run->profile;
  control->profiled = 0;
  control->start = fer_now();
  return FER_OK;
}

static fer_status attempt(fer_run* run, fer_workspace* workspace) {
  const fer_routine* main = workspace->program->routines.main;
  fer_deferral* deferral = workspace->deferral;
  FER_TRY(begin_control(run, workspace));
  fer_status status = load_inputs(run, workspace);
  if (status == FER_OK) {
    status = fer_execute(workspace, main, run->results);
  } else {
    fer_clear_slots(workspace, main);
  }
  for (int index = 0; status == FER_OK && index < run->document->output_count; index++) {
    status = deferral != NULL ? deliver_queued(run, index, deferral) : deliver(run, index);
  }
  if (status == FER_OK && deferral != NULL) {
    status = fer_deferral_hand_over(deferral);
  }
  if (status != FER_OK && deferral != NULL) {
    fer_deferral_forget(deferral);
  }
  if (status != FER_OK) {
    fer_run_drop_results(run);
  }
  fer_arena_clear(&workspace->text);
  return status;
}

/* The pool cannot evict a workspace in use. So what earlier runs left in this one is freed here,
 * and the run gets a second attempt. */
static fer_status attempt_with_eviction(fer_run* run, fer_workspace* workspace) {
  fer_status status = attempt(run, workspace);
  if (status == FER_OUT_OF_MEMORY && workspace->has_run) {
    fer_workspace_evict(workspace);
    status = attempt(run, workspace);
  }
  workspace->has_run = true;
  if (status == FER_OUT_OF_MEMORY) {
    fer_workspace_evict(workspace);
  }
  return status;
}

static fer_status perform(fer_run* run, fer_deferral* deferral) {
  fer_workspace* workspace = NULL;
  const fer_input_form form =
      fer_input_form_of_run(run->document, run->session->usual.program->form, run->inputs);
  FER_TRY(fer_session_take_workspace(run->session, form, &workspace));
  fer_workspace_assign(workspace, &run->control, run->requests);
  workspace->deferral = deferral;
  if (run->state != NULL) {
    workspace->growth = (fer_growth){fer_state_length(run->state), fer_state_room(run->state)};
  }
  if (deferral != NULL) {
    deferral->workspace = workspace;
  }
  const fer_status status = attempt_with_eviction(run, workspace);
  fer_workspace_assign(workspace, NULL, NULL);
  workspace->deferral = NULL;
  if (status == FER_OUT_OF_MEMORY) {
    fer_raise_need_to_whole_run(run, workspace);
  }
  if (deferral == NULL || status != FER_OK) {
    fer_session_return_workspace(run->session, workspace);
  }
  return status;
}

/* The state's tensors are bindings for the length of one run, which does not count them. */
static void lend_state(fer_run* run, bool is_lent) {
  for (int index = 0; index < run->state->count; index++) {
    fer_carried* carried = &run->state->values[index];
    run->inputs[carried->carry->input] = is_lent ? &carried->current->value : NULL;
    run->requests[carried->carry->output] =
        (fer_output_request){.wanted = true,
                             .bound = is_lent ? carried->next : NULL,
                             .carried = is_lent ? carried : NULL};
  }
}

static fer_status perform_with_state(fer_run* run, const fer_deferral* deferral) {
  if (run->state == NULL) {
    return fer_fail(FER_INVALID_INPUT,
                    "the session carries outputs from run to run, so each run needs a state; "
                    "create one, and pass it");
  }
  if (deferral != NULL) {
    return fer_fail(FER_UNSUPPORTED, "a run with a state cannot be queued; execute it instead");
  }
  FER_TRY(fer_state_take(run->state));
  lend_state(run, true);
  const fer_status status = perform(run, NULL);
  lend_state(run, false);
  for (int index = 0; status == FER_OK && index < run->state->count; index++) {
    fer_carried_advance(&run->state->values[index]);
  }
  fer_state_give_back(run->state);
  return status;
}

fer_status fer_run_perform(fer_run* run, fer_deferral* deferral) {
  fer_run_drop_results(run);
  run->profiled = NULL;
  FER_TRY(check_bound_outputs(run));
  if (fer_session_carries(run->session)->count > 0) {
    return perform_with_state(run, deferral);
  }
  if (run->session->reservation == NULL) {
    return perform(run, deferral);
  }
  fer_reservation* outer = fer_reservation_draw_on(run->session->reservation);
  const fer_status status = perform(run, deferral);
  fer_reservation_draw_on(outer);
  return status;
}
