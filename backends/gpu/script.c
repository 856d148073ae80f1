#include "backends/gpu/script.h"

#include <string.h>

#include "backends/gpu/dispatch_list.h"
#include "backends/gpu/pipelines.h"
#include "backends/gpu/tuning.h"

/* Bounds the search for conflicts; so many dispatches side by side fill any GPU. */
enum { MOST_LINES_BETWEEN_BARRIERS = 32 };

static fer_status find_slot(fer_plan* plan, fer_script* script, int slot, fer_region* region) {
  size_t index = 0;
  while (index < script->slot_count && script->slots[index].slot != slot) {
    index++;
  }
  if (index == script->slot_count) {
    FER_TRY(fer_arena_grow(&plan->arena, index, sizeof *script->slots, (void*)&script->slots));
    script->slots[script->slot_count++] = (fer_script_slot){.slot = slot};
  }
  script->slots[index].written = script->slots[index].written || region->writes;
  region->kind = FER_REGION_SLOT;
  region->slot = (int)index;
  return FER_OK;
}

static fer_status locate_operand(fer_plan* plan, fer_script* script, fer_planned_call* planned,
                                 int operand, fer_region* region) {
  const fer_address* address = &planned->addresses[operand];
  if (address->home == FER_HOME_FIXED) {
    const fer_operand* fixed = &planned->call.inputs[operand];
    region->kind = FER_REGION_WEIGHTS;
    return fer_gpu_share_bytes(&planned->call, fixed->data, fer_operand_bytes(fixed),
                               &region->weights);
  }
  region->kind = FER_REGION_ARENA;
  region->offset += address->offset;
  return address->home == FER_HOME_SLOT ? find_slot(plan, script, address->slot, region) : FER_OK;
}

static fer_status locate(fer_plan* plan, fer_script* script, fer_planned_call* planned,
                         const fer_binding* binding, fer_region* region) {
  *region = (fer_region){.writes = binding->writes,
                         .weights = binding->weights,
                         .offset = binding->offset,
                         .size = binding->size};
  switch (binding->kind) {
    case FER_BIND_INPUT:
      return locate_operand(plan, script, planned, binding->index, region);
    case FER_BIND_OUTPUT:
      return locate_operand(plan, script, planned, planned->call.input_count + binding->index,
                            region);
    case FER_BIND_SCRATCH:
      region->kind = FER_REGION_SCRATCH;
      break;
    case FER_BIND_WEIGHTS:
      region->kind = FER_REGION_WEIGHTS;
      break;
    case FER_BIND_FAULT:
      region->kind = FER_REGION_FAULT;
      script->can_fault = true;
      break;
    case FER_BIND_NOTHING:
      break;
  }
  return FER_OK;
}

static bool regions_conflict(const fer_region* a, const fer_region* b) {
  return a->kind >= FER_REGION_ARENA && a->kind == b->kind && a->slot == b->slot &&
         (a->writes || b->writes) && a->offset < b->offset + b->size &&
         b->offset < a->offset + a->size;
}

static bool lines_conflict(const fer_script_line* a, const fer_script_line* b) {
  for (int left = 0; left < a->command.range_count; left++) {
    for (int right = 0; right < b->command.range_count; right++) {
      if (regions_conflict(&a->regions[left], &b->regions[right])) {
        return true;
      }
    }
  }
  return false;
}

static void place_barriers(const fer_script* script) {
  size_t first_unfenced = 0;
  for (size_t index = 0; index < script->line_count; index++) {
    fer_script_line* line = &script->lines[index];
    bool needed = index - first_unfenced >= MOST_LINES_BETWEEN_BARRIERS;
    for (size_t earlier = first_unfenced; earlier < index && !needed; earlier++) {
      needed = lines_conflict(&script->lines[earlier], line);
    }
    line->command.after_barrier = needed;
    first_unfenced = needed ? index : first_unfenced;
  }
}

static fer_status add_line(fer_plan* plan, fer_script* script, fer_planned_call* planned,
                           const fer_dispatch* dispatch) {
  fer_script_line* line = &script->lines[script->line_count++];
  line->call = planned;
  line->command.range_count = dispatch->program.shader->binding_count;
  memcpy(line->command.parameters, dispatch->parameters, sizeof dispatch->parameters);
  memcpy(line->command.groups, dispatch->groups, sizeof dispatch->groups);
  for (int index = 0; index < line->command.range_count; index++) {
    FER_TRY(locate(plan, script, planned, &dispatch->bindings[index], &line->regions[index]));
  }
  return FER_OK;
}

/* Whether the planner has put what a dispatch would copy in its place already. */
static bool is_needless(const fer_planned_call* planned, const fer_dispatch* dispatch) {
  for (int index = 1; index < dispatch->program.shader->binding_count; index++) {
    const fer_binding* output = &dispatch->bindings[index];
    if (output->offered) {
      const fer_address* from = &planned->addresses[dispatch->bindings[0].index];
      const fer_address* to = &planned->addresses[planned->call.input_count + output->index];
      return to->home == FER_HOME_FIXED || (to->home == from->home && to->slot == from->slot &&
                                            to->offset == from->offset + (size_t)output->shift);
    }
  }
  return false;
}

static size_t count_dispatches(const fer_plan* plan) {
  size_t count = 0;
  for (size_t index = 0; index < plan->call_count; index++) {
    for (const fer_listed_dispatch* listed = plan->calls[index].call.device_work; listed != NULL;
         listed = listed->next) {
      count++;
    }
  }
  return count;
}

static fer_status write_lines(fer_plan* plan, const fer_call_context* context, fer_arena* temporary,
                              fer_script* script) {
  FER_TRY(fer_gpu_keep_fastest_ways(plan, context, temporary));
  const size_t count = count_dispatches(plan);
  const fer_specialization** programs = NULL;
  fer_gpu_pipeline** pipelines = NULL;
  FER_TRY(fer_arena_new(&plan->arena, count, &script->lines));
  FER_TRY(fer_arena_new(temporary, count, &programs));
  FER_TRY(fer_arena_new(temporary, count, &pipelines));
  for (fer_planned_call* planned = plan->calls; planned < plan->calls + plan->call_count;
       planned++) {
    for (const fer_listed_dispatch* listed = planned->call.device_work; listed != NULL;
         listed = listed->next) {
      if (!is_needless(planned, &listed->dispatch)) {
        programs[script->line_count] = &listed->dispatch.program;
        FER_TRY(add_line(plan, script, planned, &listed->dispatch));
      }
    }
  }
  FER_TRY(fer_gpu_get_pipelines((fer_gpu*)context->site.device, programs, script->line_count,
                                context->cache_folder, context->threads, temporary, pipelines));
  for (size_t index = 0; index < script->line_count; index++) {
    script->lines[index].command.pipeline = pipelines[index];
  }
  place_barriers(script);
  return FER_OK;
}

fer_status fer_script_write(fer_plan* plan, const fer_call_context* context,
                            fer_script* out_script) {
  *out_script = (fer_script){0};
  fer_arena temporary = fer_arena_make(context->pool, FER_FOR_SCRATCH);
  const fer_status status = write_lines(plan, context, &temporary, out_script);
  fer_arena_clear(&temporary);
  return status;
}
