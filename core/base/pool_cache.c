/* The freed blocks that a pool keeps for reuse. */
#include <string.h>

#include "core/base/poison.h"
#include "core/base/pool_state.h"

enum { CACHE_ALLOWANCE = 1 << 20, LONGEST_WAIT_NANOSECONDS = 1000 * 1000 * 1000 };

static fer_block take_cached(fer_pool* pool, size_t index) {
  const fer_block block = pool->cache[index];
  pool->cached_count--;
  memmove(&pool->cache[index], &pool->cache[index + 1],
          (pool->cached_count - index) * sizeof block);
  pool->stats.cached -= block.size;
  if (fer_pool_device(pool) == NULL) {
    fer_unpoison(block.memory, block.size);
  }
  return block;
}

/* On a device, staging and sharing each have a kind of memory to themselves. */
static fer_purpose kind_of(const fer_block* block) {
  const bool is_special = block->purpose == FER_FOR_STAGING || block->purpose == FER_FOR_SHARING;
  return is_special ? block->purpose : FER_FOR_TENSORS;
}

/* Under a limit only an exact fit will do, so that what a run needs never depends on history. */
bool fer_pool_reuse_cached(fer_pool* pool, fer_block* block) {
  const size_t slack = pool->stats.limit == 0 && block->reservation == NULL ? block->size / 8 : 0;
  size_t best = FER_CACHE_CAPACITY;
  size_t best_waste = slack + 1;
  for (size_t index = pool->cached_count; index > 0 && best_waste > 0; index--) {
    const size_t size = pool->cache[index - 1].size;
    const bool same_kind =
        fer_pool_device(pool) == NULL || kind_of(&pool->cache[index - 1]) == kind_of(block);
    if (same_kind && size >= block->size && size - block->size < best_waste) {
      best = index - 1;
      best_waste = size - block->size;
    }
  }
  if (best == FER_CACHE_CAPACITY) {
    return false;
  }
  const fer_block cached = take_cached(pool, best);
  block->memory = cached.memory;
  block->size = cached.size;
  return true;
}

static void free_unlocked(fer_pool* pool, fer_block block) {
  pool->leaving += block.size;
  fer_mutex_unlock(&pool->lock);
  pool->source.free(pool->source.context, block.memory, block.size);
  fer_mutex_lock(&pool->lock);
  pool->leaving -= block.size;
}

void fer_pool_cache_or_free(fer_pool* pool, const fer_block* block, bool may_cache) {
  fer_block unwanted = *block;
  if (may_cache && block->purpose >= FER_FOR_ACTIVATIONS) {
    unwanted = pool->cached_count == FER_CACHE_CAPACITY ? take_cached(pool, 0) : (fer_block){0};
    pool->cache[pool->cached_count++] = *block;
    pool->stats.cached += block->size;
    if (fer_pool_device(pool) == NULL) {
      fer_poison(block->memory, block->size);
    }
  }
  if (unwanted.memory != NULL) {
    free_unlocked(pool, unwanted);
  }
}

static uint64_t staying(const fer_pool* pool) {
  return pool->stats.in_use + pool->stats.cached + pool->promised;
}

/* The cache may raise the total only a little above the most that was ever needed. */
static bool is_overfull(const fer_pool* pool) {
  uint64_t ceiling = pool->high_water;
  fer_raise_to(&ceiling, pool->stats.in_use + pool->promised);
  ceiling += (ceiling / 16) + CACHE_ALLOWANCE;
  if (pool->stats.limit != 0 && pool->stats.limit < ceiling) {
    ceiling = pool->stats.limit;
  }
  return staying(pool) > ceiling;
}

/* What another thread is freeing still counts at the source, so under a limit it is awaited. Not
 * for ever: a caller's `free` may need a lock that this thread holds. */
void fer_pool_make_room(fer_pool* pool) {
  int64_t deadline = 0;
  for (;;) {
    if (pool->cached_count > 0 && is_overfull(pool)) {
      free_unlocked(pool, take_cached(pool, 0));
      continue;
    }
    if (pool->stats.limit == 0 || pool->leaving == 0 ||
        staying(pool) + pool->leaving <= pool->stats.limit) {
      return;
    }
    deadline = deadline != 0 ? deadline : fer_now() + LONGEST_WAIT_NANOSECONDS;
    if (fer_now() > deadline) {
      return;
    }
    fer_mutex_unlock(&pool->lock);
    fer_thread_yield();
    fer_mutex_lock(&pool->lock);
  }
}

void fer_pool_drop_cache(fer_pool* pool) {
  fer_mutex_lock(&pool->lock);
  for (size_t left = pool->cached_count; left > 0 && pool->cached_count > 0; left--) {
    free_unlocked(pool, take_cached(pool, 0));
  }
  pool->high_water = pool->stats.in_use;
  fer_mutex_unlock(&pool->lock);
  if (fer_pool_is_of_system(pool)) {
    fer_system_trim();
  }
}
