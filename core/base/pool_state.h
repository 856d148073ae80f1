/* The inside of a pool, shared by its cache, its limit and its reservations. */
#ifndef FERRULE_CORE_BASE_POOL_STATE_H_
#define FERRULE_CORE_BASE_POOL_STATE_H_

#include "core/base/fork.h"
#include "core/base/pool.h"

enum { FER_CACHE_CAPACITY = 64 };

struct fer_pool {
  fer_object object;
  fer_memory_source source;
  fer_fork_guard guard;
  fer_mutex lock; /* guards what follows; never held while the source is called */
  fer_pool_stats stats;
  uint64_t promised;   /* bytes that the source is being asked for */
  uint64_t leaving;    /* bytes that are being handed back to it */
  uint64_t set_aside;  /* what is left in all reservations */
  uint64_t high_water; /* the most in use since the cache was last dropped */
  size_t cached_count;
  fer_block cache[FER_CACHE_CAPACITY]; /* oldest first */
  fer_mutex reclaimers_lock;           /* held while they are called, and taken before `lock` */
  fer_reclaimer* reclaimers;           /* changes under both locks */
};

bool fer_pool_is_of_system(const fer_pool* pool);

/* All that follows is called with the lock held. */

static inline void fer_raise_to(uint64_t* most, uint64_t value) {
  if (value > *most) {
    *most = value;
  }
}

/* Fails if `size` more bytes would pass the limit, even with the cache empty. */
fer_status fer_pool_check_limit(const fer_pool* pool, size_t size, const char* purpose);

/* Gives `block` the memory of a cached one, if one fits. */
bool fer_pool_reuse_cached(fer_pool* pool, fer_block* block);

/* These two may let go of the lock meanwhile. The first takes over a block that is no longer in
 * use. The second frees cached blocks until what is promised has room. */
void fer_pool_cache_or_free(fer_pool* pool, const fer_block* block, bool may_cache);
void fer_pool_make_room(fer_pool* pool);

/* Takes `size` bytes out of the reservation that the calling thread draws on, and returns that
 * retained. Returns NULL if there is none in this pool, or too little is left. */
fer_reservation* fer_reservation_take(fer_pool* pool, size_t size);

/* Puts a block's bytes back into its reservation, if it has one. */
void fer_reservation_refund(const fer_block* block);

#endif
