/* oneDNN's process-wide state, and its errors. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_LIBRARY_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_LIBRARY_H_

#include <oneapi/dnnl/dnnl.h>

#include "backends/cpu/onednn/adapter.h"
#include "core/graph/graph.h"

/* The CPU engine, which is made on first use and never freed; NULL if that failed. */
dnnl_engine_t fer_onednn_engine(void);

/* FER_OK for success; else an error that names the node and the `step`, such as "run". */
FER_MUST_CHECK fer_status fer_onednn_check(const fer_node* node, const char* step,
                                           dnnl_status_t status);

/* `threadpool` must outlive the stream. `threads` is NULL for the calling thread alone. */
dnnl_status_t fer_onednn_stream_new(fer_onednn_threadpool* threadpool, struct fer_threads* threads,
                                    dnnl_stream_t* out_stream);

/* Tells oneDNN how many threads will run the primitives that the calling thread creates next. */
dnnl_status_t fer_onednn_plan_for_threads(int count);

#endif
