#include "core/runtime/deferral.h"

#include "core/runtime/workspace.h"

#define WAY_OUT                                                                                   \
  ", and a run that is queued cannot wait for that; execute the run instead, or split the model " \
  "there"

static const fer_step* first_reader(const fer_workspace* workspace, const fer_stretch* stretch,
                                    const fer_wire* wire) {
  for (const fer_step* step = stretch->steps; step < stretch->steps + stretch->step_count; step++) {
    for (int input = 0; input < step->node->input_count; input++) {
      if (workspace->needed_steps[step->index] && step->wires[input] == wire - stretch->wires) {
        return step;
      }
    }
  }
  return NULL;
}

fer_status fer_deferral_refuse_fetch(const fer_deferral* deferral, const fer_stretch* stretch,
                                     const fer_wire* wire) {
  const fer_step* step = first_reader(deferral->workspace, stretch, wire);
  if (step == NULL) {
    return FER_OK;
  }
  const fer_tensor* tensor = fer_as_tensor(deferral->workspace->slots[wire->slot]);
  const fer_device* reader = deferral->workspace->rooms[stretch->site].context.site.device;
  return fer_node_fail(step->node, FER_UNSUPPORTED,
                       "it needs \"%.200s\" moved from %s to %s" WAY_OUT, wire->edge->name,
                       fer_tensor_device(tensor)->name,
                       wire->keyed || stretch->site == 0 ? "the host" : reader->name);
}

static size_t slot_count(const fer_deferral* deferral) {
  return (size_t)deferral->workspace->program->routines.slot_count;
}

fer_status fer_deferral_keep(fer_deferral* deferral, fer_plan* plan, fer_room* room) {
  const fer_device* device = room->context.site.device;
  const bool is_elsewhere = device != deferral->site.device;
  if (plan->call_count == 0 && (is_elsewhere || deferral->plan != NULL)) {
    return FER_OK;
  }
  if (is_elsewhere) {
    return fer_node_fail(plan->calls->step->node, FER_UNSUPPORTED, "it runs on %s" WAY_OUT,
                         device->name);
  }
  const fer_graph* main = deferral->workspace->program->routines.main->graph;
  if (plan->call_count > 0 && plan->calls->step->node->graph != main) {
    return fer_node_fail(plan->calls->step->node, FER_UNSUPPORTED,
                         "it is in a branch or a loop, which the host steers" WAY_OUT);
  }
  if (deferral->plan != NULL && deferral->plan->call_count > 0) {
    return fer_node_fail(plan->calls->step->node, FER_UNSUPPORTED,
                         "the host has work to do before it, midway through that of %s" WAY_OUT,
                         device->name);
  }
  fer_deferral_forget(deferral);
  FER_TRY(fer_allocate(deferral->workspace->pool, slot_count(deferral) * sizeof *deferral->slots,
                       FER_FOR_SCRATCH, (void*)&deferral->slots));
  for (size_t slot = 0; slot < slot_count(deferral); slot++) {
    deferral->slots[slot] = fer_retain(deferral->workspace->slots[slot]);
  }
  deferral->plan = plan;
  deferral->room = room;
  return FER_OK;
}

bool fer_deferral_produces(const fer_deferral* deferral, const fer_value* value) {
  const fer_plan* plan = deferral->plan;
  for (size_t index = 0; plan != NULL && index < plan->export_count; index++) {
    if (deferral->slots[plan->exports[index].wire->slot] == value) {
      return true;
    }
  }
  return false;
}

fer_status fer_deferral_hand_over(const fer_deferral* deferral) {
  const fer_device* device = deferral->site.device;
  if (deferral->plan == NULL) {
    return fer_fail(
        FER_UNSUPPORTED,
        "no node of this run is on %s, so there is nothing to queue; execute it instead",
        device->name);
  }
  return device->backend->accelerator->enqueue_plan(deferral->plan, deferral->room, deferral->slots,
                                                    deferral->sync);
}

void fer_deferral_forget(fer_deferral* deferral) {
  for (size_t slot = 0; deferral->slots != NULL && slot < slot_count(deferral); slot++) {
    fer_release(deferral->slots[slot]);
  }
  fer_free((void*)deferral->slots);
  deferral->slots = NULL;
  deferral->plan = NULL;
}
