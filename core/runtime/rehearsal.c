#include "core/runtime/rehearsal.h"

#include "core/base/checked.h"
#include "core/graph/convert.h"

/* Each If whose condition is unknown doubles the work, so only this many may nest. */
enum { MOST_NESTED_GUESSES = 3 };

/* What a slot would hold. */
typedef struct pretence {
  fer_fact fact;
  int64_t bytes;
} pretence;

typedef struct actor {
  const fer_session* session;
  fer_scenario scenario;
  fer_workspace* workspace;
  bool real; /* whether the workspace's memory is really allocated */
  pretence* slots;
  size_t workspace_size;
  size_t arena_size; /* this and the next: the largest on any device */
  size_t staging_size;
  int64_t tensor_bytes;
  int guesses;
  fer_rehearsal* result;
} actor;

static fer_status rehearse_routine(actor* self, const fer_routine* routine);

static size_t tensor_size(const fer_fact* fact) {
  int64_t count = 0;
  return fer_shape_checked_count(&fact->type.shape, &count)
             ? fer_tensor_allocation_size(fer_dtype_bytes(fact->type.dtype, count))
             : 0;
}

static int64_t count_tensor(actor* self, const fer_fact* fact) {
  const int64_t bytes = (int64_t)tensor_size(fact);
  self->tensor_bytes += bytes;
  self->result->tensor_peak = fer_max(self->result->tensor_peak, self->tensor_bytes);
  fer_meter_count(FER_FOR_TENSORS, bytes);
  return bytes;
}

static void fill_slot(actor* self, int slot, const fer_fact* fact) {
  self->slots[slot] = (pretence){*fact, count_tensor(self, fact)};
}

static void empty_slot(actor* self, int slot) {
  self->tensor_bytes -= self->slots[slot].bytes;
  fer_meter_count(FER_FOR_TENSORS, -self->slots[slot].bytes);
  self->slots[slot] = (pretence){0};
}

static bool is_bound(const actor* self, int output) {
  const fer_output_request* requests = self->scenario.requests;
  return requests != NULL && output >= 0 && requests[output].bound != NULL &&
         fer_tensor_is_plain(requests[output].bound);
}

static void grow(const actor* self, size_t* size, size_t wanted, fer_purpose purpose) {
  wanted = fer_round_up(wanted, FER_ALIGNMENT);
  if (wanted > *size && !self->real) {
    fer_meter_count(purpose, (int64_t)(wanted - *size));
  }
  *size = wanted > *size ? wanted : *size;
}

/* Once the plan's exports are in their slots. */
static fer_status count_on_accelerator(actor* self, const fer_stretch* stretch, fer_plan* plan) {
  const fer_device* device = self->workspace->rooms[stretch->site].context.site.device;
  size_t crossing_size = 0;
  size_t staging_size = 0;
  for (int index = 0; index < stretch->crossing_count; index++) {
    crossing_size += tensor_size(&self->slots[stretch->crossing[index]->slot].fact);
  }
  FER_TRY(device->backend->accelerator->count_plan(plan, device, crossing_size, &staging_size));
  grow(self, &self->staging_size, staging_size, FER_FOR_ACTIVATIONS);
  return FER_OK;
}

