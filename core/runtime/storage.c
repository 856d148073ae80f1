#include "core/runtime/storage.h"

#include "core/base/checked.h"

/* Sharing memory between a small value and a large one keeps the large one's alive as long as
 * either is. That is accepted for this many steps, and beyond them the copy is the better bargain.
 */
enum { LONGEST_EXTENSION = 12 };

fer_status fer_storage_map_init(fer_storage_map* map, const fer_stretch* stretch,
                                const fer_device* device, fer_arena* arena) {
  map->device = device;
  map->stretch = stretch;
  FER_TRY(fer_arena_new(arena, stretch->wire_count, &map->locations));
  return fer_arena_new(arena, stretch->wire_count, &map->storages);
}

static void locate_alone(fer_storage_map* map, int wire, const fer_storage* storage) {
  map->storages[wire] = *storage;
  map->locations[wire] = (fer_location){&map->storages[wire], 0};
}

void fer_locate_fixed(fer_storage_map* map, int wire, const void* data) {
  locate_alone(map, wire, &(fer_storage){.home = FER_HOME_FIXED, .fixed = data});
}

void fer_locate_import(fer_storage_map* map, int wire) {
  locate_alone(map, wire,
               &(fer_storage){.home = FER_HOME_SLOT, .slot = map->stretch->wires[wire].slot});
}

fer_location fer_location_of(const fer_storage_map* map, int wire) {
  fer_location location = map->locations[wire];
  while (location.storage != NULL && location.storage->whole != NULL) {
    location.offset += location.storage->offset_in_whole;
    location.storage = location.storage->whole;
  }
  return location;
}

/* Whether a value of `bytes` at `location` is all of a storage in the arena. */
static bool fills_arena_storage(fer_location location, size_t bytes) {
  return location.storage->home == FER_HOME_ARENA && location.storage->lifetime.size == bytes;
}

static void share(fer_storage_map* map, int wire, fer_location location) {
  fer_lifetime* lifetime = &location.storage->lifetime;
  lifetime->last = (int)fer_max(lifetime->last, map->stretch->wires[wire].last_step);
  map->locations[wire] = location;
}

/* Whether an operand may lie `offset` bytes into another, as its kernel has offered. */
static bool is_usable(const fer_storage_map* map, size_t offset, const fer_operand* inner,
                      const fer_operand* outer) {
  return offset != FER_NO_OFFER && offset % map->device->alignment == 0 &&
         fer_dtype_bits(inner->dtype) == fer_dtype_bits(outer->dtype);
}

static bool take_view(fer_storage_map* map, int source, int wire, size_t offset, size_t bytes) {
  const fer_wire* view = &map->stretch->wires[wire];
  fer_location location = fer_location_of(map, source);
  fer_storage* storage = location.storage;
  location.offset += offset;
  if (view->slot != FER_NO_SLOT) {
    /* An export is a tensor of its own, so its source has to be computed right into it. */
    if (!fills_arena_storage(location, bytes)) {
      return false;
    }
    storage->home = FER_HOME_SLOT;
    storage->slot = view->slot;
  } else if (storage->home == FER_HOME_ARENA && bytes < storage->lifetime.size &&
             view->last_step > storage->lifetime.last + LONGEST_EXTENSION) {
    return false;
  }
  share(map, wire, location);
  return true;
}

static bool is_read_elsewhere(const fer_storage_map* map, const fer_step* step, int input) {
  const fer_storage* storage = fer_location_of(map, step->wires[input]).storage;
  const bool elementwise = (step->node->op->flags & FER_OP_ELEMENTWISE) != 0;
  for (int other = 0; other < step->node->input_count; other++) {
    const int wire = step->wires[other];
    const bool harmless = other == input || (elementwise && wire == step->wires[input]);
    if (wire >= 0 && !harmless && fer_location_of(map, wire).storage == storage) {
      return true;
    }
  }
  return false;
}

static bool take_in_place(fer_storage_map* map, int position, const fer_call* call) {
  const fer_step* step = &map->stretch->steps[position];
  const int wire = step->wires[call->input_count];
  const size_t bytes = fer_operand_bytes(&call->outputs[0]);
  for (int input = 0; input < call->input_count; input++) {
    if (!fer_input_is_in(input, step->kernel->in_place_inputs) || step->wires[input] < 0 ||
        call->inputs[input].count != call->outputs[0].count ||
        fer_operand_bytes(&call->inputs[input]) != bytes) {
      continue;
    }
    const fer_location location = fer_location_of(map, step->wires[input]);
    if (fills_arena_storage(location, bytes) && location.storage->lifetime.last == position &&
        !is_read_elsewhere(map, step, input)) {
      share(map, wire, location);
      return true;
    }
  }
  return false;
}

