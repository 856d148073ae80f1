/* The operators that find where an axis has its extreme. A NaN counts as one. */
#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/lanes.h"
#include "backends/cpu/simd/fold.h"

typedef struct extreme_plan {
  fer_lanes lanes;
  bool smallest;
  bool prefers_last;
  bool marks; /* Hardmax */
  fer_fold_function fast;
} extreme_plan;

static fer_status reshape_extreme(fer_call* call) {
  extreme_plan* plan = call->prepared;
  const fer_node* node = call->node;
  plan->marks = fer_node_is(node, "Hardmax");
  plan->smallest = fer_node_is(node, "ArgMin");
  plan->prefers_last = !plan->marks && fer_node_integer(node, "select_last_index", 0) != 0;
  FER_TRY(
      fer_lanes_along(call, fer_node_integer(node, "axis", plan->marks ? -1 : 0), &plan->lanes));
  if (call->inputs[0].dtype == FER_FLOAT32 && plan->lanes.inner == 1) {
    plan->fast = FER_SIMD_SELECT(fer_fold)->each_row[plan->smallest ? FER_FOLD_MIN : FER_FOLD_MAX];
  }
  return FER_OK;
}

static int64_t search_row(const extreme_plan* plan, const float* row) {
  const int64_t length = plan->lanes.length;
  float extreme = 0;
  plan->fast(&extreme, row, 1, 0, length);
  const int64_t last = plan->prefers_last ? 0 : length - 1;
  int64_t position = length - 1 - last;
  while (position != last && row[position] != extreme && !isnan(row[position])) {
    position += plan->prefers_last ? -1 : 1;
  }
  return position;
}

static inline bool beats(const extreme_plan* plan, fer_dtype wide_dtype, fer_wide a, fer_wide b) {
  if (wide_dtype == FER_FLOAT64 && isnan(a.real)) {
    return !isnan(b.real);
  }
  return plan->smallest ? fer_wide_less(wide_dtype, a, b) : fer_wide_less(wide_dtype, b, a);
}

static void search_bundle(const fer_call* call, fer_bundle bundle, int64_t* positions) {
  const extreme_plan* plan = call->prepared;
  const fer_dtype wide_dtype = fer_wide_dtype(call->inputs[0].dtype);
  fer_wide best[FER_CHUNK];
  fer_wide values[FER_CHUNK];
  for (int64_t step = 0; step < plan->lanes.length; step++) {
    const int64_t position = plan->prefers_last ? plan->lanes.length - 1 - step : step;
    fer_wide_load(wide_dtype, values, &call->inputs[0],
                  bundle.start + (position * plan->lanes.inner), bundle.width);
    for (int64_t i = 0; i < bundle.width; i++) {
      if (step == 0 || beats(plan, wide_dtype, values[i], best[i])) {
        best[i] = values[i];
        positions[i] = position;
      }
    }
  }
}

static void search_bundles(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const extreme_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  int64_t marked[FER_CHUNK] = {0};
  for (int64_t index = begin; index < end; index++) {
    const fer_bundle bundle = fer_bundle_at(&plan->lanes, index);
    int64_t* positions = plan->marks ? marked : (int64_t*)output->data + bundle.first_lane;
    if (plan->fast != NULL) {
      positions[0] = search_row(plan, (const float*)call->inputs[0].data + bundle.start);
    } else {
      search_bundle(call, bundle, positions);
    }
    for (int64_t i = 0; plan->marks && i < bundle.width; i++) {
      const int64_t position = bundle.start + (positions[i] * plan->lanes.inner) + i;
      fer_store_double(output->dtype, output->data, position, 1);
    }
  }
}

static fer_status run_extreme(fer_call* call) {
  const extreme_plan* plan = call->prepared;
  if (plan->marks) {
    memset(call->outputs[0].data, 0, fer_operand_bytes(&call->outputs[0]));
  }
  fer_split_bundles(call, &plan->lanes, 8, search_bundles);
  return FER_OK;
}

#define EXTREME(type)                     \
  {.op = (type),                          \
   .dtypes = FER_PLAIN_DTYPES,            \
   .prepared_size = sizeof(extreme_plan), \
   .reshape = reshape_extreme,            \
   .run = run_extreme}

const fer_kernel fer_cpu_extreme_kernels[] = {
    EXTREME("ArgMax"),
    EXTREME("ArgMin"),
    EXTREME("Hardmax"),
    {0},
};
