/* What needs C++: oneDNN's thread pool interface, and catching its exceptions. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_ADAPTER_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_ADAPTER_H_

#include <oneapi/dnnl/dnnl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fer_threads;

/* Room for the object that lends a fer_threads to a oneDNN stream. It needs no clean-up. */
typedef struct fer_onednn_threadpool {
  void* storage[4];
} fer_onednn_threadpool;

/* Returns the pointer for dnnl_threadpool_interop_stream_create(). `threads` may be NULL. */
void* fer_onednn_threadpool_init(fer_onednn_threadpool* room, struct fer_threads* threads);

/* Calls `function`, and turns any exception from the oneDNN calls in it into a status. */
dnnl_status_t fer_onednn_guard(dnnl_status_t (*function)(void* context), void* context);

/* fer_threads_count() and fer_threads_each(), whose header is not C++. */
int fer_onednn_thread_count(const struct fer_threads* threads);
void fer_onednn_run_each(struct fer_threads* threads, int count,
                         void (*task)(void* context, int64_t begin, int64_t end, int worker),
                         void* context);

#ifdef __cplusplus
}
#endif

#endif
