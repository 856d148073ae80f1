#include "core/runtime/execute.h"

#include <string.h>

#include "core/base/poison.h"
#include "core/runtime/transfer.h"

/* ---- Static stretches ---- */

fer_status fer_check_bound_shape(const fer_port* port, const fer_tensor* bound,
                                 const fer_shape* shape) {
  if (!fer_shapes_equal(&bound->shape, shape)) {
    return fer_fail(FER_INVALID_INPUT,
                    "output \"%.200s\": these inputs give the shape %s, but the tensor bound to it "
                    "has %s",
                    port->name, fer_shape_text(shape).chars, fer_shape_text(&bound->shape).chars);
  }
  return FER_OK;
}

static bool is_usable_at(const fer_site* site, const fer_tensor* tensor) {
  const fer_device* device = fer_tensor_device(tensor);
  return device != NULL ? device == site->device : fer_tensor_is_plain(tensor);
}

/* Replaces each import that the stretch cannot read where it is by a copy that it can. */
static fer_status fetch_imports(fer_workspace* workspace, const fer_stretch* stretch) {
  const fer_site* host = &workspace->rooms[0].context.site;
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    const fer_site* site = wire->keyed ? host : &workspace->rooms[stretch->site].context.site;
    fer_tensor* tensor = fer_as_tensor(workspace->slots[wire->slot]);
    if (tensor != NULL && tensor->on_device.pool != NULL && wire->is_read &&
        !is_usable_at(site, tensor)) {
      if (workspace->deferral != NULL) {
        FER_TRY(fer_deferral_refuse_fetch(workspace->deferral, stretch, wire));
        continue;
      }
      fer_tensor* copy = NULL;
      FER_TRY(fer_tensor_new_copy_in(host->pool, site->pool, FER_FOR_ACTIVATIONS, tensor, &copy));
      workspace->slots[wire->slot] = &copy->value;
      fer_release(tensor);
    }
  }
  return FER_OK;
}

/* A new tensor goes on the site's device if that is where it is wanted, and else on the host. */
static fer_pool* pool_for_export(const fer_workspace* workspace, const fer_site* site,
                                 const fer_wire* wire, const fer_output_request* request) {
  fer_pool* host_pool = workspace->pool;
  if (workspace->deferral != NULL) {
    return site->pool;
  }
  if (request == NULL) {
    return wire->stays_on_device ? site->pool : host_pool;
  }
  const bool is_here =
      request->device_pool != NULL && fer_pool_device(request->device_pool) == site->device;
  return is_here && request->bound == NULL ? request->device_pool : host_pool;
}

static fer_status create_export(fer_workspace* workspace, const fer_site* site,
                                const fer_export* export) {
  const int output = export->wire->model_output;
  const fer_type* type = &export->fact.type;
  const fer_output_request* request = output >= 0 ? &workspace->requests[output] : NULL;
  fer_tensor* tensor = request != NULL ? request->bound : NULL;
  if (export->fact.data != NULL) {
    site = &workspace->rooms[0].context.site;
  }
  if (tensor != NULL && request->carried != NULL) {
    FER_TRY(fer_carried_prepare(request->carried, &type->shape));
  } else if (tensor != NULL) {
    FER_TRY(fer_check_bound_shape(&workspace->program->model->document.outputs[output], tensor,
                                  &type->shape));
  }
  const bool needs_a_wait = workspace->deferral != NULL && tensor != NULL &&
                            fer_tensor_device(tensor) == NULL &&
                            fer_pool_device(site->pool) != NULL;
  if (tensor != NULL && is_usable_at(site, tensor) && !needs_a_wait) {
    fer_retain(tensor);
  } else {
    FER_TRY(fer_tensor_new_in(
        workspace->pool, pool_for_export(workspace, site, export->wire, request),
        output >= 0 ? FER_FOR_TENSORS : FER_FOR_ACTIVATIONS, type->dtype, &type->shape, &tensor));
  }
  if (export->fact.data != NULL) {
    memcpy(tensor->data, export->fact.data, fer_tensor_bytes(tensor));
  }
  workspace->slots[export->wire->slot] = &tensor->value;
  return FER_OK;
}

