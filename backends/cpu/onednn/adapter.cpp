#include "backends/cpu/onednn/adapter.h"

#include <atomic>
#include <new>
#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

namespace {

thread_local bool inside_task = false;

struct job {
  const std::function<void(int, int)>& function;
  int count;
  std::atomic<bool> failed;
};

/* An exception must not unwind through the pool, so it is thrown again once the job is over. */
void run_piece(void* context, int64_t begin, int64_t /*end*/, int /*worker*/) {
  job& current = *static_cast<job*>(context);
  const bool was_inside = inside_task;
  inside_task = true;
  try {
    current.function(static_cast<int>(begin), current.count);
  } catch (...) {
    current.failed = true;
  }
  inside_task = was_inside;
}

class threadpool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit threadpool(fer_threads* threads) : threads_(threads) {}

  int get_num_threads() const override { return fer_onednn_thread_count(threads_); }
  bool get_in_parallel() const override { return inside_task; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& function) override {
    job current{function, count, {false}};
    fer_onednn_run_each(threads_, count, run_piece, &current);
    if (current.failed) {
      throw std::bad_alloc();
    }
  }

 private:
  fer_threads* threads_;
};

static_assert(sizeof(threadpool) <= sizeof(fer_onednn_threadpool));

}  // namespace

void* fer_onednn_threadpool_init(fer_onednn_threadpool* room, fer_threads* threads) {
  dnnl::threadpool_interop::threadpool_iface* interface = new (room) threadpool(threads);
  return interface;
}

dnnl_status_t fer_onednn_guard(dnnl_status_t (*function)(void* context), void* context) {
  try {
    return function(context);
  } catch (const std::bad_alloc&) {
    return dnnl_out_of_memory;
  } catch (...) {
    return dnnl_runtime_error;
  }
}
