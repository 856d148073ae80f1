/* A pool's limit, and the eviction that upholds it. */
#include <inttypes.h>

#include "core/base/pool_state.h"
#include "core/base/text.h"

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

/* What the limit has to cover even with the cache empty. */
static uint64_t committed(const fer_pool* pool) {
  return pool->stats.in_use + pool->promised + pool->set_aside;
}

fer_status fer_pool_check_limit(const fer_pool* pool, size_t size, const char* purpose) {
  const uint64_t needed = committed(pool) + size;
  if (pool->stats.limit != 0 && needed > pool->stats.limit) {
    return fer_fail_at_limit(&(fer_shortage){size, pool->stats.limit, needed, purpose});
  }
  return FER_OK;
}

static fer_status try_set_limit(fer_pool* pool, uint64_t limit) {
  fer_mutex_lock(&pool->lock);
  const uint64_t total = committed(pool);
  const bool fits = limit == 0 || total <= limit;
  if (fits) {
    pool->stats.limit = limit;
    if (limit != 0 && pool->stats.peak > limit) {
      pool->stats.peak = pool->stats.in_use + pool->set_aside;
    }
    fer_pool_make_room(pool);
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

void fer_pool_trim(fer_pool* pool) {
  fer_mutex_lock(&pool->reclaimers_lock);
  for (fer_reclaimer* reclaimer = pool->reclaimers; reclaimer != NULL;
       reclaimer = reclaimer->next) {
    reclaimer->reclaim(reclaimer->context);
  }
  fer_mutex_unlock(&pool->reclaimers_lock);
  fer_pool_drop_cache(pool);
}

void fer_pool_add_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer) {
  fer_mutex_lock(&pool->reclaimers_lock);
  fer_mutex_lock(&pool->lock);
  reclaimer->next = pool->reclaimers;
  pool->reclaimers = reclaimer;
  fer_mutex_unlock(&pool->lock);
  fer_mutex_unlock(&pool->reclaimers_lock);
}

void fer_pool_remove_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer) {
  fer_mutex_lock(&pool->reclaimers_lock);
  fer_mutex_lock(&pool->lock);
  fer_reclaimer** link = &pool->reclaimers;
  while (*link != NULL && *link != reclaimer) {
    link = &(*link)->next;
  }
  if (*link != NULL) {
    *link = reclaimer->next;
  }
  fer_mutex_unlock(&pool->lock);
  fer_mutex_unlock(&pool->reclaimers_lock);
}
