#define _GNU_SOURCE
#include "core/base/platform.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000000000 };

void fer_mutex_init(fer_mutex* mutex) { pthread_mutex_init(mutex, NULL); }
void fer_mutex_destroy(fer_mutex* mutex) { pthread_mutex_destroy(mutex); }
void fer_mutex_lock(fer_mutex* mutex) { pthread_mutex_lock(mutex); }
void fer_mutex_unlock(fer_mutex* mutex) { pthread_mutex_unlock(mutex); }

void fer_condition_init(fer_condition* condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

void fer_condition_destroy(fer_condition* condition) { pthread_cond_destroy(condition); }

void fer_condition_wait(fer_condition* condition, fer_mutex* mutex) {
  pthread_cond_wait(condition, mutex);
}

bool fer_condition_wait_until(fer_condition* condition, fer_mutex* mutex, int64_t deadline) {
  const struct timespec time = {.tv_sec = (time_t)(deadline / NANOSECONDS_PER_SECOND),
                                .tv_nsec = (long)(deadline % NANOSECONDS_PER_SECOND)};
  return pthread_cond_timedwait(condition, mutex, &time) != ETIMEDOUT;
}

void fer_condition_wake_all(fer_condition* condition) { pthread_cond_broadcast(condition); }

void fer_call_once(fer_once* once, void (*function)(void)) { pthread_once(once, function); }

fer_status fer_thread_start(void* (*entry)(void*), void* argument, fer_thread* out_thread) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t index = 0; index < FER_COUNT_OF(faults); index++) {
    sigdelset(&blocked, faults[index]);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  const int error = pthread_create(out_thread, NULL, entry, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error != 0) {
    return fer_fail(FER_OUT_OF_MEMORY, "the system refused to start a thread (error %d)", error);
  }
  return FER_OK;
}

void fer_thread_join(fer_thread thread) { pthread_join(thread, NULL); }
void fer_thread_detach(fer_thread thread) { pthread_detach(thread); }
void fer_thread_yield(void) { sched_yield(); }

static atomic_uint generation;

static void count_fork(void) { atomic_fetch_add(&generation, 1); }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

unsigned fer_process_generation(void) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, watch_forks);
  return atomic_load_explicit(&generation, memory_order_relaxed);
}

int64_t fer_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return ((int64_t)time.tv_sec * NANOSECONDS_PER_SECOND) + time.tv_nsec;
}

int64_t fer_now_roughly(void) {
#ifdef CLOCK_MONOTONIC_COARSE
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return ((int64_t)time.tv_sec * NANOSECONDS_PER_SECOND) + time.tv_nsec;
#else
  return fer_now();
#endif
}
