#include "core/runtime/workspace.h"

#include <string.h>

enum { PLANS_PER_STRETCH = 32 };

/* ---- What the wanted outputs need ---- */

static size_t output_count(const fer_workspace* workspace) {
  return (size_t)workspace->program->module->main->output_count;
}

/* A step is needed if a needed step reads one of its outputs, or a needed slot holds one. */
static bool is_step_needed(const fer_workspace* workspace, const fer_stretch* stretch,
                           const fer_step* step) {
  const fer_node* node = step->node;
  for (int index = 0; index < node->output_count; index++) {
    const int wire = step->wires[node->input_count + index];
    if (wire < 0) {
      continue;
    }
    const int slot = stretch->wires[wire].slot;
    if (slot != FER_NO_SLOT && workspace->needed_slots[slot]) {
      return true;
    }
    for (const fer_use* use = node->outputs[index]->uses; use != NULL; use = use->next) {
      if (use->node != NULL && workspace->needed_steps[use->node->step_index]) {
        return true;
      }
    }
  }
  return false;
}

static void find_needs(fer_workspace* workspace) {
  const fer_routine* main = workspace->program->routines.main;
  memset(workspace->needed_slots, 0, (size_t)main->slot_count * sizeof(bool));
  for (int output = 0; output < main->graph->output_count; output++) {
    if (workspace->wanted[output] && main->output_slots[output] != FER_NO_SLOT) {
      workspace->needed_slots[main->output_slots[output]] = true;
    }
  }
  for (int index = main->stretch_count - 1; index >= 0; index--) {
    const fer_stretch* stretch = &main->stretches[index];
    for (int position = stretch->step_count - 1; position >= 0; position--) {
      const fer_step* step = &stretch->steps[position];
      const bool needed = is_step_needed(workspace, stretch, step);
      workspace->needed_steps[step->index] = needed;
      for (int input = 0; needed && input < step->node->input_count; input++) {
        if (step->wires[input] >= 0 && stretch->wires[step->wires[input]].imported) {
          workspace->needed_slots[stretch->wires[step->wires[input]].slot] = true;
        }
      }
    }
  }
}

void fer_workspace_assign(fer_workspace* workspace, fer_control* control,
                          const fer_output_request* requests) {
  for (size_t site = 0; site < workspace->program->sites.count; site++) {
    workspace->rooms[site].context.control = control;
  }
  workspace->requests = requests;
  bool changed = false;
  for (size_t output = 0; requests != NULL && output < output_count(workspace); output++) {
    changed = changed || workspace->wanted[output] != requests[output].wanted;
    workspace->wanted[output] = requests[output].wanted;
  }
  if (changed) {
    find_needs(workspace);
  }
}

/* ---- Lifetime ---- */

static fer_status allocate_tables(fer_workspace* workspace) {
  const fer_routines* routines = &workspace->program->routines;
  fer_arena* arena = &workspace->arena;
  FER_TRY(fer_arena_new(arena, workspace->program->sites.count, &workspace->rooms));
  FER_TRY(fer_arena_new(arena, routines->stretch_count, &workspace->plans));
  FER_TRY(fer_arena_new(arena, routines->slot_count, &workspace->slots));
  FER_TRY(fer_arena_new(arena, output_count(workspace), &workspace->wanted));
  FER_TRY(fer_arena_new(arena, routines->main->slot_count, &workspace->needed_slots));
  FER_TRY(fer_arena_new(arena, routines->step_count, &workspace->needed_steps));
  for (size_t index = (size_t)routines->main->step_count; index < routines->step_count; index++) {
    workspace->needed_steps[index] = true;
  }
  for (size_t output = 0; output < output_count(workspace); output++) {
    workspace->wanted[output] = true;
  }
  find_needs(workspace);
  return FER_OK;
}

fer_status fer_workspace_new(const fer_program* program, fer_threads* threads,
                             fer_workspace** out_workspace) {
  fer_pool* pool = program->config.pool;
  fer_arena arena = fer_arena_make(pool, FER_FOR_PLANS);
  fer_workspace* workspace = NULL;
  FER_TRY(fer_arena_new(&arena, 1, &workspace));
  workspace->program = program;
  workspace->arena = arena;
  workspace->text = fer_arena_make(pool, FER_FOR_ACTIVATIONS);
  workspace->pool = pool;
  const fer_status status = allocate_tables(workspace);
  if (status != FER_OK) {
    fer_arena_clear(&workspace->arena);
    return status;
  }
  for (size_t site = 0; site < program->sites.count; site++) {
    workspace->rooms[site].context =
        (fer_call_context){.pool = pool,
                           .site = program->sites.items[site],
                           .cache_folder = program->config.cache_folder,
                           .tunes = program->config.tunes,
                           .threads = threads,
                           .cache = program->cache,
                           .text = &workspace->text,
                           .workspace = workspace};
  }
  *out_workspace = workspace;
  return FER_OK;
}