static fer_status rehearse_static(actor* self, const fer_stretch* stretch, fer_arena* temporary) {
  fer_fact* imports = NULL;
  FER_TRY(fer_arena_new(temporary, stretch->crossing_count, &imports));
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    imports[index] = self->slots[wire->slot].fact;
    const bool is_needed = stretch->steps->node->graph != self->workspace->program->module->main ||
                           self->workspace->needed_slots[wire->slot];
    if (wire->imported && is_needed &&
        (!fer_shape_is_known(&imports[index].type.shape) ||
         (wire->keyed && imports[index].data == NULL))) {
      self->result->complete = false;
      return FER_OK;
    }
  }
  fer_plan* plan = NULL;
  const fer_plan_request request = {.stretch = stretch,
                                    .imports = imports,
                                    .needed = self->workspace->needed_steps,
                                    .context = &self->workspace->rooms[stretch->site].context};
  FER_TRY(fer_plan_new(&request, &plan));
  FER_TRY(fer_workspace_add_plan(self->workspace, stretch, plan));
  if (self->real) {
    FER_TRY(fer_room_fit(self->workspace->rooms, plan));
  }
  grow(self, &self->arena_size, plan->layout.size, FER_FOR_ACTIVATIONS);
  grow(self, &self->result->scratch_size, plan->scratch_size, FER_FOR_SCRATCH);
  self->result->largest_live_set = (size_t)fer_max((int64_t)self->result->largest_live_set,
                                                   (int64_t)plan->layout.largest_live_set);
  for (size_t index = 0; index < plan->export_count; index++) {
    const fer_export* export = &plan->exports[index];
    if (is_bound(self, export->wire->model_output)) {
      self->slots[export->wire->slot].fact = export->fact;
    } else {
      fill_slot(self, export->wire->slot, &export->fact);
    }
  }
  return stretch->site != 0 ? count_on_accelerator(self, stretch, plan) : FER_OK;
}

static const fer_fact* input_fact(const actor* self, const fer_stretch* stretch, int index) {
  const int wire = stretch->steps->wires[index];
  if (wire < 0) {
    return NULL;
  }
  const int slot = stretch->wires[wire].slot;
  return slot != FER_NO_SLOT ? &self->slots[slot].fact : &stretch->wires[wire].edge->fact;
}

static void fill_output(actor* self, const fer_stretch* stretch, int index, const fer_fact* fact) {
  const int wire = stretch->steps->wires[stretch->steps->node->input_count + index];
  if (wire >= 0) {
    fill_slot(self, stretch->wires[wire].slot, fact);
  }
}

static fer_status rehearse_branch(actor* self, const fer_stretch* stretch,
                                  const fer_graph* branch) {
  const fer_node* node = stretch->steps->node;
  const fer_routine* routine = fer_routine_of(&self->workspace->program->routines, branch);
  for (int back = 1; back <= node->capture_count; back++) {
    const fer_fact* fact = input_fact(self, stretch, node->input_count - back);
    if (fact != NULL) {
      self->slots[routine->first_slot + branch->input_count - back] = (pretence){*fact, 0};
    }
  }
  const fer_status status = rehearse_routine(self, routine);
  for (int index = 0; status == FER_OK && self->result->complete && index < node->output_count;
       index++) {
    const int slot = routine->output_slots[index];
    fill_output(self, stretch, index,
                slot != FER_NO_SLOT ? &self->slots[slot].fact : &branch->outputs[index].edge->fact);
  }
  for (int index = 0; index < routine->slot_count; index++) {
    empty_slot(self, routine->first_slot + index);
  }
  return status;
}

static fer_status make_counting_workspace(actor* self) {
  const fer_program* program = self->scenario.program;
  FER_TRY(fer_workspace_new(program, self->session->threads, &self->workspace));
  fer_workspace* workspace = self->workspace;
  self->workspace_size = workspace->arena.total;
  fer_workspace_assign(workspace, NULL, self->scenario.requests);
  fer_shared_cache* cache = NULL;
  const fer_status status =
      fer_shared_cache_new(&workspace->arena, program->routines.step_count, true, &cache);
  for (size_t site = 0; site < program->sites.count; site++) {
    workspace->rooms[site].context.cache = cache;
  }
  if (status != FER_OK) {
    fer_workspace_free(workspace);
  }
  return status;
}

/* Gives what a branch would need on its own: -1 if it rejects these shapes. */
static fer_status weigh_branch(const actor* self, const fer_stretch* stretch,
                               const fer_graph* branch, int64_t* out_need) {
  fer_rehearsal result = {.complete = true};
  actor trial = {self->session, self->scenario, .slots = self->slots, .guesses = self->guesses + 1,
                 &result};
  FER_TRY(make_counting_workspace(&trial));
  fer_meter_start(&result.meter);
  const fer_status status = rehearse_branch(&trial, stretch, branch);
  fer_meter_stop(&result.meter);
  fer_meter discarded;
  fer_meter_start(&discarded);
  fer_workspace_evict(trial.workspace);
  fer_meter_stop(&discarded);
  fer_workspace_free(trial.workspace);
  for (int index = 0; index < stretch->crossing_count; index++) {
    if (!stretch->crossing[index]->imported) {
      self->slots[stretch->crossing[index]->slot] = (pretence){0};
    }
  }
  self->result->complete = self->result->complete && result.complete;
  *out_need = status == FER_OK ? result.meter.peak : -1;
  return status == FER_INVALID_INPUT ? FER_OK : status;
}

