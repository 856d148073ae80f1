/* Threads. The host starts workers ahead of time, since that takes a turn of its event loop. Each
 * then sleeps in here until fer_thread_start() gives it a function to run. */
#include <sched.h>
#include <stdlib.h>

#include "core/base/platform.h"
#include "core/base/threads.h"
#include "core/base/wasm/host.h"

enum { STACK_SIZE = 1 << 20 };
enum { IDLE, RUNNING, RETURNED };

/* Between a worker's stack, which grows down from here, and its thread-local variables. */
typedef struct worker {
  _Alignas(FER_ALIGNMENT) atomic_int state;
  void* (*entry)(void*);
  void* argument;
  struct worker* next;
} worker;

static _Thread_local bool is_worker;
static worker* workers; /* only the host's thread uses the list */

/* The linker writes it. */
void __wasm_init_tls(void* memory);  // NOLINT(bugprone-reserved-identifier)

void fer_wait_while(atomic_int* word, int value) {
  if (is_worker) {
    __builtin_wasm_memory_atomic_wait32((int*)word, value, -1);
  }
}

void fer_wake_waiters(atomic_int* word) {
  __builtin_wasm_memory_atomic_notify((int*)word, UINT32_MAX);
}

/* Gives the new worker's stack pointer, which also stands for it; or NULL. */
HOST_EXPORT(worker_create) worker* fer_worker_create(void) {
  char* memory = fer_system_allocate(STACK_SIZE + sizeof(worker) + __builtin_wasm_tls_size());
  if (memory == NULL) {
    return NULL;
  }
  worker* self = (worker*)(memory + STACK_SIZE);
  *self = (worker){.state = IDLE};
  return self;
}

/* For one that failed to start. */
HOST_EXPORT(worker_destroy) void fer_worker_destroy(worker* self) {
  free((char*)self - STACK_SIZE);
}

/* For one that has started. */
HOST_EXPORT(worker_enlist) void fer_worker_enlist(worker* self) {
  self->next = workers;
  workers = self;
}

HOST_EXPORT(worker_prepare) void fer_worker_prepare(worker* self) { __wasm_init_tls(self + 1); }

/* Called in the worker, after it has set its stack pointer and prepared. It never returns. */
HOST_EXPORT(worker_serve) void fer_worker_serve(worker* self) {
  is_worker = true;
  for (;;) {
    const int state = atomic_load(&self->state);
    if (state == RUNNING) {
      self->entry(self->argument);
      atomic_store(&self->state, RETURNED);
    } else {
      fer_wait_while(&self->state, state);
    }
  }
}

fer_status fer_thread_start(void* (*entry)(void*), void* argument, fer_thread* out_thread) {
  for (worker* each = workers; each != NULL; each = each->next) {
    if (atomic_load(&each->state) == IDLE) {
      each->entry = entry;
      each->argument = argument;
      atomic_store(&each->state, RUNNING);
      fer_wake_waiters(&each->state);
      *out_thread = (fer_thread)each;
      return FER_OK;
    }
  }
  return fer_fail(FER_OUT_OF_MEMORY, "every worker is busy");
}

void fer_thread_join(fer_thread thread) {
  worker* other = (worker*)thread;
  while (atomic_load(&other->state) != RETURNED) {
    fer_thread_yield();
  }
  atomic_store(&other->state, IDLE);
}

/* WebAssembly has no way to give up the processor. The C library's heap calls the second. */
void fer_thread_yield(void) {}
int sched_yield(void) { return 0; }
