/* A caller's allocator that counts what it hands out, and can be made to refuse. Thread-safe. */
#ifndef FERRULE_TESTS_SUPPORT_WATCHED_ALLOCATOR_H_
#define FERRULE_TESTS_SUPPORT_WATCHED_ALLOCATOR_H_

#include <stdatomic.h>

#include "ferrule.h"

typedef struct allocator_watch {
  _Atomic int64_t calls;
  _Atomic int64_t held;
  _Atomic int64_t peak;
  int64_t first_refused; /* calls count from 0 */
  int64_t refused_count;
} allocator_watch;

fer_status watched_allocator_create(allocator_watch* watch, uint64_t limit,
                                    fer_allocator** out_allocator);

fer_allocator_stats stats_of(fer_allocator* allocator);

#endif
