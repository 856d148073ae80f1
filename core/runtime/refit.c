/* Shapes the loose steps of a plan again, for another length of the caches. */
#include <string.h>

#include "core/runtime/planner.h"

typedef struct refitter {
  fer_planner planner;
  bool fits;
} refitter;

static fer_status learn(fer_planner* planner, int wire, const fer_fact* fact) {
  refitter* self = (refitter*)planner;
  fer_fact* kept = &planner->facts[wire];
  self->fits = self->fits && fer_slack_allows(planner->plan->slack, wire, fact);
  if (!self->fits) {
    return FER_OK;
  }
  kept->type = fact->type;
  if (fact->data != NULL) {
    memcpy((void*)kept->data, fact->data, fer_fact_bytes(fact));
  }
  return FER_OK;
}

/* The operands keep their addresses, which a reshape must not see. */
static fer_status reshape_again(fer_planner* planner, fer_step* step, fer_call* call) {
  const int count = call->input_count + call->output_count;
  void** addresses = NULL;
  FER_TRY(fer_arena_new(&planner->step_arena, count, &addresses));
  for (int index = 0; index < count; index++) {
    addresses[index] = call->inputs[index].data;
    if (step->wires[index] >= 0) {
      call->inputs[index] = fer_planner_operand(planner, step->wires[index]);
    }
  }
  if (call->prepared != NULL) {
    memset(call->prepared, 0, step->kernel->prepared_size);
  }
  call->scratch_size = 0;
  call->arena = &planner->plan->slack->call_arena;
  FER_TRY(fer_planner_reshape(planner, step, call, NULL));
  for (int index = 0; index < count; index++) {
    call->inputs[index].data = addresses[index];
  }
  if (call->scratch_size > planner->plan->scratch_size) {
    planner->plan->scratch_size = 2 * call->scratch_size;
  }
  return FER_OK;
}

static fer_status refit(refitter* self, const fer_fact* imports) {
  fer_planner* planner = &self->planner;
  fer_slack* slack = planner->plan->slack;
  fer_arena_clear(&slack->call_arena);
  FER_TRY(fer_planner_learn_imports(planner, imports));
  for (size_t index = 0; self->fits && index < slack->step_count; index++) {
    fer_step* step = &planner->stretch->steps[slack->steps[index].position];
    FER_TRY(fer_planner_learn_outputs(planner, step));
    if (self->fits && slack->steps[index].call != NULL) {
      FER_TRY(reshape_again(planner, step, slack->steps[index].call));
    }
    fer_arena_clear(&planner->step_arena);
  }
  fer_planner_list_crossings(planner);
  return FER_OK;
}

fer_status fer_plan_refit(fer_plan* plan, const fer_plan_request* request, bool* out_fits) {
  refitter self = {{.stretch = request->stretch,
                    .context = request->context,
                    .plan = plan,
                    .step_arena = fer_arena_make(request->context->pool, FER_FOR_SCRATCH),
                    .facts = plan->slack->facts,
                    .learn = learn},
                   .fits = true};
  const fer_status status = refit(&self, request->imports);
  fer_arena_clear(&self.planner.step_arena);
  plan->slack->growth = request->growth;
  *out_fits = self.fits;
  return status;
}
