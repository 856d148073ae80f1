/* The one allocator interface: a hard limit, statistics and a cache of freed blocks, over a source
 * of host or device memory. Everything here is thread-safe. */
#ifndef FERRULE_CORE_BASE_POOL_H_
#define FERRULE_CORE_BASE_POOL_H_

#include <stdbool.h>

#include "core/base/object.h"
#include "core/base/status.h"

enum { FER_ALIGNMENT = 64 };

typedef enum fer_purpose {
  FER_FOR_GRAPH,          /* nodes, kernels and other bookkeeping */
  FER_FOR_WEIGHTS,        /* constants that are not mapped from a file */
  FER_FOR_PACKED_WEIGHTS, /* copies in a kernel's layout; can be rebuilt */
  FER_FOR_PLANS,          /* per-shape state; can be rebuilt */
  FER_FOR_ACTIVATIONS,    /* from here on, freed blocks are cached */
  FER_FOR_SCRATCH,
  FER_FOR_STAGING,
  FER_FOR_TENSORS, /* outputs, and tensors that the application creates */
  FER_FOR_SHARING, /* a device's memory that another API or process can open */
  FER_PURPOSE_COUNT,
} fer_purpose;

const char* fer_purpose_name(fer_purpose purpose);

/* Where a pool gets its memory. For a device, the pointers are the backend's buffer objects. */
typedef struct fer_memory_source {
  void* context;
  void* (*allocate)(void* context, size_t size, size_t alignment); /* NULL on failure */
  void (*free)(void* context, void* memory, size_t size);
  void (*destroy)(void* context); /* optional; called once nothing is left allocated */
  /* A device's source has this in place of `allocate`, and its fer_device as the context. */
  fer_status (*allocate_on_device)(void* context, size_t size, fer_purpose purpose,
                                   void** out_buffer);
} fer_memory_source;

typedef struct fer_pool_stats {
  uint64_t in_use;
  uint64_t cached;
  uint64_t peak;         /* the most in use since it was reset, or a limit below it was set */
  uint64_t limit;        /* 0 for none; covers in_use + cached */
  uint64_t mapped;       /* bytes of mapped files, which the limit does not cover */
  uint64_t source_calls; /* allocations asked of the source so far */
  uint64_t in_use_for[FER_PURPOSE_COUNT];
  uint64_t peak_for[FER_PURPOSE_COUNT];
} fer_pool_stats;

typedef struct fer_pool fer_pool; /* counted */

/* `source` may be NULL for the system's memory; it is copied. On failure its
 * `destroy` is not called. */
fer_status fer_pool_new(const fer_memory_source* source, uint64_t limit, fer_pool** out_pool);

/* The fer_device whose memory it hands out; NULL for host memory. */
void* fer_pool_device(const fer_pool* pool);

fer_pool_stats fer_pool_get_stats(fer_pool* pool);
void fer_pool_reset_peak(fer_pool* pool);

/* Evicts as needed. If more than `limit` stays in use, fails and keeps the old limit. */
fer_status fer_pool_set_limit(fer_pool* pool, uint64_t limit);

/* Evicts all that can be rebuilt, and gives every cached block back to the source. */
void fer_pool_trim(fer_pool* pool);

/* Gives every cached block back to the source, and evicts nothing. */
void fer_pool_drop_cache(fer_pool* pool);

/* Adds `change` bytes to the `mapped` statistic. */
void fer_pool_count_mapped(fer_pool* pool, int64_t change);

/* A part of a pool's limit that is set aside, and counts as in use. Only a thread that draws on it
 * can take blocks out of it, and they go back into it when they are released. */
typedef struct fer_reservation fer_reservation;

FER_MUST_CHECK fer_status fer_reservation_new(fer_pool* pool, size_t size,
                                              fer_reservation** out_reservation);

/* Gives the unused part back. NULL is ignored. */
void fer_reservation_end(fer_reservation* reservation);

/* Has the calling thread draw on `reservation`, or on none for NULL. Returns the one before. */
fer_reservation* fer_reservation_draw_on(fer_reservation* reservation);

typedef struct fer_block {
  void* memory; /* NULL for no block */
  size_t size;
  fer_purpose purpose;
  fer_reservation* reservation; /* the one it was taken out of, if any */
} fer_block;

/* Returns a block of at least `size` bytes, aligned to FER_ALIGNMENT. Cached blocks are released,
 * then reclaimers are called, before the limit is allowed to fail a request. So never call this
 * with a lock held that a reclaimer takes. The caller keeps the pool alive. */
FER_MUST_CHECK fer_status fer_pool_acquire(fer_pool* pool, size_t size, fer_purpose purpose,
                                           fer_block* out_block);

/* Returns `*block`, if there is one, and empties it. */
void fer_pool_release(fer_pool* pool, fer_block* block);

/* The same for a block that must not be handed out again, since others may still see it. */
void fer_pool_discard(fer_pool* pool, fer_block* block);

/* Something that holds memory which it can rebuild. `reclaim` frees it, and must not allocate. */
typedef struct fer_reclaimer {
  void (*reclaim)(void* context);
  void* context;
  struct fer_reclaimer* next;
} fer_reclaimer;

void fer_pool_add_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer);
/* Waits for a call in progress. Harmless if the reclaimer was never added. */
void fer_pool_remove_reclaimer(fer_pool* pool, fer_reclaimer* reclaimer);

/* Stores a pointer to `size` zeroed, aligned bytes of a host pool in the pointer variable at
 * `out_pointer`. The allocation keeps its pool alive. */
FER_MUST_CHECK fer_status fer_allocate(fer_pool* pool, size_t size, fer_purpose purpose,
                                       void* out_pointer);
/* The same, without zeroing. */
FER_MUST_CHECK fer_status fer_allocate_dirty(fer_pool* pool, size_t size, fer_purpose purpose,
                                             void* out_pointer);
/* Frees what either of those returned. NULL is ignored. */
void fer_free(void* pointer);

/* What such an allocation of `size` bytes takes from its pool. */
size_t fer_allocation_size(size_t size);

/* Records that a limit was met, and returns FER_OUT_OF_MEMORY. */
fer_status fer_fail_at_limit(const fer_shortage* shortage);

#endif
