#include "backends/gpu/performance.h"

#include "backends/gpu/dispatch.h"
#include "core/base/checked.h"

enum { MOST_COMMANDS_IN_AN_ACT = 2048, WORD_BYTES = 16, FAULT_COPIES = 2 };
static const double most_operations_in_an_act = 2e11;

static void forget_recordings(void* argument) {
  fer_performance* self = argument;
  for (size_t index = 0; index < self->act_count; index++) {
    if (self->acts[index].recording != NULL && self->gpu->generation == fer_process_generation()) {
      self->gpu->driver->destroy_recording(self->gpu, self->acts[index].recording);
    }
  }
  self->act_count = 0;
}

static fer_status create(fer_plan* plan, const fer_room* room) {
  fer_performance* self = NULL;
  FER_TRY(fer_arena_new(&plan->arena, 1, &self));
  self->gpu = (fer_gpu*)room->context.site.device;
  FER_TRY(fer_script_write(plan, &room->context, &self->script));
  const size_t most_commands = self->script.line_count + self->script.slot_count + FAULT_COPIES;
  FER_TRY(fer_arena_new(&plan->arena, self->script.slot_count, &self->slots));
  FER_TRY(fer_arena_new(&plan->arena, most_commands, &self->commands));
  FER_TRY(fer_arena_new(&plan->arena, most_commands + 1, &self->acts));
  FER_TRY(fer_arena_defer(&plan->arena, forget_recordings, self));
  plan->device_work = self;
  return FER_OK;
}

/* ---- Binding ---- */

/* The boundary buffer starts with stand-ins for the bindings that are not touched: one for inputs
 * and one for outputs, so that no reader seems to depend on a writer. */
static size_t stand_in_bytes(const fer_performance* performance) {
  return fer_round_up(WORD_BYTES, performance->gpu->device.alignment);
}

size_t fer_performance_fault_offset(const fer_performance* performance) {
  return 2 * stand_in_bytes(performance);
}

typedef enum change { UNCHANGED, OTHER_BUFFERS, OTHER_COMMANDS } change;

/* Host tensors get their offsets here, and their buffer once the room has grown to `*out_size`. */
static change bind_slots(const fer_performance* self, fer_value* const* slots, size_t* out_size) {
  change found = UNCHANGED;
  size_t end = fer_performance_fault_offset(self) + sizeof(fer_gpu_fault);
  for (size_t index = 0; index < self->script.slot_count; index++) {
    const fer_tensor* tensor = fer_as_tensor(slots[self->script.slots[index].slot]);
    fer_gpu_buffer* buffer = tensor->on_device.buffer;
    fer_slot_binding binding = {.staged = buffer == NULL, .range.size = fer_tensor_bytes(tensor)};
    binding.copied = buffer == NULL || buffer->opaque;
    binding.serial = buffer != NULL ? buffer->serial : 0;
    if (binding.copied) {
      binding.image = buffer;
      binding.range.offset = fer_round_up(end, self->gpu->device.alignment);
      end = binding.range.offset + fer_round_up(binding.range.size, WORD_BYTES);
    } else {
      binding.range.buffer = buffer;
      binding.range.offset = tensor->on_device.offset;
    }
    const fer_slot_binding* before = &self->slots[index];
    /* The application may have destroyed its buffer, and got the same handle for another. */
    const bool may_differ = buffer != NULL && buffer->foreign;
    if (before->staged != binding.staged || before->copied != binding.copied) {
      found = OTHER_COMMANDS;
    } else if (found == UNCHANGED && (may_differ || before->serial != binding.serial ||
                                      before->range.offset != binding.range.offset)) {
      found = OTHER_BUFFERS;
    }
    self->slots[index] = binding;
  }
  *out_size = end;
  return found;
}

static fer_gpu_range region_start(const fer_performance* self, const fer_room* room,
                                  const fer_region* region) {
  const size_t span = self->gpu->device.largest_buffer;
  switch (region->kind) {
    case FER_REGION_WEIGHTS:
      return (fer_gpu_range){region->weights, region->offset, 0};
    case FER_REGION_ARENA:
      return (fer_gpu_range){room->arenas[region->offset / span].memory, region->offset % span, 0};
    case FER_REGION_SCRATCH:
      return (fer_gpu_range){room->scratch.memory, region->offset, 0};
    case FER_REGION_SLOT: {
      const fer_slot_binding* slot = &self->slots[region->slot];
      return (fer_gpu_range){slot->copied ? room->boundary.memory : slot->range.buffer,
                             slot->range.offset + region->offset, 0};
    }
    case FER_REGION_FAULT:
      return (fer_gpu_range){room->boundary.memory, fer_performance_fault_offset(self), 0};
    case FER_REGION_NONE:
      break;
  }
  return (fer_gpu_range){room->boundary.memory, region->writes ? stand_in_bytes(self) : 0, 0};
}

/* Shaders move whole words, so a range is padded as far as its buffer allows. */
static fer_gpu_range range_of(const fer_performance* self, const fer_room* room,
                              const fer_region* region) {
  fer_gpu_range range = region_start(self, room, region);
  const size_t padded =
      region->kind == FER_REGION_NONE ? WORD_BYTES : fer_round_up(region->size, 4);
  range.size = (size_t)fer_min((int64_t)padded, (int64_t)(range.buffer->size - range.offset));
  return range;
}

static void bind_line(const fer_performance* self, const fer_room* room, size_t line_index) {
  const fer_script_line* line = &self->script.lines[line_index];
  fer_gpu_command* command = &self->commands[self->upload_count + line_index];
  for (int index = 0; index < command->range_count; index++) {
    const fer_region* region = &line->regions[index];
    command->ranges[index] = range_of(self, room, region);
    command->rebindable = command->rebindable ||
                          (region->kind == FER_REGION_SLOT && !self->slots[region->slot].copied);
  }
}