/* Follows the condition if it is known, and otherwise the branch that needs more. */
static fer_status rehearse_if(actor* self, const fer_stretch* stretch) {
  const fer_graph* then_branch = fer_node_subgraph(stretch->steps->node, "then_branch");
  const fer_graph* else_branch = fer_node_subgraph(stretch->steps->node, "else_branch");
  const fer_fact* condition = input_fact(self, stretch, 0);
  if (condition->data != NULL && fer_shape_count(&condition->type.shape) == 1) {
    const bool holds = fer_load_integer(condition->type.dtype, condition->data, 0) != 0;
    return rehearse_branch(self, stretch, holds ? then_branch : else_branch);
  }
  if (self->guesses >= MOST_NESTED_GUESSES) {
    self->result->complete = false;
    return FER_OK;
  }
  int64_t then_need = 0;
  int64_t else_need = 0;
  FER_TRY(weigh_branch(self, stretch, then_branch, &then_need));
  FER_TRY(weigh_branch(self, stretch, else_branch, &else_need));
  return rehearse_branch(self, stretch, then_need >= else_need ? then_branch : else_branch);
}

static fer_status rehearse_dynamic(actor* self, const fer_stretch* stretch) {
  if (fer_node_is(stretch->steps->node, "If")) {
    return rehearse_if(self, stretch);
  }
  self->result->complete = false;
  return FER_OK;
}

static fer_status rehearse_routine(actor* self, const fer_routine* routine) {
  for (int index = 0; index < routine->stretch_count && self->result->complete; index++) {
    const fer_stretch* stretch = &routine->stretches[index];
    if (!stretch->dynamic) {
      fer_arena temporary = fer_arena_make(self->session->pool, FER_FOR_SCRATCH);
      const fer_status status = rehearse_static(self, stretch, &temporary);
      fer_arena_clear(&temporary);
      FER_TRY(status);
    } else if (self->workspace->needed_steps[stretch->steps->index]) {
      FER_TRY(rehearse_dynamic(self, stretch));
    }
    for (int crossing = 0; crossing < stretch->crossing_count; crossing++) {
      if (stretch->crossing[crossing]->expires) {
        empty_slot(self, stretch->crossing[crossing]->slot);
      }
    }
  }
  return FER_OK;
}

static fer_status take_shapes(const actor* self, const fer_input_shape_entry* shapes,
                              size_t shape_count) {
  const fer_model* model = fer_session_model(self->session);
  const fer_port* ports = model->document.inputs;
  for (int index = 0; index < model->document.required_input_count; index++) {
    self->slots[index].fact.type = ports[index].type;
  }
  for (size_t entry = 0; entry < shape_count; entry++) {
    int index = 0;
    int64_t count = 0;
    FER_TRY(fer_model_input_index(model, shapes[entry].input, &index));
    fer_type* type = &self->slots[index].fact.type;
    *type = ports[index].type;
    type->shape = shapes[entry].shape;
    if (!fer_shape_checked_count(&type->shape, &count)) {
      return fer_fail(FER_INVALID_INPUT, "input \"%.200s\": no tensor can have the shape %s",
                      ports[index].name, fer_shape_text(&type->shape).chars);
    }
    FER_TRY(fer_port_check(&ports[index], "input", type));
    const fer_shape usual =
        fer_input_form_shape(&model->document, self->session->usual.program->form, index);
    if (fer_shapes_conflict(&type->shape, &usual)) {
      return fer_fail(FER_INVALID_INPUT,
                      "input \"%.200s\": estimates and bounds are for the shape %s; to have them "
                      "for %s, declare that in its Input line",
                      ports[index].name, fer_shape_text(&usual).chars,
                      fer_shape_text(&type->shape).chars);
    }
  }
  for (int index = 0; index < model->document.required_input_count; index++) {
    const fer_type* type = &self->slots[index].fact.type;
    if (type->kind == FER_KIND_TENSOR && !fer_shape_is_known(&type->shape)) {
      return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" is %s, so its shape must be given",
                      ports[index].name, fer_type_text(type).chars);
    }
  }
  const fer_carries* carries = fer_session_carries(self->session);
  for (int index = 0; index < carries->count; index++) {
    fer_shape* shape = &self->slots[carries->items[index].input].fact.type.shape;
    *shape = fer_carry_inner_shape(&carries->items[index], shape);
  }
  return FER_OK;
}

