/* A workspace's memory on one device. One stretch runs at a time, so they all share it. */
#ifndef FERRULE_CORE_RUNTIME_ROOM_H_
#define FERRULE_CORE_RUNTIME_ROOM_H_

#include "core/runtime/plan.h"

typedef struct fer_room {
  fer_call_context context;
  fer_block* arenas; /* each holds the device's `largest_buffer` bytes of the plan's layout */
  size_t arena_count;
  fer_block scratch;
  fer_block boundary; /* on a GPU: its copies of the host tensors that a stretch exchanges */
  fer_block staging;
  uint64_t version; /* changes whenever a block does */
} fer_room;

/* Makes one of the room's blocks at least `size` bytes. Its contents are not kept. */
fer_status fer_room_grow(fer_room* room, fer_block* block, size_t size, fer_purpose purpose);

/* Grows the arenas and the scratch to what the plan needs. On the host, also points the plan's
 * operands there. */
fer_status fer_room_fit(fer_room* room, fer_plan* plan);

void fer_room_empty(fer_room* room);

#endif
