#include "core/runtime/control.h"

enum { LOOK_INTERVAL = 50 * 1000 * 1000 };

static void look(fer_control* control) {
  const int64_t now = fer_now_roughly();
  if (now < control->next_look) {
    return;
  }
  if (control->next_look != 0 && control->should_stop(control->should_stop_context)) {
    atomic_store(&control->cancelled, true);
  }
  control->next_look = now + LOOK_INTERVAL;
}

fer_status fer_control_check(fer_control* control) {
  if (control->should_stop != NULL) {
    look(control);
  }
  if (atomic_load_explicit(&control->cancelled, memory_order_relaxed)) {
    return fer_fail(FER_CANCELLED, "the run was cancelled");
  }
  return FER_OK;
}

static double operand_bytes(const fer_operand* operands, int count) {
  double bytes = 0;
  for (int index = 0; index < count; index++) {
    bytes += (double)fer_operand_bytes(&operands[index]);
  }
  return bytes;
}

void fer_control_account(fer_control* control, size_t step_index, const fer_call* call,
                         int64_t start, int64_t nanoseconds) {
  fer_node_profile* entry = &control->profile[step_index];
  control->profiled += nanoseconds;
  entry->nanoseconds += nanoseconds;
  if (call == NULL) {
    return;
  }
  if (entry->calls++ == 0) {
    entry->start = start - control->start;
  }
  entry->operations += call->operations;
  entry->bytes += operand_bytes(call->inputs, call->input_count) +
                  operand_bytes(call->outputs, call->output_count) - call->untouched_bytes;
}

fer_status fer_control_run(fer_control* control, size_t step_index,
                           fer_status (*run)(fer_call* call), fer_call* call) {
  FER_TRY(fer_control_check(control));
  if (control->profile == NULL) {
    return run(call);
  }
  const int64_t profiled_before = control->profiled;
  const int64_t start = fer_now();
  FER_TRY(run(call));
  fer_control_account(control, step_index, call, start,
                      fer_now() - start - (control->profiled - profiled_before));
  return FER_OK;
}
