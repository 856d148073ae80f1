/* How a run in progress is watched and stopped. */
#ifndef FERRULE_CORE_RUNTIME_CONTROL_H_
#define FERRULE_CORE_RUNTIME_CONTROL_H_

#include <stdatomic.h>

#include "core/runtime/run.h"

typedef struct fer_control {
  atomic_bool cancelled;
  int32_t (*should_stop)(void* context);
  void* should_stop_context;
  int64_t next_look; /* when to call `should_stop`; 0 at the start of a run */

  fer_node_profile* profile; /* NULL unless profiling */
  int64_t start;
  int64_t profiled; /* nanoseconds that nodes have accounted for */
} fer_control;

/* Fails with FER_CANCELLED if the run should stop. */
fer_status fer_control_check(fer_control* control);

/* Calls `run(call)` unless the run should stop, and profiles it as step `step_index`. */
fer_status fer_control_run(fer_control* control, size_t step_index,
                           fer_status (*run)(fer_call* call), fer_call* call);

/* Adds to a step's profile. `call` is NULL for further time of a call that is already counted. */
void fer_control_account(fer_control* control, size_t step_index, const fer_call* call,
                         int64_t start, int64_t nanoseconds);

#endif
