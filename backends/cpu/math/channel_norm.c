/* BatchNormalization at inference, and LRN. */
#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/lanes.h"
#include "backends/cpu/simd/normalize.h"
#include "core/ops/math/normalize.h"

typedef struct batch_norm_plan {
  fer_lanes lanes;
  float epsilon;
  size_t factors_offset; /* in the scratch */
  const fer_normalize_routines* routines;
} batch_norm_plan;

static bool is_float32_inference(const fer_node* node) {
  return fer_node_integer(node, "training_mode", 0) == 0 &&
         fer_edge_dtype(fer_node_input(node, 1)) == FER_FLOAT32 &&
         fer_edge_dtype(fer_node_input(node, 3)) == FER_FLOAT32;
}

static fer_status reshape_batch_norm(fer_call* call) {
  batch_norm_plan* plan = call->prepared;
  plan->lanes = (fer_lanes){1, 1, call->inputs[0].count};
  if (call->inputs[0].shape.rank > 1) {
    FER_TRY(fer_lanes_along(call, 1, &plan->lanes));
  }
  plan->epsilon = fer_norm_epsilon(call->node);
  plan->routines = FER_SIMD_SELECT(fer_normalize);
  return fer_call_reserve_scratch(call, plan->lanes.length, sizeof(float), &plan->factors_offset);
}

static fer_column_maps channel_maps(const fer_call* call) {
  const batch_norm_plan* plan = call->prepared;
  return (fer_column_maps){.means = call->inputs[3].data,
                           .factors = (float*)((char*)call->scratch + plan->factors_offset),
                           .offsets = call->inputs[2].data};
}

static void map_planes(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const batch_norm_plan* plan = call->prepared;
  const fer_column_maps maps = channel_maps(call);
  for (int64_t plane = begin; plane < end; plane++) {
    const int64_t channel = plane % plan->lanes.length;
    const int64_t start = plane * plan->lanes.inner;
    plan->routines->map((float*)call->outputs[0].data + start,
                        (const float*)call->inputs[0].data + start, plan->lanes.inner,
                        maps.means[channel], maps.factors[channel], maps.offsets[channel]);
  }
}

static void map_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const batch_norm_plan* plan = call->prepared;
  const fer_column_maps maps = channel_maps(call);
  const int64_t start = begin * plan->lanes.length;
  plan->routines->map_columns((float*)call->outputs[0].data + start,
                              (const float*)call->inputs[0].data + start, end - begin,
                              plan->lanes.length, &maps);
}

static fer_status run_batch_norm(fer_call* call) {
  const batch_norm_plan* plan = call->prepared;
  const fer_lanes* lanes = &plan->lanes;
  const float* scales = call->inputs[1].data;
  const float* variances = call->inputs[4].data;
  float* factors = (float*)((char*)call->scratch + plan->factors_offset);
  for (int64_t channel = 0; channel < lanes->length; channel++) {
    factors[channel] = scales[channel] / sqrtf(variances[channel] + plan->epsilon);
  }
  if (lanes->inner == 1) {
    fer_threads_split(call->threads, lanes->outer, 2 * lanes->length, map_rows, call);
  } else {
    fer_threads_split(call->threads, lanes->outer * lanes->length, 2 * lanes->inner, map_planes,
                      call);
  }
  return FER_OK;
}

typedef struct response_plan {
  fer_lanes lanes;
  int64_t size;
  double alpha;
  double beta;
  double bias;
} response_plan;

static fer_status reshape_response(fer_call* call) {
  response_plan* plan = call->prepared;
  plan->size = fer_node_integer(call->node, "size", 1);
  plan->alpha = fer_node_float(call->node, "alpha", 1e-4f) / (double)plan->size;
  plan->beta = fer_node_float(call->node, "beta", 0.75f);
  plan->bias = fer_node_float(call->node, "bias", 1);
  return fer_lanes_along(call, 1, &plan->lanes);
}

static void damp_channel(const fer_call* call, fer_bundle bundle, int64_t channel) {
  const response_plan* plan = call->prepared;
  const int64_t first = fer_max(channel - ((plan->size - 1) / 2), 0);
  const int64_t last = fer_min(channel + (plan->size / 2), plan->lanes.length - 1);
  fer_wide values[FER_CHUNK];
  double squares[FER_CHUNK] = {0};
  for (int64_t neighbour = first; neighbour <= last; neighbour++) {
    fer_wide_load(FER_FLOAT64, values, &call->inputs[0],
                  bundle.start + (neighbour * plan->lanes.inner), bundle.width);
    for (int64_t i = 0; i < bundle.width; i++) {
      squares[i] += values[i].real * values[i].real;
    }
  }
  const int64_t start = bundle.start + (channel * plan->lanes.inner);
  fer_wide_load(FER_FLOAT64, values, &call->inputs[0], start, bundle.width);
  for (int64_t i = 0; i < bundle.width; i++) {
    const double base = plan->bias + (plan->alpha * squares[i]);
    /* Nearly every model has the default exponent, and two roots are much quicker than a power. */
    values[i].real /= plan->beta == 0.75 ? sqrt(base * sqrt(base)) : pow(base, plan->beta);
  }
  fer_wide_store(&call->outputs[0], start, FER_FLOAT64, values, bundle.width);
}

static void damp_bundles(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const response_plan* plan = call->prepared;
  for (int64_t index = begin; index < end; index++) {
    for (int64_t channel = 0; channel < plan->lanes.length; channel++) {
      damp_channel(call, fer_bundle_at(&plan->lanes, index), channel);
    }
  }
}

static fer_status run_response(fer_call* call) {
  const response_plan* plan = call->prepared;
  fer_split_bundles(call, &plan->lanes, 64, damp_bundles);
  return FER_OK;
}

const fer_kernel fer_cpu_channel_norm_kernels[] = {
    {.op = "BatchNormalization",
     .dtypes = FER_ONLY(FER_FLOAT32),
     .accepts = is_float32_inference,
     .prepared_size = sizeof(batch_norm_plan),
     .in_place_inputs = FER_INPUT(0),
     .reshape = reshape_batch_norm,
     .run = run_batch_norm},
    {.op = "LRN",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(response_plan),
     .reshape = reshape_response,
     .run = run_response},
    {0},
};