static void mark_room(const fer_room* room, bool usable) {
  const fer_block blocks[] = {room->arena_count > 0 ? room->arenas[0] : (fer_block){0},
                              room->scratch};
  for (size_t index = 0; index < FER_COUNT_OF(blocks); index++) {
    fer_unpoison(blocks[index].memory, blocks[index].size);
    fer_poison(blocks[index].memory, usable ? 0 : blocks[index].size);
  }
}

/* Under AddressSanitizer, a call may touch nothing in the room but its operands and its scratch. */
static fer_status run_fenced(const fer_room* room, const fer_step* step, fer_call* call) {
  if (FER_CHECKS_ADDRESSES) {
    mark_room(room, false);
    fer_unpoison(call->scratch, call->scratch_size);
    for (int index = 0; index < call->input_count + call->output_count; index++) {
      const fer_operand* operand = &call->inputs[index];
      fer_unpoison(operand->data, operand->data != NULL ? fer_operand_bytes(operand) : 0);
    }
  }
  const fer_status status =
      fer_control_run(room->context.control, step->index, step->kernel->run, call);
  if (FER_CHECKS_ADDRESSES) {
    mark_room(room, true);
  }
  return status;
}

static fer_status run_on_host(fer_plan* plan, const fer_room* room, fer_value* const* slots) {
  for (size_t index = 0; index < plan->slot_patches.count; index++) {
    const fer_patch* patch = &plan->slot_patches.items[index];
    *patch->data = (char*)((fer_tensor*)slots[patch->slot])->data + patch->offset;
  }
  for (size_t index = 0; index < plan->call_count; index++) {
    fer_planned_call* planned = &plan->calls[index];
    fer_call_set_scratch(&planned->call, room->scratch.memory);
    FER_TRY(run_fenced(room, planned->step, &planned->call));
  }
  return FER_OK;
}

static fer_status run_static(fer_workspace* workspace, const fer_stretch* stretch) {
  fer_room* room = &workspace->rooms[stretch->site];
  fer_plan* plan = NULL;
  FER_TRY(fer_workspace_plan(workspace, stretch, &plan));
  for (size_t index = 0; index < plan->export_count; index++) {
    FER_TRY(create_export(workspace, &room->context.site, &plan->exports[index]));
  }
  const fer_accelerator* accelerator = room->context.site.device->backend->accelerator;
  if (accelerator != NULL && workspace->deferral != NULL) {
    return fer_deferral_keep(workspace->deferral, plan, room);
  }
  return accelerator != NULL ? accelerator->run_plan(plan, room, workspace->slots)
                             : run_on_host(plan, room, workspace->slots);
}

/* ---- Dynamic stretches ---- */

static fer_value* value_on(const fer_workspace* workspace, const fer_wire* wire) {
  return wire->slot != FER_NO_SLOT ? workspace->slots[wire->slot] : &wire->edge->constant->value;
}

/* The rule of an operator with subgraphs speaks of their symbolic shapes, and is of no use here. */
static fer_status check_dynamic_inputs(const fer_call* call) {
  const fer_node* node = call->node;
  if (node->op->shape == NULL || fer_node_next_subgraph(node, NULL) != NULL) {
    return FER_OK;
  }
  fer_fact* facts = NULL;
  const fer_fact** inputs = NULL;
  FER_TRY(fer_arena_new(call->arena, node->input_count, &facts));
  FER_TRY(fer_arena_new(call->arena, node->input_count, &inputs));
  for (int index = 0; index < node->input_count; index++) {
    const fer_operand* operand = fer_call_input(call, index);
    if (operand != NULL) {
      facts[index] = (fer_fact){.type = node->inputs[index].edge->fact.type, .data = operand->data};
      facts[index].type.shape = operand->shape;
      inputs[index] = &facts[index];
    }
  }
  fer_type* types = NULL;
  return fer_infer_concretely(node, inputs, call->arena, &types);
}

static fer_status run_dynamic_call(fer_call* call) {
  FER_TRY(check_dynamic_inputs(call));
  const fer_routines* routines = &call->context->workspace->program->routines;
  FER_TRY(fer_call_run_directly(call, routines->steps[call->node->step_index]->kernel));
  for (int index = 0; index < call->output_count; index++) {
    if (call->node->outputs[index] != NULL && call->outputs[index].value == NULL) {
      return fer_node_fail(call->node, FER_OPERATOR_FAILED, "output %d was not produced", index);
    }
  }
  return FER_OK;
}

