#include "core/runtime/plan.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/runtime/storage.h"

typedef struct planner {
  const fer_stretch* stretch;
  fer_call_context* context;
  fer_plan* plan;
  fer_arena temporary;
  fer_arena step_arena; /* cleared after each step */
  fer_fact* facts;      /* by wire */
  fer_storage_map storage;
} planner;

static size_t fact_bytes(const fer_fact* fact) {
  return fer_dtype_bytes(fact->type.dtype, fer_shape_count(&fact->type.shape));
}

/* Gives the wire memory that lives as long as the plan. */
static fer_status fix_in_plan(planner* self, int wire, void** out_data) {
  FER_TRY(
      fer_arena_allocate(&self->plan->arena, 1, fact_bytes(&self->facts[wire]), (void*)out_data));
  self->facts[wire].data = *out_data;
  fer_locate_fixed(&self->storage, wire, *out_data);
  return FER_OK;
}

static fer_status take_import(planner* self, const fer_wire* wire, const fer_fact* import) {
  const int index = (int)(wire - self->stretch->wires);
  self->facts[index] = (fer_fact){.type = import->type};
  if (!wire->keyed || import->type.dtype == FER_NO_DTYPE) {
    fer_locate_import(&self->storage, index);
    return FER_OK;
  }
  void* copy = NULL;
  FER_TRY(fix_in_plan(self, index, &copy));
  memcpy(copy, import->data, fact_bytes(import));
  return FER_OK;
}

static fer_status take_sources(planner* self, const fer_fact* imports) {
  const fer_stretch* stretch = self->stretch;
  for (int index = 0; index < stretch->wire_count; index++) {
    const fer_edge* edge = stretch->wires[index].edge;
    if (edge->constant != NULL) {
      self->facts[index] = edge->fact;
      fer_locate_fixed(&self->storage, index, edge->fact.data);
    }
  }
  for (int index = 0; index < stretch->crossing_count; index++) {
    if (stretch->crossing[index]->imported) {
      FER_TRY(take_import(self, stretch->crossing[index], &imports[index]));
    }
  }
  return FER_OK;
}

static fer_status infer_step(planner* self, const fer_step* step) {
  const fer_node* node = step->node;
  const fer_fact** inputs = NULL;
  FER_TRY(fer_arena_new(&self->step_arena, node->input_count, &inputs));
  for (int index = 0; index < node->input_count; index++) {
    inputs[index] = step->wires[index] >= 0 ? &self->facts[step->wires[index]] : NULL;
  }
  fer_type* types = NULL;
  FER_TRY(fer_infer_concretely(node, inputs, &self->step_arena, &types));
  for (int index = 0; index < node->output_count; index++) {
    const int wire = step->wires[node->input_count + index];
    if (wire >= 0 && !fer_shape_is_known(&types[index].shape)) {
      return fer_node_fail(node, FER_INVALID_INPUT,
                           "these inputs give output %d no definite shape within the limits: %s",
                           index, fer_shape_text(&types[index].shape).chars);
    }
    if (wire >= 0) {
      self->facts[wire] = (fer_fact){.type = types[index]};
    }
  }
  return FER_OK;
}

static fer_status make_call(const planner* self, const fer_step* step, fer_arena* arena,
                            fer_call* call) {
  FER_TRY(fer_call_init(call, step, self->context, arena));
  for (int index = 0; index < call->input_count + call->output_count; index++) {
    const int wire = step->wires[index];
    if (wire >= 0) {
      const fer_fact* fact = &self->facts[wire];
      const fer_dtype dtype = self->stretch->wires[wire].halved ? FER_FLOAT16 : fact->type.dtype;
      call->inputs[index] = fer_operand_make(dtype, &fact->type.shape, fact->data);
      call->inputs[index].constant = self->stretch->wires[wire].edge->constant != NULL;
    }
  }
  return FER_OK;
}

static fer_status compute_now(planner* self, const fer_step* step) {
  const fer_node* node = step->node;
  for (int index = 0; index < node->output_count; index++) {
    void* data = NULL;
    if (node->outputs[index] != NULL) {
      FER_TRY(fix_in_plan(self, step->wires[node->input_count + index], &data));
    }
  }
  /* It needs real packed weights, if any, even while memory is only being estimated. */
  fer_call_context context = *self->context;
  fer_call call;
  FER_TRY(fer_shared_cache_new(&self->step_arena, 1, false, &context.cache));
  FER_TRY(make_call(self, step, &self->step_arena, &call));
  call.context = &context;
  return fer_call_has_work(&call, step->kernel) ? fer_call_run_directly(&call, step->kernel)
                                                : FER_OK;
}

static fer_status reshape_call(planner* self, fer_step* step, fer_call* call, size_t** out_offers) {
  const int count = call->input_count + call->output_count;
  FER_TRY(fer_arena_new(&self->step_arena, count, out_offers));
  for (int index = 0; index < count; index++) {
    (*out_offers)[index] = FER_NO_OFFER;
  }
  if (step->kernel->reshape == NULL || !fer_call_has_work(call, step->kernel)) {
    return FER_OK;
  }
  self->context->offers = *out_offers;
  const fer_status status = step->kernel->reshape(call);
  self->context->offers = NULL;
  if (call->label != NULL) {
    atomic_store_explicit(&step->label, call->label, memory_order_relaxed);
  }
  return status;
}

