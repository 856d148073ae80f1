#include "core/runtime/plan.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/runtime/planner.h"

typedef struct maker {
  fer_planner planner;
  const fer_slack* earlier; /* what to compare with, or NULL */
  fer_arena temporary;
  fer_storage_map storage;
} maker;

/* Contents that are known now get memory that lives as long as the plan. */
static fer_status learn(fer_planner* planner, int wire, const fer_fact* fact) {
  maker* self = (maker*)planner;
  fer_plan* plan = planner->plan;
  planner->facts[wire] = *fact;
  if (self->earlier != NULL) {
    fer_slack_compare(plan->slack, self->earlier, wire, fact);
  }
  if (fact->data == NULL) {
    if (planner->stretch->wires[wire].imported) {
      fer_locate_import(&self->storage, wire);
    }
    return FER_OK;
  }
  const size_t bytes = fer_fact_bytes(fact);
  const size_t room = plan->slack != NULL ? plan->slack->room[wire] : 0;
  void* copy = NULL;
  FER_TRY(fer_arena_allocate(&plan->arena, 1, room > 0 ? room : bytes, (void*)&copy));
  planner->facts[wire].data = memcpy(copy, fact->data, bytes);
  fer_locate_fixed(&self->storage, wire, copy);
  return FER_OK;
}

static void take_constants(maker* self) {
  const fer_stretch* stretch = self->planner.stretch;
  for (int index = 0; index < stretch->wire_count; index++) {
    const fer_edge* edge = stretch->wires[index].edge;
    if (edge->constant != NULL) {
      self->planner.facts[index] = edge->fact;
      fer_locate_fixed(&self->storage, index, edge->fact.data);
    }
  }
}

/* Gives the call, or NULL if it has nothing to do. */
static fer_status add_call(maker* self, int position, bool is_loose, fer_call** out_call) {
  fer_planner* planner = &self->planner;
  fer_step* step = &planner->stretch->steps[position];
  fer_plan* plan = planner->plan;
  fer_call* call = &plan->calls[plan->call_count].call;
  plan->calls[plan->call_count].step = step;
  FER_TRY(fer_planner_make_call(planner, step, &plan->arena, call));
  size_t* offers = NULL;
  FER_TRY(fer_arena_new(&planner->step_arena, call->input_count + call->output_count, &offers));
  for (int index = 0; index < call->input_count + call->output_count; index++) {
    offers[index] = FER_NO_OFFER;
  }
  FER_TRY(fer_planner_reshape(planner, step, call, offers));
  if (is_loose ? fer_locate_outputs_apart(&self->storage, position, call, plan->slack->room)
               : fer_locate_outputs(&self->storage, position, call, offers)) {
    plan->call_count++;
    plan->scratch_size = (size_t)fer_max((int64_t)plan->scratch_size, (int64_t)call->scratch_size);
    *out_call = call;
  }
  return FER_OK;
}

static fer_status plan_step(maker* self, int position) {
  const fer_step* step = &self->planner.stretch->steps[position];
  fer_plan* plan = self->planner.plan;
  fer_slack* slack = plan->slack;
  FER_TRY(fer_planner_learn_outputs(&self->planner, step));
  const bool is_loose = fer_slack_touches(slack, step);
  fer_call* call = NULL;
  if (!step->node->at_reshape && !step->shape_only) {
    FER_TRY(add_call(self, position, is_loose, &call));
  }
  if (is_loose) {
    FER_TRY(fer_arena_grow(&plan->arena, slack->step_count, sizeof *slack->steps,
                           (void*)&slack->steps));
    slack->steps[slack->step_count++] = (fer_loose_step){position, call};
  }
  return FER_OK;
}

static fer_status add_patch(fer_plan* plan, fer_patches* patches, const fer_patch* patch) {
  FER_TRY(fer_arena_grow(&plan->arena, patches->count, sizeof *patch, (void*)&patches->items));
  patches->items[patches->count++] = *patch;
  return FER_OK;
}

static fer_status locate_operand(const maker* self, const fer_planned_call* planned, int index) {
  fer_plan* plan = self->planner.plan;
  fer_operand* operand = &planned->call.inputs[index];
  const fer_location location = fer_location_of(&self->storage, planned->step->wires[index]);
  const fer_storage* storage = location.storage;
  const size_t offset =
      location.offset + (storage->home == FER_HOME_ARENA ? storage->lifetime.offset : 0);
  if (storage->home == FER_HOME_FIXED) {
    operand->data = (char*)storage->fixed + offset;
  }
  if (planned->addresses != NULL) {
    planned->addresses[index] = (fer_address){storage->home, storage->slot, offset};
    return FER_OK;
  }
  if (operand->count == 0) {
    operand->data = plan; /* never read, but not NULL */
  }
  if (operand->count == 0 || storage->home == FER_HOME_FIXED) {
    return FER_OK;
  }
  return add_patch(plan,
                   storage->home == FER_HOME_SLOT ? &plan->slot_patches : &plan->arena_patches,
                   &(fer_patch){&operand->data, storage->slot, offset});
}

