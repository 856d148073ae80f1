#include "core/runtime/workspace.h"

#include <string.h>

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

void fer_workspace_evict(fer_workspace* workspace) {
  for (size_t index = 0; index < workspace->program->routines.stretch_count; index++) {
    fer_plan_free_list(&workspace->plans[index]);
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
