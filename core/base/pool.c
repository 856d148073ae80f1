#include <string.h>

#include "core/base/checked.h"
#include "core/base/meter.h"
#include "core/base/pool_state.h"
#include "core/base/text.h"

const char* fer_purpose_name(fer_purpose purpose) {
  static const char* const names[FER_PURPOSE_COUNT] = {
      "graph",   "weights", "packed weights", "plans",   "activations",
      "scratch", "staging", "tensors",        "sharing",
  };
  return names[purpose];
}

static void* allocate_from_system(void* context, size_t size, size_t alignment) {
  (void)context;
  (void)alignment;
  return fer_system_allocate(size);
}

static void free_to_system(void* context, void* memory, size_t size) {
  (void)context;
  fer_system_free(memory, size);
}

static fer_status fail_for_source(const char* cause, size_t size, fer_purpose purpose,
                                  uint64_t in_use) {
  fer_error_set(FER_OUT_OF_MEMORY,
                "out of memory: %s (%zu bytes) for %s could not be had, with %s in use: %s",
                fer_bytes_text(size).chars, size, fer_purpose_name(purpose),
                fer_bytes_text(in_use).chars, cause);
  fer_error_current()->shortage = (fer_shortage){
      .requested = size, .needed = in_use + size, .purpose = fer_purpose_name(purpose)};
  return FER_OUT_OF_MEMORY;
}

static const fer_memory_source system_source = {.allocate = allocate_from_system,
                                                .free = free_to_system};

/* Where the pool's own struct lives. */
static const fer_memory_source* home_of_pool(const fer_memory_source* source) {
  return source->allocate != NULL ? source : &system_source;
}

void* fer_pool_device(const fer_pool* pool) {
  return pool->source.allocate_on_device != NULL ? pool->source.context : NULL;
}

bool fer_pool_is_of_system(const fer_pool* pool) {
  return pool->source.allocate == allocate_from_system;
}

static void forget_other_threads(void* context) {
  fer_pool* pool = context;
  pool->promised = 0;
  pool->leaving = 0;
  fer_mutex_init(&pool->reclaimers_lock);
}

static void destroy_pool(void* self) {
  fer_pool* pool = self;
  const fer_memory_source source = pool->source;
  fer_pool_drop_cache(pool);
  fer_guarded_mutex_destroy(&pool->guard);
  fer_mutex_destroy(&pool->reclaimers_lock);
  const fer_memory_source* home = home_of_pool(&source);
  home->free(home->context, pool, sizeof *pool);
  if (source.destroy != NULL) {
    source.destroy(source.context);
  }
}

fer_status fer_pool_new(const fer_memory_source* source, uint64_t limit, fer_pool** out_pool) {
  source = source != NULL ? source : &system_source;
  const fer_memory_source* home = home_of_pool(source);
  fer_pool* pool = home->allocate(home->context, sizeof *pool, FER_ALIGNMENT);
  if (pool == NULL) {
    return fail_for_source("the allocator refused", sizeof *pool, FER_FOR_GRAPH, 0);
  }
  memset(pool, 0, sizeof *pool);
  fer_object_init(&pool->object, destroy_pool);
  pool->source = *source;
  pool->stats.limit = limit;
  pool->guard = (fer_fork_guard){.in_child = forget_other_threads, .context = pool};
  fer_mutex_init(&pool->reclaimers_lock);
  fer_guarded_mutex_init(&pool->lock, &pool->guard);
  *out_pool = pool;
  return FER_OK;
}

/* ---- With the lock held ---- */

static void count_in_use(fer_pool* pool, const fer_block* block) {
  fer_pool_stats* stats = &pool->stats;
  fer_meter_count(block->purpose, (int64_t)block->size);
  stats->in_use += block->size;
  stats->in_use_for[block->purpose] += block->size;
  fer_raise_to(&stats->peak, stats->in_use + pool->set_aside);
  fer_raise_to(&stats->peak_for[block->purpose], stats->in_use_for[block->purpose]);
  fer_raise_to(&pool->high_water, stats->in_use);
}

static fer_status call_source(const fer_memory_source* source, fer_block* block) {
  if (source->allocate == NULL) {
    return source->allocate_on_device(source->context, block->size, block->purpose, &block->memory);
  }
  block->memory = source->allocate(source->context, block->size, FER_ALIGNMENT);
  return block->memory != NULL ? FER_OK : fer_fail(FER_OUT_OF_MEMORY, "the allocator refused");
}

