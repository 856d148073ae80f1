#include "core/base/fork.h"

static fer_mutex list_lock = FER_MUTEX_INIT;
static fer_fork_guard* guards;

static void lock_all(void) {
  fer_mutex_lock(&list_lock);
  for (const fer_fork_guard* guard = guards; guard != NULL; guard = guard->next) {
    fer_mutex_lock(guard->mutex);
  }
}

static void unlock_all(void) {
  for (const fer_fork_guard* guard = guards; guard != NULL; guard = guard->next) {
    fer_mutex_unlock(guard->mutex);
  }
  fer_mutex_unlock(&list_lock);
}

static void start_child(void) {
  for (const fer_fork_guard* guard = guards; guard != NULL; guard = guard->next) {
    if (guard->in_child != NULL) {
      guard->in_child(guard->context);
    }
  }
  unlock_all();
}

static void add_handlers(void) { pthread_atfork(lock_all, unlock_all, start_child); }

void fer_guarded_mutex_init(fer_mutex* mutex, fer_fork_guard* guard) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, add_handlers);
  fer_mutex_init(mutex);
  guard->mutex = mutex;
  fer_mutex_lock(&list_lock);
  guard->next = guards;
  if (guards != NULL) {
    guards->previous = guard;
  }
  guards = guard;
  fer_mutex_unlock(&list_lock);
}

void fer_guarded_mutex_destroy(fer_fork_guard* guard) {
  fer_mutex_lock(&list_lock);
  *(guard->previous != NULL ? &guard->previous->next : &guards) = guard->next;
  if (guard->next != NULL) {
    guard->next->previous = guard->previous;
  }
  fer_mutex_unlock(&list_lock);
  fer_mutex_destroy(guard->mutex);
}
