/* ferrule.QuantisedAdd and ferrule.MapBytes. */
#include "core/ops/quantised/bytes.h"

#include "backends/cpu/families.h"
#include "backends/cpu/quantised/levels.h"
#include "core/base/checked.h"

enum { CHUNK = 4096 };

static fer_status reshape_add(fer_call* call) {
  fer_byte_sum* sum = call->prepared;
  const fer_dtype dtype = call->outputs[0].dtype;
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(call->node, &activation));
  const float* scales = fer_node_floats(call->node, "scales").items;
  const float* zeros = fer_node_floats(call->node, "zeros").items;
  const float scale = scales[FER_QUANTISED_SUM];
  *sum = (fer_byte_sum){dtype == FER_INT8,
                        {scales[0], scales[1]},
                        {zeros[0], zeros[1]},
                        scale,
                        fer_levels_of(dtype, scale, zeros[FER_QUANTISED_SUM], &activation)};
  return FER_OK;
}

static void add_chunks(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const int64_t first = begin * CHUNK;
  const int64_t count = fer_min(end * CHUNK, call->outputs[0].count) - first;
  FER_SIMD_SELECT(fer_quantise)
      ->add(call->prepared, (uint8_t*)call->outputs[0].data + first,
            (const uint8_t*)call->inputs[0].data + first,
            (const uint8_t*)call->inputs[1].data + first, count);
}

static void map_chunks(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const uint8_t* from = call->inputs[0].data;
  const uint8_t* table = call->inputs[1].data;
  uint8_t* to = call->outputs[0].data;
  const int64_t last = fer_min(end * CHUNK, call->outputs[0].count);
#pragma GCC unroll 8
  for (int64_t index = begin * CHUNK; index < last; index++) {
    to[index] = table[from[index]];
  }
}

static fer_status run_chunks(fer_call* call, fer_task task) {
  fer_threads_split(call->threads, fer_divide_up(call->outputs[0].count, CHUNK), 2 * CHUNK, task,
                    call);
  return FER_OK;
}

static fer_status run_add(fer_call* call) { return run_chunks(call, add_chunks); }
static fer_status run_map(fer_call* call) { return run_chunks(call, map_chunks); }

const fer_kernel fer_cpu_quantised_byte_kernels[] = {
    {.op = "ferrule.QuantisedAdd",
     .prepared_size = sizeof(fer_byte_sum),
     .in_place_inputs = FER_INPUT(0) | FER_INPUT(1),
     .reshape = reshape_add,
     .run = run_add},
    {.op = "ferrule.MapBytes", .in_place_inputs = FER_INPUT(0), .run = run_map},
    {0},
};
