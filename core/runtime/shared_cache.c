#include "core/runtime/shared_cache.h"

#include <string.h>

#include "core/base/meter.h"

typedef struct fer_shared_entry {
  struct fer_shared_entry* next;
  fer_shared_cache* cache;
  size_t bucket;
  size_t holders;
  fer_shared_request request; /* with the key below, and no context */
  void* data;
  char key[];
} entry;

static void destroy_lock(void* cache) {
  fer_guarded_mutex_destroy(&((fer_shared_cache*)cache)->guard);
}

fer_status fer_shared_cache_new(fer_arena* arena, size_t expected_count, bool estimating,
                                fer_shared_cache** out_cache) {
  fer_shared_cache* cache = NULL;
  FER_TRY(fer_arena_new(arena, 1, &cache));
  cache->pool = arena->pool;
  cache->estimating = estimating;
  cache->bucket_count = (2 * expected_count) + 1;
  FER_TRY(fer_arena_new(arena, cache->bucket_count, &cache->buckets));
  fer_guarded_mutex_init(&cache->lock, &cache->guard);
  FER_TRY(fer_arena_defer(arena, destroy_lock, cache));
  *out_cache = cache;
  return FER_OK;
}

static bool same_request(const fer_shared_request* a, const fer_shared_request* b) {
  return a->source == b->source && a->fill == b->fill && a->size == b->size &&
         a->key_size == b->key_size &&
         (a->key_size == 0 || memcmp(a->key, b->key, a->key_size) == 0);
}

/* Adds a holder to the entry for `request`. If there is none, `fresh` becomes it, unless NULL. */
static entry* hold(fer_shared_cache* cache, size_t bucket, const fer_shared_request* request,
                   entry* fresh) {
  fer_mutex_lock(&cache->lock);
  entry* found = cache->buckets[bucket];
  while (found != NULL && !same_request(&found->request, request)) {
    found = found->next;
  }
  if (found == NULL && fresh != NULL) {
    fresh->next = cache->buckets[bucket];
    cache->buckets[bucket] = fresh;
    found = fresh;
  }
  if (found != NULL) {
    found->holders++;
  }
  fer_mutex_unlock(&cache->lock);
  return found;
}

static void destroy_entry(entry* self) {
  if (self->data == NULL) {
    fer_meter_count(self->request.purpose, -(int64_t)fer_allocation_size(self->request.size));
  } else if (self->request.destroy != NULL) {
    self->request.destroy(self->data);
  }
  fer_free(self->data);
  fer_free(self);
}

static void let_go(void* argument) {
  entry* self = argument;
  fer_shared_cache* cache = self->cache;
  fer_mutex_lock(&cache->lock);
  const bool was_last = --self->holders == 0;
  if (was_last) {
    entry** link = &cache->buckets[self->bucket];
    while (*link != self) {
      link = &(*link)->next;
    }
    *link = self->next;
  }
  fer_mutex_unlock(&cache->lock);
  if (was_last) {
    destroy_entry(self);
  }
}

static fer_status fill_entry(entry* self, const fer_shared_request* request) {
  if (self->cache->estimating && request->purpose == FER_FOR_PACKED_WEIGHTS) {
    fer_meter_count(request->purpose, (int64_t)fer_allocation_size(request->size));
    return FER_OK;
  }
  FER_TRY(
      fer_allocate_dirty(self->cache->pool, request->size, request->purpose, (void*)&self->data));
  return request->fill(request->context, self->data);
}

static fer_status make_entry(fer_shared_cache* cache, size_t bucket,
                             const fer_shared_request* request, entry** out_entry) {
  entry* made = NULL;
  FER_TRY(fer_allocate(cache->pool, sizeof *made + request->key_size, FER_FOR_PLANS, (void*)&made));
  made->cache = cache;
  made->bucket = bucket;
  made->request = *request;
  made->request.key = made->key;
  made->request.context = NULL;
  if (request->key_size > 0) {
    memcpy(made->key, request->key, request->key_size);
  }
  const fer_status status = fill_entry(made, request);
  if (status != FER_OK) {
    fer_free(made->data);
    fer_free(made);
    return status;
  }
  *out_entry = made;
  return FER_OK;
}

fer_status fer_shared_cache_get(fer_shared_cache* cache, const fer_shared_request* request,
                                fer_arena* holder, void** out_data) {
  const uint64_t hash = fer_hash(request->key, request->key_size) ^
                        fer_hash((const void*)&request->source, sizeof request->source);
  const size_t bucket = (size_t)(hash % cache->bucket_count);
  entry* found = hold(cache, bucket, request, NULL);
  if (found == NULL) {
    /* Made without the lock, so another thread may get there first. */
    entry* fresh = NULL;
    FER_TRY(make_entry(cache, bucket, request, &fresh));
    found = hold(cache, bucket, request, fresh);
    if (found != fresh) {
      destroy_entry(fresh);
    }
  }
  *out_data = found->data;
  return fer_arena_defer(holder, let_go, found);
}