static void free_plans(fer_plan** list) {
  while (*list != NULL) {
    fer_plan* plan = *list;
    *list = plan->next;
    fer_plan_free(plan);
  }
}

void fer_workspace_evict(fer_workspace* workspace) {
  for (size_t index = 0; index < workspace->program->routines.stretch_count; index++) {
    free_plans(&workspace->plans[index]);
  }
  for (size_t site = 0; site < workspace->program->sites.count; site++) {
    fer_room_empty(&workspace->rooms[site]);
  }
  workspace->has_run = false;
}

void fer_workspace_free(fer_workspace* workspace) {
  fer_workspace_evict(workspace);
  fer_arena_clear(&workspace->arena);
}

/* ---- The plan cache ---- */

static fer_status copy_import(const fer_workspace* workspace, const fer_wire* wire,
                              fer_fact* out_fact) {
  const fer_value* value = workspace->slots[wire->slot];
  const fer_tensor* tensor = fer_as_tensor(value);
  if (value != NULL && tensor == NULL) {
    return fer_fail(FER_INVALID_INPUT, "\"%.200s\" should be a tensor", wire->edge->name);
  }
  if (tensor != NULL) {
    *out_fact = (fer_fact){.type = fer_value_type(value), .data = tensor->data};
  }
  return FER_OK;
}

static fer_status make_plan(fer_workspace* workspace, const fer_stretch* stretch,
                            fer_arena* temporary, fer_plan** out_plan) {
  fer_fact* imports = NULL;
  FER_TRY(fer_arena_new(temporary, stretch->crossing_count, &imports));
  for (int index = 0; index < stretch->crossing_count; index++) {
    if (stretch->crossing[index]->imported) {
      FER_TRY(copy_import(workspace, stretch->crossing[index], &imports[index]));
    }
  }
  return fer_plan_new(stretch, imports, workspace->needed_steps,
                      &workspace->rooms[stretch->site].context, out_plan);
}

static bool import_matches(const fer_import* import, const fer_value* value) {
  const fer_tensor* tensor = fer_as_tensor(value);
  if (tensor == NULL || import->shape.rank == FER_RANK_UNKNOWN) {
    return value == NULL && import->shape.rank == FER_RANK_UNKNOWN;
  }
  return fer_shapes_equal(&import->shape, &tensor->shape) &&
         (import->contents == NULL ||
          memcmp(import->contents, tensor->data, fer_tensor_bytes(tensor)) == 0);
}

static bool plan_matches(const fer_workspace* workspace, const fer_plan* plan) {
  for (size_t index = 0; index < plan->import_count; index++) {
    if (!import_matches(&plan->imports[index], workspace->slots[plan->imports[index].slot])) {
      return false;
    }
  }
  return memcmp(plan->wanted, workspace->wanted, output_count(workspace) * sizeof(bool)) == 0;
}

/* Takes the plan that matches out of the list, if there is one. */
static fer_plan* take_cached(const fer_workspace* workspace, fer_plan** list) {
  for (fer_plan** link = list; *link != NULL; link = &(*link)->next) {
    fer_plan* plan = *link;
    if (plan_matches(workspace, plan)) {
      *link = plan->next;
      return plan;
    }
  }
  return NULL;
}

fer_status fer_workspace_add_plan(fer_workspace* workspace, const fer_stretch* stretch,
                                  fer_plan* plan) {
  const fer_status status = fer_arena_new(&plan->arena, output_count(workspace), &plan->wanted);
  if (status != FER_OK) {
    fer_plan_free(plan);
    return status;
  }
  memcpy(plan->wanted, workspace->wanted, output_count(workspace) * sizeof(bool));
  plan->next = workspace->plans[stretch->index];
  workspace->plans[stretch->index] = plan;
  for (int kept = 1; kept < PLANS_PER_STRETCH && plan->next != NULL; kept++) {
    plan = plan->next;
  }
  free_plans(&plan->next);
  return FER_OK;
}

fer_status fer_workspace_plan(fer_workspace* workspace, const fer_stretch* stretch,
                              fer_plan** out_plan) {
  fer_plan** list = &workspace->plans[stretch->index];
  fer_plan* plan = take_cached(workspace, list);
  if (plan != NULL) {
    plan->next = *list;
    *list = plan;
  } else {
    fer_arena temporary = fer_arena_make(workspace->pool, FER_FOR_SCRATCH);
    const fer_status status = make_plan(workspace, stretch, &temporary, &plan);
    fer_arena_clear(&temporary);
    FER_TRY(status);
    FER_TRY(fer_workspace_add_plan(workspace, stretch, plan));
  }
  *out_plan = plan;
  return fer_room_fit(&workspace->rooms[stretch->site], plan);
}
