#include "backends/cpu/elements.h"

#include "core/base/checked.h"

fer_status fer_reserve_for_workers(fer_call* call, int64_t count, size_t item_size,
                                   fer_worker_scratch* out_scratch) {
  size_t size = 0;
  if (!fer_checked_multiply(count, item_size, &size) || size > SIZE_MAX / 2) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "%lld items of working memory are more than can be addressed",
                         (long long)count);
  }
  out_scratch->stride = fer_round_up(size, FER_ALIGNMENT);
  return fer_call_reserve_scratch(call, fer_threads_count(call->threads), out_scratch->stride,
                                  &out_scratch->offset);
}
