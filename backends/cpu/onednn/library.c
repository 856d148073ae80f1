#include "backends/cpu/onednn/library.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include "core/base/platform.h"
#include "core/base/threads.h"

static dnnl_engine_t engine;
static fer_once engine_once = FER_ONCE_INIT;

static dnnl_status_t start_library(void* context) {
  (void)context;
  /* Plans own their primitives, so that trimming a session frees them. */
  const dnnl_status_t status = dnnl_set_primitive_cache_capacity(0);
  return status == dnnl_success ? dnnl_engine_create(&engine, dnnl_cpu, 0) : status;
}

static void start_library_once(void) { (void)fer_onednn_guard(start_library, NULL); }

dnnl_engine_t fer_onednn_engine(void) {
  fer_call_once(&engine_once, start_library_once);
  return engine;
}

fer_status fer_onednn_check(const fer_node* node, const char* step, dnnl_status_t status) {
  if (status == dnnl_success) {
    return FER_OK;
  }
  if (status == dnnl_out_of_memory) {
    fer_node_set_error(node, FER_OUT_OF_MEMORY, "the system has no memory for oneDNN to %s", step);
    fer_error_current()->shortage = (fer_shortage){.purpose = fer_purpose_name(FER_FOR_PLANS)};
    return FER_OUT_OF_MEMORY;
  }
  return fer_node_fail(node, FER_DEVICE_FAILED, "oneDNN failed to %s: %s", step,
                       dnnl_status2str(status));
}

dnnl_status_t fer_onednn_stream_new(fer_onednn_threadpool* threadpool, fer_threads* threads,
                                    dnnl_stream_t* out_stream) {
  return dnnl_threadpool_interop_stream_create(out_stream, fer_onednn_engine(),
                                               fer_onednn_threadpool_init(threadpool, threads));
}

dnnl_status_t fer_onednn_plan_for_threads(int count) {
  return dnnl_threadpool_interop_set_max_concurrency(count);
}

int fer_onednn_thread_count(const fer_threads* threads) { return fer_threads_count(threads); }

void fer_onednn_run_each(fer_threads* threads, int count, fer_task task, void* context) {
  fer_threads_each(threads, count, task, context);
}
