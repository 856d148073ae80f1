#include "backends/cpu/simd/softmax.h"

#include "backends/cpu/families.h"
#include "backends/cpu/math/lanes.h"

typedef struct softmax_plan {
  fer_lanes lanes;
  bool logarithm;
  const fer_softmax_routines* routines;
} softmax_plan;

static fer_status reshape_softmax(fer_call* call) {
  softmax_plan* plan = call->prepared;
  plan->logarithm = fer_node_is(call->node, "LogSoftmax");
  plan->routines = FER_SIMD_SELECT(fer_softmax);
  return fer_lanes_along(call, fer_node_integer(call->node, "axis", -1), &plan->lanes);
}

static void run_bundles(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const softmax_plan* plan = call->prepared;
  const fer_lanes* lanes = &plan->lanes;
  const float* from = call->inputs[0].data;
  float* to = call->outputs[0].data;
  if (lanes->inner == 1) {
    const int64_t start = begin * lanes->length;
    plan->routines->each_row(to + start, from + start, end - begin, lanes->length, plan->logarithm);
    return;
  }
  for (int64_t index = begin; index < end; index++) {
    const fer_bundle bundle = fer_bundle_at(lanes, index);
    plan->routines->each_column(to + bundle.start, from + bundle.start, lanes->length, lanes->inner,
                                bundle.width, plan->logarithm);
  }
}

static fer_status run_softmax(fer_call* call) {
  const softmax_plan* plan = call->prepared;
  fer_split_bundles(call, &plan->lanes, 10, run_bundles);
  return FER_OK;
}

#define SOFTMAX(type)                     \
  {.op = (type),                          \
   .dtypes = FER_ONLY(FER_FLOAT32),       \
   .prepared_size = sizeof(softmax_plan), \
   .in_place_inputs = FER_INPUT(0),       \
   .reshape = reshape_softmax,            \
   .run = run_softmax}

const fer_kernel fer_cpu_softmax_kernels[] = {
    SOFTMAX("Softmax"),
    SOFTMAX("LogSoftmax"),
    {0},
};
