/* The operating system: locks, threads, time, memory and files. Nothing else calls it. */
#ifndef FERRULE_CORE_BASE_PLATFORM_H_
#define FERRULE_CORE_BASE_PLATFORM_H_

#include <pthread.h>
#include <stdbool.h>

#include "core/base/status.h"

typedef pthread_mutex_t fer_mutex;
#define FER_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
void fer_mutex_init(fer_mutex* mutex);
void fer_mutex_destroy(fer_mutex* mutex);
void fer_mutex_lock(fer_mutex* mutex);
void fer_mutex_unlock(fer_mutex* mutex);

typedef pthread_cond_t fer_condition;
void fer_condition_init(fer_condition* condition);
void fer_condition_destroy(fer_condition* condition);
void fer_condition_wait(fer_condition* condition, fer_mutex* mutex);
/* Returns false once fer_now() has passed `deadline`. */
bool fer_condition_wait_until(fer_condition* condition, fer_mutex* mutex, int64_t deadline);
void fer_condition_wake_all(fer_condition* condition);

typedef pthread_once_t fer_once;
#define FER_ONCE_INIT PTHREAD_ONCE_INIT
void fer_call_once(fer_once* once, void (*function)(void));

typedef pthread_t fer_thread;
/* The new thread has all asynchronous signals blocked, so that the application's threads get them.
 */
fer_status fer_thread_start(void* (*entry)(void*), void* argument, fer_thread* out_thread);
void fer_thread_join(fer_thread thread);
void fer_thread_detach(fer_thread thread);
void fer_thread_yield(void);

/* Changes in the child of each fork(), where threads started earlier no longer exist. */
unsigned fer_process_generation(void);

/* The CPUs that the process may use, by affinity and by cgroup quota. At least 1. */
int fer_usable_cpu_count(void);

/* Nanoseconds on a monotonic clock. */
int64_t fer_now(void);
/* Cheaper, and up to a few milliseconds behind. */
int64_t fer_now_roughly(void);

/* Memory for the default allocator, aligned to 64 bytes. Returns NULL on failure. */
void* fer_system_allocate(size_t size);
void fer_system_free(void* memory, size_t size);
/* Asks the C library to hand its free pages back to the system. */
void fer_system_trim(void);

#endif
