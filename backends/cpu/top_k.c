/* TopK keeps the best k of a row in a heap whose root is the worst of them. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/order.h"
#include "core/base/checked.h"
#include "core/ops/indexing.h"

enum { KEYS_AT_ONCE = 8 };

typedef struct entry {
  uint64_t key;
  int64_t index;
} entry;

typedef struct top_k_plan {
  int64_t k;
  int64_t length;
  int64_t inner;
  uint64_t inversion; /* turns the smallest keys into the largest */
  fer_worker_scratch heaps;
} top_k_plan;

/* Of equal elements, the earlier is the better. */
static inline bool is_worse(entry a, entry b) {
  return (a.key < b.key) | ((a.key == b.key) & (a.index > b.index));
}

static void sink(entry* heap, int64_t count, int64_t position, entry item) {
  for (int64_t child = (2 * position) + 1; child < count; child = (2 * position) + 1) {
    child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], item)) {
      break;
    }
    heap[position] = heap[child];
    position = child;
  }
  heap[position] = item;
}

/* Skips the adjacent floats from `index` on that cannot displace the heap's root. Once the heap has
 * settled that is nearly all of them, and they need no key. */
static int64_t skip_floats(const top_k_plan* plan, const float* row, int64_t index, entry root) {
  const float sign = plan->inversion != 0 ? -1 : 1;
  const float threshold = sign * row[root.index];
  while (index < plan->length && sign * row[index] <= threshold) {
    index++;
  }
  return index;
}

/* Leaves the best k of the row that starts at `first` in `heap`, best first. */
static void select_row(const top_k_plan* plan, const fer_operand* input, int64_t first,
                       entry* heap) {
  const int64_t k = plan->k;
  uint64_t keys[KEYS_AT_ONCE];
  const bool can_skip = input->dtype == FER_FLOAT32 && plan->inner == 1;
  for (int64_t start = 0, count = 0; start < plan->length; start += count) {
    if (can_skip && start >= k) {
      start = skip_floats(plan, (const float*)input->data + first, start, heap[0]);
    }
    count = fer_min(KEYS_AT_ONCE, plan->length - start);
    fer_order_keys(input->dtype, input->data, first + (start * plan->inner), plan->inner, count,
                   keys);
    for (int64_t index = 0; index < count; index++) {
      const entry item = {keys[index] ^ plan->inversion, start + index};
      if (item.index < k) {
        sink(heap, k, k - 1 - item.index, item);
      } else if (item.key > heap[0].key) {
        sink(heap, k, 0, item);
      }
    }
  }
  for (int64_t last = k - 1; last > 0; last--) {
    const entry worst = heap[0];
    sink(heap, last, 0, heap[last]);
    heap[last] = worst;
  }
}

static void top_k_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const top_k_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const fer_operand* values = fer_call_output(call, 0);
  const fer_operand* indices = fer_call_output(call, 1);
  const size_t size = fer_dtype_size(input->dtype);
  const int64_t inner = plan->inner;
  entry* heap = fer_scratch_of_worker(call, plan->heaps, worker);
  for (int64_t row = begin; row < end; row++) {
    const int64_t first = (row / inner * plan->length * inner) + (row % inner);
    int64_t to = (row / inner * plan->k * inner) + (row % inner);
    select_row(plan, input, first, heap);
    for (int64_t rank = 0; rank < plan->k; rank++, to += inner) {
      if (values != NULL) {
        const int64_t from = first + (heap[rank].index * inner);
        memcpy((char*)values->data + (to * size), (const char*)input->data + (from * size), size);
      }
      if (indices != NULL) {
        ((int64_t*)indices->data)[to] = heap[rank].index;
      }
    }
  }
}

static fer_status top_k_reshape(fer_call* call) {
  const fer_shape* shape = &call->inputs[0].shape;
  const int axis = fer_checked_axis(call->node, -1, shape->rank);
  top_k_plan* plan = call->prepared;
  plan->k = *(const int64_t*)call->inputs[1].data;
  plan->length = shape->dims[axis];
  plan->inner = fer_shape_product(shape, axis + 1, shape->rank);
  plan->inversion = fer_node_integer(call->node, "largest", 1) != 0 ? 0 : UINT64_MAX;
  return fer_reserve_for_workers(call, plan->k, sizeof(entry), &plan->heaps);
}

static fer_status top_k_run(fer_call* call) {
  const top_k_plan* plan = call->prepared;
  fer_threads_split(call->threads, call->inputs[0].count / plan->length,
                    (4 * plan->length) + (64 * plan->k), top_k_task, call);
  return FER_OK;
}

const fer_kernel fer_cpu_top_k_kernels[] = {
    {.op = "TopK", .prepared_size = sizeof(top_k_plan), .reshape = top_k_reshape, .run = top_k_run},
    {0},
};
