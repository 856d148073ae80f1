/* Locks that survive fork(). The forking thread takes every guarded mutex first, so the child never
 * finds one locked, or its data half changed, by a thread that it does not have. */
#ifndef FERRULE_CORE_BASE_FORK_H_
#define FERRULE_CORE_BASE_FORK_H_

#include "core/base/platform.h"

typedef struct fer_fork_guard {
  fer_mutex* mutex;
  void (*in_child)(void* context); /* optional; forgets what other threads were doing */
  void* context;
  struct fer_fork_guard* previous;
  struct fer_fork_guard* next;
} fer_fork_guard;

/* Initialises `mutex`, and guards it. While it is held, a thread must take no other lock and make
 * no callback. `guard` is zeroed but for `in_child` and `context`. */
void fer_guarded_mutex_init(fer_mutex* mutex, fer_fork_guard* guard);
void fer_guarded_mutex_destroy(fer_fork_guard* guard);

#endif
