/* All that one run in flight needs of its own: plans, the arena, scratch and slots. A session keeps
 * its idle workspaces for later runs, and frees them when memory is wanted. */
#ifndef FERRULE_CORE_RUNTIME_WORKSPACE_H_
#define FERRULE_CORE_RUNTIME_WORKSPACE_H_

#include "core/runtime/carried.h"
#include "core/runtime/deferral.h"
#include "core/runtime/program.h"
#include "core/runtime/room.h"

/* What a run asks for one output of the model. */
typedef struct fer_output_request {
  bool wanted;
  fer_tensor* bound;     /* where to write it, or NULL */
  fer_pool* device_pool; /* if it is not bound: where to create it, or NULL for the host */
  fer_carried* carried;  /* if it feeds the next run: then `bound` is the `next` of this */
} fer_output_request;

typedef struct fer_workspace {
  const fer_program* program;
  fer_arena arena; /* holds the workspace itself */
  fer_pool* pool;
  fer_room* rooms; /* by site */
  fer_arena text;
  fer_plan** plans;  /* by stretch, the last used first */
  fer_value** slots; /* owned; all NULL between runs */

  /* The outputs that are wanted, and what follows from that. */
  bool* wanted;
  bool* needed_steps;
  bool* needed_slots;

  const fer_output_request* requests; /* during a run: by output of the model */
  fer_deferral* deferral;             /* during a run that is to be queued */
  fer_growth growth;                  /* during a run: of its state */
  bool has_run;
  struct fer_workspace* next;
} fer_workspace;

fer_status fer_workspace_new(const fer_program* program, fer_threads* threads,
                             fer_workspace** out_workspace);
void fer_workspace_free(fer_workspace* workspace);

/* Frees the plans, the arena and the scratch. */
void fer_workspace_evict(fer_workspace* workspace);

/* Begins a run, or with NULLs ends it. A new workspace wants all outputs. */
void fer_workspace_assign(fer_workspace* workspace, fer_control* control,
                          const fer_output_request* requests);

/* Takes over a plan that was made with the workspace's context, and frees the least recently used
 * one if the stretch has too many. */
fer_status fer_workspace_add_plan(fer_workspace* workspace, const fer_stretch* stretch,
                                  fer_plan* plan);

/* Finds or makes the plan for the values now in the stretch's slots, and gives it its memory. */
fer_status fer_workspace_plan(fer_workspace* workspace, const fer_stretch* stretch,
                              fer_plan** out_plan);

#endif
