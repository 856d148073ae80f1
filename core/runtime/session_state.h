/* The inside of a session, for runs and estimates. */
#ifndef FERRULE_CORE_RUNTIME_SESSION_STATE_H_
#define FERRULE_CORE_RUNTIME_SESSION_STATE_H_

#include "core/runtime/session.h"
#include "core/runtime/workspace.h"

/* A program with the session's idle workspaces for it. */
typedef struct fer_variant {
  fer_program* program;
  fer_workspace* idle;
  struct fer_variant* next;
} fer_variant;

struct fer_session {
  fer_object object;
  fer_pool* pool;
  fer_threads* threads;
  fer_port* outputs;
  fer_meter footprint;          /* of all this, without the program */
  fer_reclaimer* reclaimers;    /* by site */
  fer_reservation* reservation; /* NULL without bounds */

  fer_fork_guard guard;
  fer_mutex lock;    /* guards the idle lists and the list of variants */
  fer_variant usual; /* the others follow it, and are compiled when a run first has their form */
};

/* Takes an idle workspace, or makes one. */
fer_status fer_session_take_workspace(fer_session* session, fer_input_form form,
                                      fer_workspace** out_workspace);
void fer_session_return_workspace(fer_session* session, fer_workspace* workspace);

/* Sets aside what any run within the bounds needs, and prepares the largest. */
fer_status fer_session_reserve(fer_session* session, const fer_input_shape_entry* bounds,
                               size_t bound_count);

#endif