static fer_status ask_source(fer_pool* pool, fer_block* block) {
  pool->promised += block->size;
  fer_pool_make_room(pool);
  pool->stats.source_calls++;
  fer_mutex_unlock(&pool->lock);
  const fer_status status = call_source(&pool->source, block);
  fer_mutex_lock(&pool->lock);
  pool->promised -= block->size;
  if (status != FER_OK) {
    fer_reservation_refund(block);
  }
  if (status == FER_OUT_OF_MEMORY) {
    return fail_for_source(fer_error_current()->message, block->size, block->purpose,
                           pool->stats.in_use);
  }
  return status;
}

static fer_status acquire_locked(fer_pool* pool, fer_block* block) {
  block->reservation = fer_reservation_take(pool, block->size);
  if (block->reservation == NULL) {
    FER_TRY(fer_pool_check_limit(pool, block->size, fer_purpose_name(block->purpose)));
  }
  if (block->purpose < FER_FOR_ACTIVATIONS || !fer_pool_reuse_cached(pool, block)) {
    FER_TRY(ask_source(pool, block));
  }
  count_in_use(pool, block);
  return FER_OK;
}

/* ---- The interface ---- */

static fer_status try_acquire(fer_pool* pool, fer_block* block) {
  fer_mutex_lock(&pool->lock);
  const fer_status status = acquire_locked(pool, block);
  fer_mutex_unlock(&pool->lock);
  if (status != FER_OK) {
    fer_release(block->reservation);
  }
  return status;
}

fer_status fer_pool_acquire(fer_pool* pool, size_t size, fer_purpose purpose,
                            fer_block* out_block) {
  *out_block = (fer_block){0};
  if (size > SIZE_MAX / 2) {
    return fail_for_source("no address space is that large", size, purpose, 0);
  }
  fer_block block = {.size = fer_round_up(size > 0 ? size : 1, FER_ALIGNMENT), .purpose = purpose};
  fer_status status = try_acquire(pool, &block);
  if (status == FER_OUT_OF_MEMORY) {
    fer_pool_trim(pool);
    status = try_acquire(pool, &block);
  }
  FER_TRY(status);
  *out_block = block;
  return FER_OK;
}

static void give_back(fer_pool* pool, fer_block* block, bool may_cache) {
  if (block->memory == NULL) {
    return;
  }
  fer_mutex_lock(&pool->lock);
  pool->stats.in_use -= block->size;
  pool->stats.in_use_for[block->purpose] -= block->size;
  fer_reservation_refund(block);
  fer_meter_count(block->purpose, -(int64_t)block->size);
  fer_pool_cache_or_free(pool, block, may_cache);
  fer_mutex_unlock(&pool->lock);
  fer_release(block->reservation);
  *block = (fer_block){0};
}

void fer_pool_release(fer_pool* pool, fer_block* block) { give_back(pool, block, true); }

void fer_pool_discard(fer_pool* pool, fer_block* block) { give_back(pool, block, false); }

fer_pool_stats fer_pool_get_stats(fer_pool* pool) {
  fer_mutex_lock(&pool->lock);
  fer_pool_stats stats = pool->stats;
  /* Cached blocks can serve the reservations, so they do not count twice. */
  stats.in_use += pool->set_aside;
  stats.in_use_for[FER_FOR_ACTIVATIONS] += pool->set_aside;
  stats.cached -= stats.cached < pool->set_aside ? stats.cached : pool->set_aside;
  fer_mutex_unlock(&pool->lock);
  return stats;
}

void fer_pool_reset_peak(fer_pool* pool) {
  fer_mutex_lock(&pool->lock);
  pool->stats.peak = pool->stats.in_use + pool->set_aside;
  memcpy(pool->stats.peak_for, pool->stats.in_use_for, sizeof pool->stats.peak_for);
  fer_mutex_unlock(&pool->lock);
}

void fer_pool_count_mapped(fer_pool* pool, int64_t change) {
  fer_meter_count_mapped(change);
  fer_mutex_lock(&pool->lock);
  pool->stats.mapped += (uint64_t)change;
  fer_mutex_unlock(&pool->lock);
}
