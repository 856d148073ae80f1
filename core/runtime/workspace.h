/* All that one run in flight needs of its own: plans, the arena, scratch and slots. A session keeps
 * its idle workspaces for later runs, and frees them when memory is wanted. */
#ifndef FERRULE_CORE_RUNTIME_WORKSPACE_H_
#define FERRULE_CORE_RUNTIME_WORKSPACE_H_

#include "core/runtime/plan.h"
#include "core/runtime/program.h"

typedef struct fer_workspace {
  const fer_program* program;
  fer_arena arena; /* holds the workspace itself */
  fer_call_context context;
  fer_arena text;
  fer_block activations; /* one stretch runs at a time, so they all share these two */
  fer_block scratch;
  fer_plan** plans;  /* by stretch, the last used first */
  fer_value** slots; /* owned; all NULL between runs */

  /* The outputs that are wanted, a bit each, and what follows from that. */
  int64_t* wanted;
  size_t wanted_words;
  bool* needed_steps;
  bool* needed_slots;

  fer_tensor* const* bound_outputs; /* during a run: by output of the model, or NULL */
  bool has_run;
  struct fer_workspace* next;
} fer_workspace;

fer_status fer_workspace_new(const fer_program* program, fer_threads* threads,
                             fer_workspace** out_workspace);
void fer_workspace_free(fer_workspace* workspace);

/* Frees the plans, the arena and the scratch. */
void fer_workspace_evict(fer_workspace* workspace);

/* `wanted` has a flag for each output of the model. At first all are. */
void fer_workspace_want(fer_workspace* workspace, const bool* wanted);

/* Takes over a plan that was made with the workspace's context, and frees the least recently used
 * one if the stretch has too many. */
fer_status fer_workspace_add_plan(fer_workspace* workspace, const fer_stretch* stretch,
                                  fer_plan* plan);

/* Grows the arena and the scratch to what the plan needs, and points its operands there. */
fer_status fer_workspace_make_room(fer_workspace* workspace, fer_plan* plan);

/* Finds or makes the plan for the values now in the stretch's slots, and gives it its memory. */
fer_status fer_workspace_plan(fer_workspace* workspace, const fer_stretch* stretch,
                              fer_plan** out_plan);

#endif