static bool take_part(fer_storage_map* map, int position, int input, size_t offset, size_t bytes) {
  const fer_step* step = &map->stretch->steps[position];
  const fer_location location = fer_location_of(map, step->wires[input]);
  fer_storage* part = location.storage;
  fer_storage* whole = &map->storages[step->wires[step->node->input_count]];
  if (part == whole || !fills_arena_storage(location, bytes) ||
      position - part->lifetime.first > LONGEST_EXTENSION ||
      part->lifetime.last - whole->lifetime.last > LONGEST_EXTENSION) {
    return false;
  }
  part->whole = whole;
  part->offset_in_whole = offset;
  whole->lifetime.first = (int)fer_min(whole->lifetime.first, part->lifetime.first);
  whole->lifetime.last = (int)fer_max(whole->lifetime.last, part->lifetime.last);
  return true;
}

/* Returns whether they were all taken. */
static bool take_parts(fer_storage_map* map, int position, const fer_call* call,
                       const size_t* offers) {
  bool any_taken = false;
  bool all_taken = true;
  for (int input = 0; input < call->input_count; input++) {
    const size_t bytes = fer_operand_bytes(&call->inputs[input]);
    if (bytes > 0) {
      const bool taken = is_usable(map, offers[input], &call->inputs[input], &call->outputs[0]) &&
                         take_part(map, position, input, offers[input], bytes);
      any_taken = any_taken || taken;
      all_taken = all_taken && taken;
    }
  }
  return any_taken && all_taken;
}

static void locate_output(fer_storage_map* map, int position, int wire, size_t bytes) {
  const fer_wire* made = &map->stretch->wires[wire];
  locate_alone(map, wire,
               &(fer_storage){.home = made->slot != FER_NO_SLOT ? FER_HOME_SLOT : FER_HOME_ARENA,
                              .slot = made->slot,
                              .lifetime = {bytes, position, made->last_step, 0}});
}

bool fer_locate_outputs_apart(fer_storage_map* map, int position, const fer_call* call,
                              const size_t* room) {
  const fer_step* step = &map->stretch->steps[position];
  for (int output = 0; output < call->output_count; output++) {
    const int wire = step->wires[call->input_count + output];
    if (wire >= 0) {
      const size_t bytes = fer_operand_bytes(&call->outputs[output]);
      locate_output(map, position, wire, room[wire] > bytes ? room[wire] : bytes);
    }
  }
  return fer_call_has_work(call, step->kernel);
}

bool fer_locate_outputs(fer_storage_map* map, int position, const fer_call* call,
                        const size_t* offers) {
  const fer_step* step = &map->stretch->steps[position];
  bool all_views = true;
  bool first_is_alone = false;
  for (int output = 0; output < call->output_count; output++) {
    const int wire = step->wires[call->input_count + output];
    const size_t offer = offers[call->input_count + output];
    const size_t bytes = fer_operand_bytes(&call->outputs[output]);
    if (wire < 0 || (bytes > 0 && is_usable(map, offer, &call->outputs[output], &call->inputs[0]) &&
                     take_view(map, step->wires[0], wire, offer, bytes))) {
      continue;
    }
    all_views = all_views && bytes == 0;
    const fer_wire* made = &map->stretch->wires[wire];
    if (output == 0 && bytes > 0 && made->slot == FER_NO_SLOT &&
        take_in_place(map, position, call)) {
      continue;
    }
    first_is_alone = first_is_alone || output == 0;
    locate_output(map, position, wire, bytes);
  }
  if (first_is_alone && take_parts(map, position, call, offers)) {
    return false;
  }
  return !all_views || step->kernel->runs_when_empty;
}

fer_status fer_lay_out_arena(const fer_storage_map* map, fer_arena* temporary,
                             fer_arena_layout* out_layout) {
  fer_lifetime** buffers = NULL;
  FER_TRY(fer_arena_new(temporary, map->stretch->wire_count, &buffers));
  size_t count = 0;
  for (int wire = 0; wire < map->stretch->wire_count; wire++) {
    fer_storage* storage = &map->storages[wire];
    if (storage->home == FER_HOME_ARENA && storage->whole == NULL && storage->lifetime.size > 0) {
      storage->lifetime.size = fer_round_up(storage->lifetime.size, map->device->alignment);
      buffers[count++] = &storage->lifetime;
    }
  }
  return fer_plan_memory(temporary, buffers, count, map->stretch->step_count,
                         map->device->largest_buffer, out_layout);
}