static fer_status locate_operands(const maker* self) {
  for (size_t position = 0; position < self->planner.plan->call_count; position++) {
    fer_planned_call* planned = &self->planner.plan->calls[position];
    const int count = planned->call.input_count + planned->call.output_count;
    if (self->planner.stretch->site != 0) {
      FER_TRY(fer_arena_new(&self->planner.plan->arena, count, &planned->addresses));
    }
    for (int index = 0; index < count; index++) {
      if (planned->step->wires[index] >= 0) {
        FER_TRY(locate_operand(self, planned, index));
      }
    }
  }
  return FER_OK;
}

static fer_status list_crossings(const fer_planner* planner) {
  const fer_stretch* stretch = planner->stretch;
  fer_plan* plan = planner->plan;
  size_t exports = 0;
  for (int index = 0; index < stretch->crossing_count; index++) {
    exports += !stretch->crossing[index]->imported;
  }
  FER_TRY(fer_arena_new(&plan->arena, exports, &plan->exports));
  FER_TRY(fer_arena_new(&plan->arena, (size_t)stretch->crossing_count - exports, &plan->imports));
  fer_planner_list_crossings(planner);
  return FER_OK;
}

static fer_status allocate_tables(maker* self, const fer_plan_request* request) {
  const fer_stretch* stretch = request->stretch;
  fer_plan* plan = self->planner.plan;
  if (request->growth.room > 0) {
    FER_TRY(fer_slack_new(stretch, request->growth, &plan->arena, &plan->slack));
    self->planner.facts = plan->slack->facts;
    /* What a GPU has recorded cannot be changed, so there it would gain nothing. */
    self->earlier = request->earlier != NULL && stretch->site == 0 ? request->earlier->slack : NULL;
  } else {
    FER_TRY(fer_arena_new(&self->temporary, stretch->wire_count, &self->planner.facts));
  }
  FER_TRY(fer_storage_map_init(&self->storage, stretch, request->context->site.device,
                               &self->temporary));
  return fer_arena_new(&plan->arena, stretch->step_count, &plan->calls);
}

static fer_status fill_plan(maker* self, const fer_plan_request* request) {
  const fer_stretch* stretch = request->stretch;
  FER_TRY(allocate_tables(self, request));
  take_constants(self);
  FER_TRY(fer_planner_learn_imports(&self->planner, request->imports));
  for (int position = 0; position < stretch->step_count; position++) {
    if (request->needed[stretch->steps[position].index]) {
      if (request->context->control != NULL) {
        FER_TRY(fer_control_check(request->context->control));
      }
      FER_TRY(plan_step(self, position));
      fer_arena_clear(&self->planner.step_arena);
    }
  }
  FER_TRY(fer_lay_out_arena(&self->storage, &self->temporary, &self->planner.plan->layout));
  FER_TRY(locate_operands(self));
  return list_crossings(&self->planner);
}

fer_status fer_plan_new(const fer_plan_request* request, fer_plan** out_plan) {
  fer_pool* pool = request->context->pool;
  fer_arena arena = fer_arena_make(pool, FER_FOR_PLANS);
  maker self = {{.stretch = request->stretch,
                 .context = request->context,
                 .step_arena = fer_arena_make(pool, FER_FOR_SCRATCH),
                 .learn = learn},
                .temporary = arena};
  FER_TRY(fer_arena_new(&arena, 1, &self.planner.plan));
  self.planner.plan->arena = arena;
  const fer_status status = fill_plan(&self, request);
  fer_arena_clear(&self.planner.step_arena);
  fer_arena_clear(&self.temporary);
  if (status != FER_OK) {
    fer_plan_free(self.planner.plan);
    return status;
  }
  *out_plan = self.planner.plan;
  return FER_OK;
}

void fer_plan_free(fer_plan* plan) { fer_arena_clear(&plan->arena); }

void fer_plan_free_list(fer_plan** list) {
  while (*list != NULL) {
    fer_plan* plan = *list;
    *list = plan->next;
    fer_plan_free(plan);
  }
}
