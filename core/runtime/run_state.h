/* The inside of a run, shared by its bindings, its execution and its thread. */
#ifndef FERRULE_CORE_RUNTIME_RUN_STATE_H_
#define FERRULE_CORE_RUNTIME_RUN_STATE_H_

#include "core/runtime/control.h"
#include "core/runtime/session_state.h"

struct fer_run {
  fer_object object;
  fer_session* session;
  const fer_document* document;
  fer_arena arena; /* holds the arrays below */
  fer_value** inputs;
  fer_output_request* requests;
  fer_value** results;
  fer_state* state;
  fer_control control;
  fer_node_profile* profile;
  size_t profile_capacity;
  bool profiling;
  const fer_program* profiled; /* the one that the last run filled `profile` for, or NULL */

  atomic_bool in_flight;
  fer_mutex lock; /* with `done`, guards the outcome of a started run */
  fer_condition done;
  unsigned generation; /* of the process that started it */
  fer_error* outcome;  /* NULL until a run is first started */
  void (*on_done)(void* context);
  void* on_done_context;

  fer_deferral queued; /* has a workspace until the device is seen to be done; guarded by `lock` */
};

/* Fails if the run is in flight. */
fer_status fer_run_require_idle(const fer_run* run);

void fer_run_drop_results(fer_run* run);

/* After the run has met the limit and its workspace is emptied: makes the current error tell the
 * limit that all of the run needs, as far as that can be found out. */
void fer_raise_need_to_whole_run(const fer_run* run, const fer_workspace* workspace);

/* The run itself, once it is marked as in flight. With a `deferral`, the device's part is only
 * queued, and on success the deferral keeps the workspace. */
fer_status fer_run_perform(fer_run* run, fer_deferral* deferral);

/* Waits for what is queued on a device, if anything, and lets go of what that held. */
fer_status fer_run_settle(fer_run* run, int64_t timeout);

#endif
