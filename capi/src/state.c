/* States, and the outputs that they carry. */
#include "core/runtime/state.h"

#include "bodies.h"
#include "capi/src/entry.h"
#include "core/runtime/run.h"

fer_status fer_api_session_get_carry_count(fer_session* session, uint64_t* out_count) {
  *out_count = (uint64_t)fer_session_carries(session)->count;
  return FER_OK;
}

fer_status fer_api_session_get_carry(fer_session* session, uint64_t index,
                                     fer_carry_info* out_info) {
  const fer_carries* carries = fer_session_carries(session);
  FER_TRY(fer_entry_check_index("carried output", index, (uint64_t)carries->count));
  out_info->input = (uint64_t)carries->items[index].input;
  out_info->output = (uint64_t)carries->items[index].output;
  out_info->axis = carries->items[index].axis;
  return FER_OK;
}

fer_status fer_api_state_create(fer_session* session, int64_t batch, int64_t capacity,
                                fer_state** out_state) {
  return fer_state_new(session, batch, capacity, out_state);
}

static fer_status done_with(fer_state* state, fer_status status) {
  fer_state_give_back(state);
  return status;
}

fer_status fer_api_state_copy(fer_state* state, fer_state** out_copy) {
  FER_TRY(fer_state_take(state));
  return done_with(state, fer_state_new_copy(state, out_copy));
}

fer_status fer_api_state_reset(fer_state* state) {
  FER_TRY(fer_state_take(state));
  return done_with(state, fer_state_start_over(state));
}

fer_status fer_api_state_get_length(fer_state* state, int64_t* out_length) {
  FER_TRY(fer_state_take(state));
  *out_length = fer_state_length(state);
  return done_with(state, FER_OK);
}

fer_status fer_api_state_truncate(fer_state* state, int64_t length) {
  FER_TRY(fer_state_take(state));
  return done_with(state, fer_state_cut(state, length));
}

fer_status fer_api_state_get_value(fer_state* state, const char* input, fer_tensor** out_tensor) {
  fer_carried* carried = NULL;
  FER_TRY(fer_state_find(state, input, &carried));
  FER_TRY(fer_state_take(state));
  return done_with(state, fer_carried_read(carried, out_tensor));
}

fer_status fer_api_state_set_value(fer_state* state, const char* input, fer_tensor* tensor) {
  fer_carried* carried = NULL;
  const fer_type given = fer_value_type(&tensor->value);
  FER_TRY(fer_state_find(state, input, &carried));
  FER_TRY(fer_port_check(carried->port, "state", &given));
  FER_TRY(fer_state_take(state));
  return done_with(state, fer_carried_write(carried, tensor));
}

fer_status fer_api_run_bind_state(fer_run* run, fer_state* state) {
  return fer_run_put_state(run, state);
}
