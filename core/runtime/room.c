#include "core/runtime/room.h"

#include <string.h>

#include "core/base/checked.h"

fer_status fer_room_grow(fer_room* room, fer_block* block, size_t size, fer_purpose purpose) {
  if (size <= block->size) {
    return FER_OK;
  }
  room->version++;
  fer_pool_release(room->context.site.pool, block);
  return fer_pool_acquire(room->context.site.pool, size, purpose, block);
}

static fer_status list_more_arenas(fer_room* room, size_t count) {
  fer_block* arenas = NULL;
  FER_TRY(fer_allocate(room->context.pool, count * sizeof *arenas, FER_FOR_PLANS, (void*)&arenas));
  if (room->arena_count > 0) {
    memcpy(arenas, room->arenas, room->arena_count * sizeof *arenas);
  }
  fer_free(room->arenas);
  room->arenas = arenas;
  room->arena_count = count;
  return FER_OK;
}

static fer_status grow_arenas(fer_room* room, size_t size) {
  const size_t span = room->context.site.device->largest_buffer;
  const size_t count =
      size <= span ? size > 0 : (size_t)fer_divide_up((int64_t)size, (int64_t)span);
  if (count > room->arena_count) {
    FER_TRY(list_more_arenas(room, count));
  }
  for (size_t index = 0; index < count; index++) {
    const size_t part = index + 1 < count ? span : size - (index * span);
    FER_TRY(fer_room_grow(room, &room->arenas[index], part, FER_FOR_ACTIVATIONS));
  }
  return FER_OK;
}

fer_status fer_room_fit(fer_room* room, fer_plan* plan) {
  FER_TRY(grow_arenas(room, plan->layout.size));
  FER_TRY(fer_room_grow(room, &room->scratch, plan->scratch_size, FER_FOR_SCRATCH));
  if (plan->arena_patches.count > 0 && plan->patched_arena != room->arenas[0].memory) {
    char* arena = room->arenas[0].memory;
    plan->patched_arena = arena;
    for (size_t index = 0; index < plan->arena_patches.count; index++) {
      const fer_patch* patch = &plan->arena_patches.items[index];
      *patch->data = arena + patch->offset;
    }
  }
  return FER_OK;
}

void fer_room_empty(fer_room* room) {
  fer_pool* pool = room->context.site.pool;
  for (size_t index = 0; index < room->arena_count; index++) {
    fer_pool_release(pool, &room->arenas[index]);
  }
  fer_free(room->arenas);
  room->arenas = NULL;
  room->arena_count = 0;
  fer_pool_release(pool, &room->scratch);
  fer_pool_release(pool, &room->boundary);
  fer_pool_release(pool, &room->staging);
  room->version++;
}
