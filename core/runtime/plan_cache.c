/* A workspace's plans: finding one for the shapes at hand, or else making one. */
#include <string.h>

#include "core/runtime/workspace.h"

enum { PLANS_PER_STRETCH = 32 };

static size_t wanted_bytes(const fer_workspace* workspace) {
  return (size_t)workspace->program->module->main->output_count * sizeof(bool);
}

static bool is_as_imported(const fer_import* import, const fer_tensor* tensor) {
  return fer_shapes_equal(&import->shape, &tensor->shape) &&
         (import->contents == NULL ||
          memcmp(import->contents, tensor->data, fer_tensor_bytes(tensor)) == 0);
}

static bool is_grown_by(const fer_import* import, const fer_tensor* tensor, int64_t growth) {
  bool is_grown = import->shape.rank == tensor->shape.rank;
  for (int axis = 0; is_grown && axis < import->shape.rank; axis++) {
    const int64_t change = tensor->shape.dims[axis] - import->shape.dims[axis];
    is_grown = change == 0 || change == growth;
  }
  return is_grown;
}

/* A plan is near if no size has changed other than by as much as the caches have. */
static bool plan_matches(const fer_workspace* workspace, const fer_plan* plan, bool near_will_do) {
  if (near_will_do && plan->slack == NULL) {
    return false;
  }
  for (size_t index = 0; index < plan->import_count; index++) {
    const fer_import* import = &plan->imports[index];
    const fer_value* value = workspace->slots[import->slot];
    const fer_tensor* tensor = fer_as_tensor(value);
    bool matches = value == NULL && import->shape.rank == FER_RANK_UNKNOWN;
    if (tensor != NULL && near_will_do) {
      matches = is_grown_by(import, tensor, workspace->growth.length - plan->slack->growth.length);
    } else if (tensor != NULL) {
      matches = is_as_imported(import, tensor);
    }
    if (!matches) {
      return false;
    }
  }
  return memcmp(plan->wanted, workspace->wanted, wanted_bytes(workspace)) == 0;
}

/* Takes the plan that matches out of the list, if there is one. */
static fer_plan* take_cached(const fer_workspace* workspace, fer_plan** list, bool near_will_do) {
  for (fer_plan** link = list; *link != NULL; link = &(*link)->next) {
    fer_plan* plan = *link;
    if (plan_matches(workspace, plan, near_will_do)) {
      *link = plan->next;
      plan->next = NULL;
      return plan;
    }
  }
  return NULL;
}

static void put_first(fer_plan** list, fer_plan* plan) {
  plan->next = *list;
  *list = plan;
}

fer_status fer_workspace_add_plan(fer_workspace* workspace, const fer_stretch* stretch,
                                  fer_plan* plan) {
  const fer_status status =
      fer_arena_allocate(&plan->arena, 1, wanted_bytes(workspace), (void*)&plan->wanted);
  if (status != FER_OK) {
    fer_plan_free(plan);
    return status;
  }
  memcpy(plan->wanted, workspace->wanted, wanted_bytes(workspace));
  put_first(&workspace->plans[stretch->index], plan);
  for (int kept = 1; kept < PLANS_PER_STRETCH && plan->next != NULL; kept++) {
    plan = plan->next;
  }
  fer_plan_free_list(&plan->next);
  return FER_OK;
}

static fer_status describe_imports(const fer_workspace* workspace, const fer_stretch* stretch,
                                   fer_fact* out_facts) {
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    const fer_value* value = wire->imported ? workspace->slots[wire->slot] : NULL;
    const fer_tensor* tensor = fer_as_tensor(value);
    if (value != NULL && tensor == NULL) {
      return fer_fail(FER_INVALID_INPUT, "\"%.200s\" should be a tensor", wire->edge->name);
    }
    if (tensor != NULL) {
      out_facts[index] = (fer_fact){.type = fer_value_type(value), .data = tensor->data};
    }
  }
  return FER_OK;
}

/* Puts a plan first in the stretch's list. `*near`, if there is one, is that plan if it can be. */
static fer_status refit_or_make(fer_workspace* workspace, const fer_stretch* stretch,
                                fer_plan** near, fer_arena* temporary) {
  fer_fact* imports = NULL;
  FER_TRY(fer_arena_new(temporary, stretch->crossing_count, &imports));
  FER_TRY(describe_imports(workspace, stretch, imports));
  const fer_plan_request request = {.stretch = stretch,
                                    .imports = imports,
                                    .needed = workspace->needed_steps,
                                    .context = &workspace->rooms[stretch->site].context,
                                    .growth = workspace->growth,
                                    .earlier = *near};
  bool fits = false;
  if (*near != NULL && stretch->site == 0) {
    FER_TRY(fer_plan_refit(*near, &request, &fits));
  }
  if (fits) {
    put_first(&workspace->plans[stretch->index], *near);
    *near = NULL;
    return FER_OK;
  }
  fer_plan* plan = NULL;
  FER_TRY(fer_plan_new(&request, &plan));
  return fer_workspace_add_plan(workspace, stretch, plan);
}

fer_status fer_workspace_plan(fer_workspace* workspace, const fer_stretch* stretch,
                              fer_plan** out_plan) {
  fer_plan** list = &workspace->plans[stretch->index];
  fer_plan* plan = take_cached(workspace, list, false);
  if (plan != NULL) {
    put_first(list, plan);
  } else {
    fer_plan* near = take_cached(workspace, list, true);
    fer_arena temporary = fer_arena_make(workspace->pool, FER_FOR_SCRATCH);
    const fer_status status = refit_or_make(workspace, stretch, &near, &temporary);
    fer_arena_clear(&temporary);
    fer_plan_free_list(&near);
    FER_TRY(status);
  }
  *out_plan = *list;
  return fer_room_fit(&workspace->rooms[stretch->site], *list);
}
