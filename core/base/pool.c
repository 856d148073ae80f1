#include "core/base/pool.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/base/meter.h"
#include "core/base/platform.h"
#include "core/base/text.h"

enum { CACHE_CAPACITY = 64, CACHE_ALLOWANCE = 1 << 20 };

struct fer_pool {
  fer_object object;
  fer_memory_source source;
  fer_mutex lock; /* guards what follows; never held while the source is called */
  fer_pool_stats stats;
  uint64_t promised;   /* bytes that the source is being asked for */
  uint64_t set_aside;  /* what is left in all reservations */
  uint64_t high_water; /* the most in use since the cache was last dropped */
  size_t cached_count;
  fer_block cache[CACHE_CAPACITY]; /* oldest first */
  fer_mutex reclaimers_lock;
  fer_reclaimer* reclaimers;
};

struct fer_reservation {
  fer_object object; /* each block taken out of it holds a reference */
  fer_pool* pool;
  uint64_t remaining; /* guarded by the pool's lock, as `ended` is */
  bool ended;
};

static _Thread_local fer_reservation* drawn_on;

const char* fer_purpose_name(fer_purpose purpose) {
  static const char* const names[FER_PURPOSE_COUNT] = {
      "graph", "weights", "packed weights", "plans", "activations", "scratch", "staging", "tensors",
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

fer_status fer_fail_at_limit(const fer_shortage* shortage) {
  const fer_shortage figures = *shortage;
  fer_error_set(FER_OUT_OF_MEMORY,
                "out of memory: %s (%" PRIu64
                " bytes) for %s would pass the limit of %s; "
                "a limit of at least %s (%" PRIu64 " bytes) is needed",
                fer_bytes_text(figures.requested).chars, figures.requested, figures.purpose,
                fer_bytes_text(figures.limit).chars, fer_bytes_text(figures.needed).chars,
                figures.needed);
  fer_error_current()->shortage = figures;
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

static void destroy_pool(void* self) {
  fer_pool* pool = self;
  const fer_memory_source source = pool->source;
  fer_pool_drop_cache(pool);
  fer_mutex_destroy(&pool->lock);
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
  fer_mutex_init(&pool->lock);
  fer_mutex_init(&pool->reclaimers_lock);
  *out_pool = pool;
  return FER_OK;
}

/* ---- With the lock held ---- */

static void raise_to(uint64_t* most, uint64_t value) {
  if (value > *most) {
    *most = value;
  }
}

static bool is_reserved(const fer_pool* pool, size_t size) {
  return drawn_on != NULL && drawn_on->pool == pool && drawn_on->remaining >= size;
}

static void count_in_use(fer_pool* pool, const fer_block* block) {
  fer_pool_stats* stats = &pool->stats;
  fer_meter_count(block->purpose, (int64_t)block->size);
  stats->in_use += block->size;
  stats->in_use_for[block->purpose] += block->size;
  raise_to(&stats->peak, stats->in_use + pool->set_aside);
  raise_to(&stats->peak_for[block->purpose], stats->in_use_for[block->purpose]);
  raise_to(&pool->high_water, stats->in_use);
}

static fer_block take_cached(fer_pool* pool, size_t index) {
  const fer_block block = pool->cache[index];
  pool->cached_count--;
  memmove(&pool->cache[index], &pool->cache[index + 1],
          (pool->cached_count - index) * sizeof block);
  pool->stats.cached -= block.size;
  return block;
}

/* Under a limit only an exact fit will do, so that what a run needs never depends on history. */
static bool reuse_cached(fer_pool* pool, fer_block* block) {
  const size_t slack = pool->stats.limit == 0 && block->reservation == NULL ? block->size / 8 : 0;
  size_t best = CACHE_CAPACITY;
  size_t best_waste = slack + 1;
  for (size_t index = pool->cached_count; index > 0 && best_waste > 0; index--) {
    const size_t size = pool->cache[index - 1].size;
    const bool same_kind =
        fer_pool_device(pool) == NULL ||
        (pool->cache[index - 1].purpose == FER_FOR_STAGING) == (block->purpose == FER_FOR_STAGING);
    if (same_kind && size >= block->size && size - block->size < best_waste) {
      best = index - 1;
      best_waste = size - block->size;
    }
  }
  if (best == CACHE_CAPACITY) {
    return false;
  }
  const fer_block cached = take_cached(pool, best);
  block->memory = cached.memory;
  block->size = cached.size;
  return true;
}

/* Lets go of the lock meanwhile. The block counts as promised until the source has it back. */
static void free_unlocked(fer_pool* pool, fer_block block) {
  pool->promised += block.size;
  fer_mutex_unlock(&pool->lock);
  pool->source.free(pool->source.context, block.memory, block.size);
  fer_mutex_lock(&pool->lock);
  pool->promised -= block.size;
}

static uint64_t held_from_source(const fer_pool* pool) {
  return pool->stats.in_use + pool->stats.cached + pool->promised;
}

/* The cache may raise the total only a little above the most that was ever needed. */
static void shrink_cache(fer_pool* pool) {
  uint64_t ceiling = pool->high_water;
  raise_to(&ceiling, pool->stats.in_use + pool->promised);
  ceiling += (ceiling / 16) + CACHE_ALLOWANCE;
  if (pool->stats.limit != 0 && pool->stats.limit < ceiling) {
    ceiling = pool->stats.limit;
  }
  while (pool->cached_count > 0 && held_from_source(pool) > ceiling) {
    free_unlocked(pool, take_cached(pool, 0));
  }
}

/* What the limit has to cover even with the cache empty. */
static uint64_t committed(const fer_pool* pool) {
  return pool->stats.in_use + pool->promised + pool->set_aside;
}

static fer_status check_limit(const fer_pool* pool, size_t size, const char* purpose) {
  const uint64_t needed = committed(pool) + size;
  if (pool->stats.limit != 0 && needed > pool->stats.limit) {
    return fer_fail_at_limit(&(fer_shortage){size, pool->stats.limit, needed, purpose});
  }
  return FER_OK;
}

static void refund(fer_pool* pool, const fer_block* block) {
  if (block->reservation != NULL && !block->reservation->ended) {
    block->reservation->remaining += block->size;
    pool->set_aside += block->size;
  }
}

static fer_status call_source(const fer_memory_source* source, fer_block* block) {
  if (source->allocate == NULL) {
    return source->allocate_on_device(source->context, block->size,
                                      block->purpose == FER_FOR_STAGING, &block->memory);
  }
  block->memory = source->allocate(source->context, block->size, FER_ALIGNMENT);
  return block->memory != NULL ? FER_OK : fer_fail(FER_OUT_OF_MEMORY, "the allocator refused");
}

static fer_status ask_source(fer_pool* pool, fer_block* block) {
  pool->promised += block->size;
  shrink_cache(pool);
  pool->stats.source_calls++;
  fer_mutex_unlock(&pool->lock);
  const fer_status status = call_source(&pool->source, block);
  fer_mutex_lock(&pool->lock);
  pool->promised -= block->size;
  if (status != FER_OK) {
    refund(pool, block);
  }
  if (status == FER_OUT_OF_MEMORY) {
    return fail_for_source(fer_error_current()->message, block->size, block->purpose,
                           pool->stats.in_use);
  }
  return status;
}

static fer_status acquire_locked(fer_pool* pool, fer_block* block) {
  block->reservation = is_reserved(pool, block->size) ? drawn_on : NULL;
  if (block->reservation != NULL) {
    drawn_on->remaining -= block->size;
    pool->set_aside -= block->size;
  } else {
    FER_TRY(check_limit(pool, block->size, fer_purpose_name(block->purpose)));
  }
  if (block->purpose < FER_FOR_ACTIVATIONS || !reuse_cached(pool, block)) {
    FER_TRY(ask_source(pool, block));
  }
  fer_retain(block->reservation);
  count_in_use(pool, block);
  return FER_OK;
}

/* ---- The interface ---- */

static fer_status try_acquire(fer_pool* pool, fer_block* block) {
  fer_mutex_lock(&pool->lock);
  const fer_status status = acquire_locked(pool, block);
  fer_mutex_unlock(&pool->lock);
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

void fer_pool_release(fer_pool* pool, fer_block* block) {
  if (block->memory == NULL) {
    return;
  }
  fer_block unwanted = *block;
  fer_mutex_lock(&pool->lock);
  pool->stats.in_use -= block->size;
  pool->stats.in_use_for[block->purpose] -= block->size;
  refund(pool, block);
  fer_meter_count(block->purpose, -(int64_t)block->size);
  if (block->purpose >= FER_FOR_ACTIVATIONS) {
    unwanted = pool->cached_count == CACHE_CAPACITY ? take_cached(pool, 0) : (fer_block){0};
    pool->cache[pool->cached_count++] = *block;
    pool->stats.cached += block->size;
  }
  if (unwanted.memory != NULL) {
    free_unlocked(pool, unwanted);
  }
  fer_mutex_unlock(&pool->lock);
  fer_release(block->reservation);
  *block = (fer_block){0};
}

void fer_pool_drop_cache(fer_pool* pool) {
  fer_mutex_lock(&pool->lock);
  while (pool->cached_count > 0) {
    free_unlocked(pool, take_cached(pool, pool->cached_count - 1));
  }
  pool->high_water = pool->stats.in_use;
  fer_mutex_unlock(&pool->lock);
  if (pool->source.allocate == allocate_from_system) {
    fer_system_trim();
  }
}

void fer_pool_trim(fer_pool* pool) {
  fer_mutex_lock(&pool->reclaimers_lock);
  for (fer_reclaimer* reclaimer = pool->reclaimers; reclaimer != NULL;
       reclaimer = reclaimer->next) {
    reclaimer->reclaim(reclaimer->context);
  }
  fer_mutex_unlock(&pool->reclaimers_lock);
  fer_pool_drop_cache(pool);
}

static fer_status try_set_limit(fer_pool* pool, uint64_t limit) {
  fer_mutex_lock(&pool->lock);
  while (limit != 0 && pool->cached_count > 0 && held_from_source(pool) > limit) {
    free_unlocked(pool, take_cached(pool, 0));
  }
  const uint64_t total = committed(pool);
  const bool fits = limit == 0 || total <= limit;
  if (fits) {
    pool->stats.limit = limit;
    if (limit != 0 && pool->stats.peak > limit) {
      pool->stats.peak = pool->stats.in_use + pool->set_aside;
    }
  }
  fer_mutex_unlock(&pool->lock);
  if (fits) {
    return FER_OK;
  }
  fer_error_set(FER_OUT_OF_MEMORY,
                "cannot lower the limit to %s: %s (%" PRIu64
                " bytes) is in use and cannot be "
                "evicted; release sessions or tensors first",
                fer_bytes_text(limit).chars, fer_bytes_text(total).chars, total);
  fer_error_current()->shortage = (fer_shortage){.limit = limit, .needed = total, .purpose = ""};
  return FER_OUT_OF_MEMORY;
}

fer_status fer_pool_set_limit(fer_pool* pool, uint64_t limit) {
  if (try_set_limit(pool, limit) == FER_OK) {
    return FER_OK;
  }
  fer_pool_trim(pool);
  return try_set_limit(pool, limit);
}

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

void fer_pool_add_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer) {
  fer_mutex_lock(&pool->reclaimers_lock);
  reclaimer->next = pool->reclaimers;
  pool->reclaimers = reclaimer;
  fer_mutex_unlock(&pool->reclaimers_lock);
}

void fer_pool_remove_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer) {
  fer_mutex_lock(&pool->reclaimers_lock);
  fer_reclaimer** link = &pool->reclaimers;
  while (*link != NULL && *link != reclaimer) {
    link = &(*link)->next;
  }
  if (*link != NULL) {
    *link = reclaimer->next;
  }
  fer_mutex_unlock(&pool->reclaimers_lock);
}

/* ---- Reservations ---- */

static fer_status try_set_aside(fer_reservation* reservation, size_t size) {
  fer_pool* pool = reservation->pool;
  fer_mutex_lock(&pool->lock);
  const fer_status status = check_limit(pool, size, "the reservation for the given bounds");
  if (status == FER_OK) {
    reservation->remaining = size;
    pool->set_aside += size;
    raise_to(&pool->stats.peak, pool->stats.in_use + pool->set_aside);
  }
  fer_mutex_unlock(&pool->lock);
  return status;
}

fer_status fer_reservation_new(fer_pool* pool, size_t size, fer_reservation** out_reservation) {
  fer_reservation* reservation = NULL;
  FER_TRY(fer_allocate(pool, sizeof *reservation, FER_FOR_GRAPH, (void*)&reservation));
  fer_object_init(&reservation->object, fer_free);
  reservation->pool = pool;
  fer_status status = try_set_aside(reservation, size);
  if (status != FER_OK) {
    fer_pool_trim(pool);
    status = try_set_aside(reservation, size);
  }
  if (status != FER_OK) {
    fer_release(reservation);
    return status;
  }
  *out_reservation = reservation;
  return FER_OK;
}

void fer_reservation_end(fer_reservation* reservation) {
  if (reservation == NULL) {
    return;
  }
  fer_pool* pool = reservation->pool;
  fer_mutex_lock(&pool->lock);
  pool->set_aside -= reservation->remaining;
  reservation->remaining = 0;
  reservation->ended = true;
  fer_mutex_unlock(&pool->lock);
  fer_release(reservation);
}

fer_reservation* fer_reservation_draw_on(fer_reservation* reservation) {
  fer_reservation* before = drawn_on;
  drawn_on = reservation;
  return before;
}
