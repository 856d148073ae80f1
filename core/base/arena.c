#include "core/base/arena.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/base/poison.h"

enum { ITEM_ALIGNMENT = 16, SMALLEST_CHUNK = 1 << 10, LARGEST_CHUNK = 256 << 10 };
enum { GAP = FER_CHECKS_ADDRESSES ? ITEM_ALIGNMENT : 0 };

typedef struct fer_arena_chunk {
  _Alignas(ITEM_ALIGNMENT) fer_block block;
  struct fer_arena_chunk* next;
} chunk;

typedef struct fer_arena_cleanup {
  void (*function)(void*);
  void* argument;
  struct fer_arena_cleanup* next;
} cleanup_entry;

fer_arena fer_arena_make(fer_pool* pool, fer_purpose purpose) {
  return (fer_arena){.pool = pool, .purpose = purpose};
}

void fer_arena_clear(fer_arena* arena) {
  /* The arena itself may live in one of its chunks. */
  const fer_arena old = *arena;
  *arena = fer_arena_make(old.pool, old.purpose);
  for (const cleanup_entry* entry = old.cleanups; entry != NULL; entry = entry->next) {
    entry->function(entry->argument);
  }
  for (const chunk* current = old.chunks; current != NULL;) {
    fer_block block = current->block;
    current = current->next;
    fer_unpoison(block.memory, block.size);
    fer_pool_release(old.pool, &block);
  }
}

static fer_status add_chunk(fer_arena* arena, size_t size, char** out_room) {
  fer_block block;
  FER_TRY(fer_pool_acquire(arena->pool, sizeof(chunk) + size, arena->purpose, &block));
  chunk* added = block.memory;
  *added = (chunk){block, arena->chunks};
  arena->chunks = added;
  arena->total += block.size;
  *out_room = (char*)(added + 1);
  fer_poison(*out_room, block.size - sizeof(chunk));
  return FER_OK;
}

static fer_status take(fer_arena* arena, size_t size, char** out_bytes) {
  if (size > arena->remaining) {
    /* Chunks grow with the arena, so that the unused end of the last stays a small part of it. */
    const size_t usual =
        (size_t)fer_clamp((int64_t)arena->total / 4, SMALLEST_CHUNK, LARGEST_CHUNK);
    if (size > usual / 2) {
      return add_chunk(arena, size, out_bytes);
    }
    FER_TRY(add_chunk(arena, usual, &arena->next));
    arena->remaining = usual;
  }
  *out_bytes = arena->next;
  arena->next += size;
  arena->remaining -= size;
  return FER_OK;
}

fer_status fer_arena_allocate(fer_arena* arena, size_t count, size_t item_size, void* out_pointer) {
  size_t size = 0;
  if (!fer_checked_multiply(count, item_size, &size) || size > SIZE_MAX / 2) {
    return fer_fail(FER_OUT_OF_MEMORY, "out of memory: %zu items of %zu bytes for %s", count,
                    item_size, fer_purpose_name(arena->purpose));
  }
  char* bytes = NULL;
  FER_TRY(take(arena, fer_round_up(size > 0 ? size : 1, ITEM_ALIGNMENT) + GAP, &bytes));
  fer_unpoison(bytes, size);
  memset(bytes, 0, size);
  memcpy(out_pointer, (const void*)&bytes, sizeof bytes);
  return FER_OK;
}

fer_status fer_arena_copy_text(fer_arena* arena, const char* text, size_t size,
                               const char** out_text) {
  char* copy = NULL;
  FER_TRY(fer_arena_new(arena, size + 1, &copy));
  if (size > 0) {
    memcpy(copy, text, size);
  }
  *out_text = copy;
  return FER_OK;
}

fer_status fer_arena_grow(fer_arena* arena, size_t count, size_t item_size, void* items_pointer) {
  enum { FIRST_CAPACITY = 4 };
  const bool is_power_of_two = (count & (count - 1)) == 0;
  if (count > 0 && (count < FIRST_CAPACITY || !is_power_of_two)) {
    return FER_OK;
  }
  void* old = NULL;
  void* grown = NULL;
  memcpy((void*)&old, items_pointer, sizeof old);
  FER_TRY(
      fer_arena_allocate(arena, count > 0 ? 2 * count : FIRST_CAPACITY, item_size, (void*)&grown));
  if (count > 0) {
    memcpy(grown, old, count * item_size);
  }
  memcpy(items_pointer, (const void*)&grown, sizeof grown);
  return FER_OK;
}

fer_status fer_arena_defer(fer_arena* arena, void (*cleanup)(void*), void* argument) {
  cleanup_entry* entry = NULL;
  const fer_status status = fer_arena_new(arena, 1, &entry);
  if (status != FER_OK) {
    cleanup(argument);
    return status;
  }
  *entry = (cleanup_entry){cleanup, argument, arena->cleanups};
  arena->cleanups = entry;
  return FER_OK;
}