/* Between the boundary buffer and `image`, or for NULL the staging buffer. */
static void add_copy(fer_performance* self, const fer_room* room, fer_gpu_buffer* image,
                     size_t offset, size_t size, bool downloads) {
  const fer_gpu_range outside = image != NULL ? (fer_gpu_range){image, 0, size}
                                              : (fer_gpu_range){room->staging.memory, offset, size};
  const fer_gpu_range inside = {room->boundary.memory, offset, size};
  const bool is_first = self->command_count == self->upload_count + self->script.line_count;
  self->commands[self->command_count++] =
      (fer_gpu_command){.range_count = 2,
                        .ranges = {downloads ? inside : outside, downloads ? outside : inside},
                        .rebindable = image != NULL,
                        .after_barrier = downloads && is_first};
}

static void add_copies(fer_performance* self, const fer_room* room, bool downloads) {
  for (size_t index = 0; index < self->script.slot_count; index++) {
    const fer_slot_binding* slot = &self->slots[index];
    if (slot->copied && self->script.slots[index].written == downloads) {
      add_copy(self, room, slot->image, slot->range.offset, slot->range.size, downloads);
    }
  }
  if (self->script.can_fault) {
    add_copy(self, room, NULL, fer_performance_fault_offset(self), sizeof(fer_gpu_fault),
             downloads);
  }
}

static void write_commands(fer_performance* self, const fer_room* room) {
  self->command_count = 0;
  add_copies(self, room, false);
  self->upload_count = self->command_count;
  for (size_t index = 0; index < self->script.line_count; index++) {
    fer_gpu_command* command = &self->commands[self->command_count++];
    *command = self->script.lines[index].command;
    command->after_barrier = command->after_barrier || (index == 0 && self->upload_count > 0);
    bind_line(self, room, index);
  }
  add_copies(self, room, true);
}

/* ---- Recording ---- */

static void cut_into_acts(fer_performance* self) {
  fer_act* act = NULL;
  double operations = 0;
  const fer_planned_call* last_call = NULL;
  const bool may_cut = self->mode != FER_PERFORM_QUEUED;
  if (!may_cut) {
    act = &self->acts[self->act_count++];
    *act = (fer_act){0};
  }
  for (size_t index = 0; index < self->command_count; index++) {
    const bool is_dispatch = self->commands[index].pipeline != NULL;
    if (act == NULL || (may_cut && (act->command_count == MOST_COMMANDS_IN_AN_ACT ||
                                    (is_dispatch && operations > most_operations_in_an_act)))) {
      act = &self->acts[self->act_count++];
      *act = (fer_act){.first_command = index};
      operations = 0;
    }
    act->command_count++;
    act->rebindable = act->rebindable || self->commands[index].rebindable;
    if (is_dispatch && self->script.lines[index - self->upload_count].call != last_call) {
      last_call = self->script.lines[index - self->upload_count].call;
      operations += last_call->call.operations;
    }
  }
}

static fer_status record(fer_performance* self, const fer_room* room) {
  forget_recordings(self);
  write_commands(self, room);
  cut_into_acts(self);
  for (fer_act* act = self->acts; act < self->acts + self->act_count; act++) {
    FER_TRY(self->gpu->driver->record(self->gpu, &self->commands[act->first_command],
                                      act->command_count, self->mode == FER_PERFORM_TIMED,
                                      &act->recording));
  }
  return FER_OK;
}

static fer_status rebind(fer_performance* self, const fer_room* room) {
  self->command_count = 0;
  add_copies(self, room, false);
  self->command_count += self->script.line_count;
  add_copies(self, room, true);
  for (size_t index = 0; index < self->script.line_count; index++) {
    if (self->commands[self->upload_count + index].rebindable) {
      bind_line(self, room, index);
    }
  }
  for (const fer_act* act = self->acts; act < self->acts + self->act_count; act++) {
    if (act->rebindable) {
      FER_TRY(self->gpu->driver->rebind(self->gpu, act->recording));
    }
  }
  return FER_OK;
}

static bool has_staged_slot(const fer_performance* self) {
  for (size_t index = 0; index < self->script.slot_count; index++) {
    if (self->slots[index].staged) {
      return true;
    }
  }
  return false;
}

static fer_status bring_up_to_date(fer_performance* self, fer_room* room, fer_value* const* slots,
                                   fer_performance_mode mode) {
  size_t boundary_size = 0;
  const change found = bind_slots(self, slots, &boundary_size);
  FER_TRY(fer_room_grow(room, &room->boundary, boundary_size, FER_FOR_ACTIVATIONS));
  if (self->script.can_fault || has_staged_slot(self)) {
    FER_TRY(fer_room_grow(room, &room->staging, boundary_size, FER_FOR_STAGING));
  }
  if (found == OTHER_COMMANDS || self->act_count == 0 || self->mode != mode ||
      self->room_version != room->version) {
    self->mode = mode;
    self->room_version = room->version;
    return record(self, room);
  }
  return found == OTHER_BUFFERS ? rebind(self, room) : FER_OK;
}

fer_status fer_performance_prepare(fer_plan* plan, fer_room* room, fer_value* const* slots,
                                   fer_performance_mode mode, fer_performance** out_performance) {
  if (plan->device_work == NULL) {
    FER_TRY(create(plan, room));
  }
  fer_performance* self = plan->device_work;
  const fer_status status = bring_up_to_date(self, room, slots, mode);
  if (status != FER_OK) {
    forget_recordings(self);
  }
  *out_performance = self;
  return status;
}