static fer_status plan_step(planner* self, int position) {
  fer_step* step = &self->stretch->steps[position];
  fer_plan* plan = self->plan;
  FER_TRY(infer_step(self, step));
  if (step->node->at_reshape) {
    return compute_now(self, step);
  }
  fer_planned_call* planned = &plan->calls[plan->call_count];
  size_t* offers = NULL;
  planned->step = step;
  FER_TRY(make_call(self, step, &plan->arena, &planned->call));
  FER_TRY(reshape_call(self, step, &planned->call, &offers));
  if (fer_locate_outputs(&self->storage, position, &planned->call, offers)) {
    plan->call_count++;
    plan->scratch_size =
        (size_t)fer_max((int64_t)plan->scratch_size, (int64_t)planned->call.scratch_size);
  }
  return FER_OK;
}

static fer_status add_patch(fer_plan* plan, fer_patches* patches, const fer_patch* patch) {
  FER_TRY(fer_arena_grow(&plan->arena, patches->count, sizeof *patch, (void*)&patches->items));
  patches->items[patches->count++] = *patch;
  return FER_OK;
}

static fer_status locate_operand(const planner* self, const fer_planned_call* planned, int index) {
  fer_plan* plan = self->plan;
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

static fer_status locate_operands(const planner* self) {
  for (size_t position = 0; position < self->plan->call_count; position++) {
    fer_planned_call* planned = &self->plan->calls[position];
    const int count = planned->call.input_count + planned->call.output_count;
    if (self->stretch->site != 0) {
      FER_TRY(fer_arena_new(&self->plan->arena, count, &planned->addresses));
    }
    for (int index = 0; index < count; index++) {
      if (planned->step->wires[index] >= 0) {
        FER_TRY(locate_operand(self, planned, index));
      }
    }
  }
  return FER_OK;
}

static fer_status list_crossings(const planner* self) {
  const fer_stretch* stretch = self->stretch;
  fer_plan* plan = self->plan;
  size_t capacity = 0;
  for (int index = 0; index < stretch->crossing_count; index++) {
    capacity += !stretch->crossing[index]->imported;
  }
  FER_TRY(fer_arena_new(&plan->arena, capacity, &plan->exports));
  FER_TRY(fer_arena_new(&plan->arena, (size_t)stretch->crossing_count - capacity, &plan->imports));
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    const fer_fact* fact = &self->facts[wire - stretch->wires];
    const bool present = fact->type.dtype != FER_NO_DTYPE;
    if (wire->imported) {
      plan->imports[plan->import_count++] = (fer_import){
          wire->slot, present ? fact->type.shape : fer_shape_of_rank(FER_RANK_UNKNOWN), fact->data};
    } else if (present) {
      plan->exports[plan->export_count++] = (fer_export){wire, *fact};
    }
  }
  return FER_OK;
}

static fer_status fill_plan(planner* self, const fer_fact* imports, const bool* needed) {
  const fer_stretch* stretch = self->stretch;
  FER_TRY(fer_arena_new(&self->temporary, stretch->wire_count, &self->facts));
  FER_TRY(
      fer_storage_map_init(&self->storage, stretch, self->context->site.device, &self->temporary));
  FER_TRY(fer_arena_new(&self->plan->arena, stretch->step_count, &self->plan->calls));
  FER_TRY(take_sources(self, imports));
  for (int position = 0; position < stretch->step_count; position++) {
    if (needed == NULL || needed[stretch->steps[position].index]) {
      if (self->context->control != NULL) {
        FER_TRY(fer_control_check(self->context->control));
      }
      FER_TRY(plan_step(self, position));
      fer_arena_clear(&self->step_arena);
    }
  }
  FER_TRY(fer_lay_out_arena(&self->storage, &self->temporary, &self->plan->layout));
  FER_TRY(locate_operands(self));
  return list_crossings(self);
}

fer_status fer_plan_new(const fer_stretch* stretch, const fer_fact* imports, const bool* needed,
                        fer_call_context* context, fer_plan** out_plan) {
  fer_arena arena = fer_arena_make(context->pool, FER_FOR_PLANS);
  planner self = {.stretch = stretch,
                  .context = context,
                  .temporary = arena,
                  .step_arena = fer_arena_make(context->pool, FER_FOR_SCRATCH)};
  FER_TRY(fer_arena_new(&arena, 1, &self.plan));
  self.plan->arena = arena;
  const fer_status status = fill_plan(&self, imports, needed);
  fer_arena_clear(&self.step_arena);
  fer_arena_clear(&self.temporary);
  if (status != FER_OK) {
    fer_plan_free(self.plan);
    return status;
  }
  *out_plan = self.plan;
  return FER_OK;
}

void fer_plan_free(fer_plan* plan) { fer_arena_clear(&plan->arena); }