/* A run copies an input that is not plain. */
static void take_inputs(actor* self) {
  const fer_document* document = &fer_session_model(self->session)->document;
  for (int index = 0; index < document->input_count; index++) {
    const fer_value* given = self->scenario.inputs[index];
    const fer_tensor* tensor =
        given != NULL ? fer_as_tensor(given) : document->inputs[index].initializer;
    self->slots[index].fact.type.shape.rank = FER_RANK_UNKNOWN;
    if (tensor == NULL || !self->workspace->needed_slots[index]) {
      continue;
    }
    const fer_fact fact = {.type = fer_value_type(&tensor->value)};
    if (fer_tensor_is_plain(tensor)) {
      self->slots[index].fact = fact;
      self->slots[index].fact.data = tensor->data;
    } else {
      fill_slot(self, index, &fact);
    }
  }
}

/* An output that is a constant, an input or another output gets memory of its own at the end. */
static void count_output_copies(actor* self) {
  const fer_routine* main = self->workspace->program->routines.main;
  for (int index = 0; index < main->graph->output_count; index++) {
    const int slot = main->output_slots[index];
    if (!self->workspace->wanted[index] || is_bound(self, index)) {
      continue;
    }
    if (slot == FER_NO_SLOT) {
      count_tensor(self, &main->graph->outputs[index].edge->fact);
    } else if (self->slots[slot].bytes == 0) {
      count_tensor(self, &self->slots[slot].fact);
    } else {
      self->slots[slot].bytes = 0;
    }
  }
}

static fer_status rehearse_main(actor* self) {
  if (self->scenario.inputs == NULL) {
    FER_TRY(take_shapes(self, self->scenario.shapes, self->scenario.shape_count));
  }
  if (!self->real) {
    FER_TRY(make_counting_workspace(self));
  }
  fer_meter* meter = &self->result->meter;
  fer_meter_start(meter);
  fer_meter_count(FER_FOR_PLANS, (int64_t)self->workspace_size);
  if (self->scenario.inputs != NULL) {
    take_inputs(self);
  }
  const fer_status status = rehearse_routine(self, self->workspace->program->routines.main);
  if (status == FER_OK && self->result->complete) {
    count_output_copies(self);
  }
  fer_meter_stop(meter);
  if (!self->real) {
    fer_meter discarded;
    fer_meter_start(&discarded);
    fer_workspace_free(self->workspace);
    fer_meter_stop(&discarded);
  }
  return status;
}

fer_status fer_rehearse(const fer_session* session, const fer_scenario* scenario,
                        fer_workspace* workspace, fer_rehearsal* out_rehearsal) {
  *out_rehearsal = (fer_rehearsal){.complete = true};
  actor self = {session, *scenario, workspace, .real = workspace != NULL, .result = out_rehearsal};
  if (scenario->program == NULL) {
    self.scenario.program = session->usual.program;
  }
  const size_t slot_count = (size_t)self.scenario.program->routines.slot_count;
  FER_TRY(fer_allocate(session->pool, slot_count * sizeof(pretence), FER_FOR_PLANS,
                       (void*)&self.slots));
  const fer_status status = rehearse_main(&self);
  fer_free(self.slots);
  return status;
}
