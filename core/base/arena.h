/* Memory for objects with one lifetime, freed all at once. Not thread-safe. */
#ifndef FERRULE_CORE_BASE_ARENA_H_
#define FERRULE_CORE_BASE_ARENA_H_

#include "core/base/pool.h"

typedef struct fer_arena {
  fer_pool* pool;
  fer_purpose purpose;
  struct fer_arena_chunk* chunks;
  struct fer_arena_cleanup* cleanups;
  char* next;
  size_t remaining;
  size_t total; /* bytes taken from the pool */
} fer_arena;

/* Allocates nothing. The caller keeps `pool` alive. */
fer_arena fer_arena_make(fer_pool* pool, fer_purpose purpose);

/* Runs the clean-ups, newest first, and frees everything. The arena can then be used again. */
void fer_arena_clear(fer_arena* arena);

/* Stores a pointer to `count` zeroed items, aligned to 16 bytes and never NULL, in the pointer
 * variable at `out_pointer`. */
FER_MUST_CHECK fer_status fer_arena_allocate(fer_arena* arena, size_t count, size_t item_size,
                                             void* out_pointer);

/* FER_TRY(fer_arena_new(arena, count, &items)) takes the item size from the pointer's type. */
#define fer_arena_new(arena, count, out_pointer) \
  fer_arena_allocate((arena), (size_t)(count), sizeof(**(out_pointer)), (void*)(out_pointer))

/* Copies `size` bytes and adds a NUL. */
FER_MUST_CHECK fer_status fer_arena_copy_text(fer_arena* arena, const char* text, size_t size,
                                              const char** out_text);

/* Makes room for one more item in the array at `*items_pointer`, which holds `count` items and was
 * grown only by this function (or is NULL with a count of 0). */
FER_MUST_CHECK fer_status fer_arena_grow(fer_arena* arena, size_t count, size_t item_size,
                                         void* items_pointer);

/* Calls `cleanup(argument)` when the arena is cleared; or at once, if this call fails. */
FER_MUST_CHECK fer_status fer_arena_defer(fer_arena* arena, void (*cleanup)(void*), void* argument);

#endif
