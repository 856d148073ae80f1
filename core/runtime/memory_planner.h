/* Packs buffers with known lifetimes into one arena. */
#ifndef FERRULE_CORE_RUNTIME_MEMORY_PLANNER_H_
#define FERRULE_CORE_RUNTIME_MEMORY_PLANNER_H_

#include "core/base/arena.h"

typedef struct fer_lifetime {
  size_t size;
  int first; /* the steps during which it is needed, both included */
  int last;
  size_t offset; /* the result, aligned to FER_ALIGNMENT */
} fer_lifetime;

typedef struct fer_arena_layout {
  size_t size;
  size_t largest_live_set; /* what no layout can go below */
} fer_arena_layout;

/* No buffer crosses a multiple of `span`, so that the arena can be a list of allocations of that
 * size. Takes time about linear in `count`. Its working memory is left in `temporary`. */
fer_status fer_plan_memory(fer_arena* temporary, fer_lifetime* const* buffers, size_t count,
                           int step_count, size_t span, fer_arena_layout* out_layout);

#endif
