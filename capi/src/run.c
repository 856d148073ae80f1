/* Runs: bindings, execution and results. */
#include "core/runtime/run.h"

#include "bodies.h"
#include "capi/src/entry.h"

static const fer_document* document_of(const fer_run* run) {
  return &fer_session_model(fer_run_session(run))->document;
}

static fer_status check_output_index(const fer_run* run, uint64_t index) {
  return fer_entry_check_index("output", index, (uint64_t)document_of(run)->output_count);
}

fer_status fer_api_run_create(fer_session* session, fer_run** out_run) {
  return fer_run_new(session, out_run);
}

fer_status fer_api_run_bind_input_value(fer_run* run, uint64_t index, fer_value* value) {
  FER_TRY(fer_entry_check_index("input", index, (uint64_t)document_of(run)->input_count));
  return fer_run_put_input(run, (int)index, value);
}

fer_status fer_api_run_bind_input(fer_run* run, uint64_t index, fer_tensor* tensor) {
  return fer_api_run_bind_input_value(run, index, (fer_value*)tensor);
}

fer_status fer_api_run_bind_output(fer_run* run, uint64_t index, fer_tensor* tensor) {
  FER_TRY(check_output_index(run, index));
  return fer_run_put_output(run, (int)index, tensor);
}

fer_status fer_api_run_select_output(fer_run* run, uint64_t index, int32_t selected) {
  FER_TRY(check_output_index(run, index));
  return fer_run_want_output(run, (int)index, selected != 0);
}

fer_status fer_api_run_reset(fer_run* run) { return fer_run_clear(run); }

fer_status fer_api_run_execute(fer_run* run) { return fer_run_now(run); }

fer_status fer_api_run_submit(fer_run* run) { return fer_run_start(run, NULL, NULL); }

fer_status fer_api_run_submit_with_callback(fer_run* run, fer_done_callback done, void* context) {
  return fer_run_start(run, done, context);
}

fer_status fer_api_run_poll(fer_run* run, int32_t* out_done) {
  *out_done = fer_run_await(run, 0) != FER_TIMED_OUT;
  return FER_OK;
}

fer_status fer_api_run_wait(fer_run* run, int64_t timeout) { return fer_run_await(run, timeout); }

fer_status fer_api_run_cancel(fer_run* run) {
  fer_run_request_cancel(run);
  return FER_OK;
}

fer_status fer_api_run_set_watch(fer_run* run, fer_watch_callback watch, void* context) {
  return fer_run_watch(run, watch, context);
}

fer_status fer_api_run_get_output_value(fer_run* run, uint64_t index, fer_value** out_value) {
  FER_TRY(check_output_index(run, index));
  *out_value = fer_retain(fer_run_result(run, (int)index));
  if (*out_value == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "output \"%s\" has no result: it must be selected and not belong to a state, "
                    "and the run must have ended without an error",
                    document_of(run)->outputs[index].name);
  }
  return FER_OK;
}

fer_status fer_api_run_get_output(fer_run* run, uint64_t index, fer_tensor** out_tensor) {
  fer_value* value = NULL;
  FER_TRY(fer_api_run_get_output_value(run, index, &value));
  *out_tensor = fer_as_tensor(value);
  if (*out_tensor == NULL) {
    fer_release(value);
    return fer_fail(FER_INVALID_ARGUMENT,
                    "output \"%s\" is no tensor; use fer_run_get_output_value",
                    document_of(run)->outputs[index].name);
  }
  return FER_OK;
}

fer_status fer_api_run_set_profiling(fer_run* run, int32_t enabled) {
  return fer_run_enable_profile(run, enabled != 0);
}

fer_status fer_api_run_get_profile_count(fer_run* run, uint64_t* out_count) {
  size_t count = 0;
  if (fer_run_profile(run, &count) == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the last run was not profiled; call fer_run_set_profiling before it");
  }
  *out_count = count;
  return FER_OK;
}

fer_status fer_api_run_get_profile(fer_run* run, uint64_t index, fer_profile_info* out_info) {
  uint64_t count = 0;
  FER_TRY(fer_api_run_get_profile_count(run, &count));
  FER_TRY(fer_entry_check_index("node", index, count));
  const fer_node_profile* profile = fer_run_profile(run, &(size_t){0});
  const fer_placed_node node = fer_run_profiled_node(run, index);
  out_info->node = node.node;
  out_info->op = node.op;
  out_info->device = node.device;
  out_info->kernel = node.kernel;
  out_info->calls = profile[index].calls;
  out_info->start = profile[index].start;
  out_info->nanoseconds = profile[index].nanoseconds;
  out_info->operations = profile[index].operations;
  out_info->bytes = profile[index].bytes;
  return FER_OK;
}

fer_status fer_api_run_set_output_device(fer_run* run, fer_device* device) {
  return fer_run_direct_outputs(run, device);
}
