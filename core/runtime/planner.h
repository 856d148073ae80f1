/* The steps that making a plan and refitting one share. */
#ifndef FERRULE_CORE_RUNTIME_PLANNER_H_
#define FERRULE_CORE_RUNTIME_PLANNER_H_
#include "core/runtime/storage.h"

typedef struct fer_planner {
  const fer_stretch* stretch;
  fer_call_context* context;
  fer_plan* plan;
  fer_arena step_arena; /* cleared after each step */
  fer_fact* facts;      /* by wire */

  /* Records what a wire turns out to be. The fact's `data` lasts only as long as the step. */
  fer_status (*learn)(struct fer_planner* planner, int wire, const fer_fact* fact);
} fer_planner;

/* `imports` is as for fer_plan_new(). */
fer_status fer_planner_learn_imports(fer_planner* planner, const fer_fact* imports);

/* Applies the step's shape rule, and computes the step if it is shape arithmetic. */
fer_status fer_planner_learn_outputs(fer_planner* planner, const fer_step* step);

/* What a kernel's reshape sees of a wire. */
fer_operand fer_planner_operand(const fer_planner* planner, int wire);

/* Makes a call of the step, with such operands. */
fer_status fer_planner_make_call(const fer_planner* planner, const fer_step* step, fer_arena* arena,
                                 fer_call* out_call);

/* Calls the kernel's reshape. `offers` is as in fer_call_context, or NULL. */
fer_status fer_planner_reshape(const fer_planner* planner, fer_step* step, fer_call* call,
                               size_t* offers);

/* Fills the plan's lists of imports and exports, which have room for them. */
void fer_planner_list_crossings(const fer_planner* planner);

#endif
