/* Locks and time: core/base/platform.h on WebAssembly's atomics. Each kind of lock is one word, at
 * the start of the C library's type for it, and zero at first. */
#include "core/base/platform.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "core/base/environment.h"
#include "core/base/wasm/host.h"

enum { UNLOCKED, LOCKED, CONTENDED };
enum { NOT_BEGUN, BEGUN, FINISHED };

/* Milliseconds on this thread's monotonic clock. */
HOST_IMPORT(now) double host_now(void);

static atomic_int* word_of(void* lock) { return lock; }

void fer_mutex_init(fer_mutex* mutex) { atomic_store(word_of(mutex), UNLOCKED); }
void fer_mutex_destroy(fer_mutex* mutex) { (void)mutex; }

void fer_mutex_lock(fer_mutex* mutex) {
  if (!atomic_compare_exchange_strong(word_of(mutex), &(int){UNLOCKED}, LOCKED)) {
    while (atomic_exchange(word_of(mutex), CONTENDED) != UNLOCKED) {
      fer_wait_while(word_of(mutex), CONTENDED);
    }
  }
}

void fer_mutex_unlock(fer_mutex* mutex) {
  if (atomic_exchange(word_of(mutex), UNLOCKED) == CONTENDED) {
    fer_wake_waiters(word_of(mutex));
  }
}

void fer_condition_init(fer_condition* condition) { atomic_store(word_of(condition), 0); }
void fer_condition_destroy(fer_condition* condition) { (void)condition; }

void fer_condition_wait(fer_condition* condition, fer_mutex* mutex) {
  const int wakes = atomic_load(word_of(condition));
  fer_mutex_unlock(mutex);
  fer_wait_while(word_of(condition), wakes);
  fer_mutex_lock(mutex);
}

/* Only the host's thread waits with a deadline, and it cannot sleep. */
bool fer_condition_wait_until(fer_condition* condition, fer_mutex* mutex, int64_t deadline) {
  fer_condition_wait(condition, mutex);
  return fer_now() < deadline;
}

void fer_condition_wake_all(fer_condition* condition) {
  atomic_fetch_add(word_of(condition), 1);
  fer_wake_waiters(word_of(condition));
}

void fer_call_once(fer_once* once, void (*function)(void)) {
  while (atomic_load(word_of(once)) != FINISHED) {
    if (atomic_compare_exchange_strong(word_of(once), &(int){NOT_BEGUN}, BEGUN)) {
      function();
      atomic_store(word_of(once), FINISHED);
    }
  }
}

unsigned fer_process_generation(void) { return 0; }

/* The host always says how many threads a session has. */
int fer_usable_cpu_count(void) { return 1; }

int uname(struct utsname* out_system) {
  *out_system = (struct utsname){.machine = "WebAssembly"};
  return 0;
}

int64_t fer_now(void) { return (int64_t)(host_now() * 1e6); }
int64_t fer_now_roughly(void) { return fer_now(); }

const char* fer_environment_variable(const char* name) {
  (void)name;
  return NULL;
}
