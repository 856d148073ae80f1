/* ferrule.QuantisedAdd. */
#include "core/ops/quantised/add.h"

#include "backends/cpu/families.h"
#include "backends/cpu/quantised/levels.h"
#include "core/base/checked.h"

enum { CHUNK = 4096 };

static fer_status reshape(fer_call* call) {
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

static fer_status run(fer_call* call) {
  fer_threads_split(call->threads, fer_divide_up(call->outputs[0].count, CHUNK), 2 * CHUNK,
                    add_chunks, call);
  return FER_OK;
}

const fer_kernel fer_cpu_quantised_add_kernels[] = {
    {.op = "ferrule.QuantisedAdd",
     .prepared_size = sizeof(fer_byte_sum),
     .in_place_inputs = FER_INPUT(0) | FER_INPUT(1),
     .reshape = reshape,
     .run = run},
    {0},
};
