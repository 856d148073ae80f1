#include "tests/support/watched_allocator.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

static void* allocate(void* context, uint64_t size, uint64_t alignment) {
  allocator_watch* watch = context;
  const int64_t call = watch->calls++;
  if (call >= watch->first_refused && call - watch->first_refused < watch->refused_count) {
    return NULL;
  }
  const int64_t held = atomic_fetch_add(&watch->held, (int64_t)size) + (int64_t)size;
  int64_t peak = watch->peak;
  while (held > peak && !atomic_compare_exchange_weak(&watch->peak, &peak, held)) {
  }
  void* memory = NULL;
  CHECK_EQUAL(posix_memalign(&memory, alignment, size), 0);
  /* An answer that depends on memory which was never written then changes from run to run. */
  return memset(memory, (int)(call % 251), size);
}

static void deallocate(void* context, void* memory, uint64_t size) {
  free(memory);
  atomic_fetch_sub(&((allocator_watch*)context)->held, (int64_t)size);
}

fer_status watched_allocator_create(allocator_watch* watch, uint64_t limit,
                                    fer_allocator** out_allocator) {
  return fer_allocator_create_custom(allocate, deallocate, NULL, watch, limit, out_allocator);
}

fer_allocator_stats stats_of(fer_allocator* allocator) {
  fer_allocator_stats stats = {.struct_size = sizeof stats};
  CHECK_EQUAL(fer_allocator_get_stats(allocator, &stats), FER_OK);
  return stats;
}
