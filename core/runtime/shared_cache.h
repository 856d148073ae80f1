/* Holds what calls share through fer_call_share(). Thread-safe. */
#ifndef FERRULE_CORE_RUNTIME_SHARED_CACHE_H_
#define FERRULE_CORE_RUNTIME_SHARED_CACHE_H_

#include "core/base/fork.h"
#include "core/runtime/kernel.h"

typedef struct fer_shared_cache {
  fer_pool* pool;
  bool estimating; /* packed weights are only counted on the meter */
  fer_fork_guard guard;
  fer_mutex lock;
  size_t bucket_count;
  struct fer_shared_entry** buckets;
} fer_shared_cache;

/* The cache lives in `arena`, and must be empty when that is cleared. */
fer_status fer_shared_cache_new(fer_arena* arena, size_t expected_count, bool estimating,
                                fer_shared_cache** out_cache);

/* The thing is held until `holder` is cleared. */
fer_status fer_shared_cache_get(fer_shared_cache* cache, const fer_shared_request* request,
                                fer_arena* holder, void** out_data);

#endif
