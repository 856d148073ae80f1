/* The thread pool. The calling thread takes part in the work. Workers start on first use, spin
 * briefly between jobs and then sleep, and start anew after a fork. */
#ifndef FERRULE_CORE_BASE_THREADS_H_
#define FERRULE_CORE_BASE_THREADS_H_

#include "core/base/pool.h"

enum { FER_MAX_THREADS = 1024 };

typedef struct fer_threads fer_threads; /* counted */

/* Handles the items in [begin, end). No two tasks of one job run at once with the same `worker`,
 * which is below fer_threads_count(): use it to index per-thread scratch. */
typedef void (*fer_task)(void* context, int64_t begin, int64_t end, int worker);

fer_status fer_threads_new(fer_pool* pool, int count, fer_threads** out_threads);

/* NULL stands for one thread, here and below. */
int fer_threads_count(const fer_threads* threads);

/* Runs `task` over [0, count) in a few ranges, and returns when all are done. `item_cost` is
 * roughly the floats that one item reads and writes, or its multiply-adds; work too small to share
 * stays on the calling thread. So does a job that finds the pool busy, or is started by a task. */
void fer_threads_split(fer_threads* threads, int64_t count, int64_t item_cost, fer_task task,
                       void* context);

/* The same for items that are each worth sharing: every call of `task` gets one. */
void fer_threads_each(fer_threads* threads, int64_t count, fer_task task, void* context);

#endif