static fer_status run_dynamic_in(fer_workspace* workspace, const fer_stretch* stretch,
                                 fer_arena* arena) {
  const fer_step* step = stretch->steps;
  fer_call call;
  FER_TRY(fer_call_init(&call, step, &workspace->rooms[0].context, arena));
  for (int index = 0; index < call.input_count; index++) {
    if (step->wires[index] >= 0) {
      const fer_wire* wire = &stretch->wires[step->wires[index]];
      call.inputs[index] = fer_operand_of_value(value_on(workspace, wire));
      call.inputs[index].dtype = fer_edge_dtype(wire->edge);
      call.inputs[index].constant = wire->slot == FER_NO_SLOT;
    }
  }
  const fer_status status =
      fer_control_run(call.context->control, step->index, run_dynamic_call, &call);
  for (int index = 0; index < call.output_count; index++) {
    const int wire = step->wires[call.input_count + index];
    if (wire >= 0) {
      workspace->slots[stretch->wires[wire].slot] = call.outputs[index].value;
    }
  }
  return status;
}

static fer_status run_dynamic(fer_workspace* workspace, const fer_stretch* stretch) {
  if (!workspace->needed_steps[stretch->steps->index]) {
    return FER_OK;
  }
  fer_arena arena = fer_arena_make(workspace->pool, FER_FOR_SCRATCH);
  const fer_status status = run_dynamic_in(workspace, stretch, &arena);
  fer_arena_clear(&arena);
  return status;
}

/* ---- Routines ---- */

static void clear_slot(fer_workspace* workspace, int slot) {
  fer_release(workspace->slots[slot]);
  workspace->slots[slot] = NULL;
}

void fer_clear_slots(fer_workspace* workspace, const fer_routine* routine) {
  for (int index = 0; index < routine->slot_count; index++) {
    clear_slot(workspace, routine->first_slot + index);
  }
}

static fer_status run_stretches(fer_workspace* workspace, const fer_routine* routine) {
  for (int index = 0; index < routine->stretch_count; index++) {
    const fer_stretch* stretch = &routine->stretches[index];
    FER_TRY(fetch_imports(workspace, stretch));
    FER_TRY(stretch->dynamic ? run_dynamic(workspace, stretch) : run_static(workspace, stretch));
    for (int crossing = 0; crossing < stretch->crossing_count; crossing++) {
      if (stretch->crossing[crossing]->expires) {
        clear_slot(workspace, stretch->crossing[crossing]->slot);
      }
    }
  }
  return FER_OK;
}

fer_status fer_execute(fer_workspace* workspace, const fer_routine* routine,
                       fer_value** out_outputs) {
  const fer_status status = run_stretches(workspace, routine);
  for (int index = 0; status == FER_OK && index < routine->graph->output_count; index++) {
    const int slot = routine->output_slots[index];
    out_outputs[index] =
        fer_retain(slot != FER_NO_SLOT ? workspace->slots[slot]
                                       : &routine->graph->outputs[index].edge->constant->value);
  }
  fer_clear_slots(workspace, routine);
  return status;
}

fer_status fer_call_subgraph(fer_call* call, const fer_graph* subgraph, fer_value* const* inputs,
                             fer_value** out_outputs) {
  fer_workspace* workspace = call->context->workspace;
  const fer_routine* routine = fer_routine_of(&workspace->program->routines, subgraph);
  const int own_count = subgraph->input_count - call->node->capture_count;
  FER_TRY(fer_call_check_cancelled(call));
  for (int index = 0; index < own_count; index++) {
    const fer_type* expected = &subgraph->inputs[index]->fact.type;
    const fer_type given = fer_value_type(inputs[index]);
    if (!fer_value_has_type(inputs[index], expected) ||
        fer_shapes_conflict(&given.shape, &expected->shape)) {
      return fer_node_fail(call->node, FER_INVALID_INPUT, "input %d of its body must be %s, not %s",
                           index, fer_type_text(expected).chars, fer_type_text(&given).chars);
    }
  }
  for (int index = 0; index < subgraph->input_count; index++) {
    const int back = subgraph->input_count - index;
    workspace->slots[routine->first_slot + index] = fer_retain(
        index < own_count ? inputs[index] : call->inputs[call->input_count - back].value);
  }
  return fer_execute(workspace, routine, out_outputs);
}
