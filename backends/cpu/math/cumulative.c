#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/lanes.h"

typedef enum running_kind { RUNNING_SUM, RUNNING_PRODUCT, RUNNING_LOG_SUM } running_kind;

typedef struct cumulative_plan {
  fer_lanes lanes;
  running_kind kind;
  bool exclusive;
  bool reverse;
} cumulative_plan;

static fer_status reshape_cumulative(fer_call* call) {
  cumulative_plan* plan = call->prepared;
  plan->kind = *(const running_kind*)call->detail;
  if (plan->kind == RUNNING_LOG_SUM) {
    return fer_lanes_along(call, fer_node_integer(call->node, "axis", 0), &plan->lanes);
  }
  plan->exclusive = fer_node_integer(call->node, "exclusive", 0) != 0;
  plan->reverse = fer_node_integer(call->node, "reverse", 0) != 0;
  const fer_operand* axis = &call->inputs[1];
  return fer_lanes_along(call, fer_load_integer(axis->dtype, axis->data, 0), &plan->lanes);
}

static double log_add(double a, double b) {
  if (a == b) {
    return a + M_LN2;
  }
  return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

/* A float32 sum or product is rounded at each step, as in the frameworks that export them: a model
 * that accumulates a phase depends on that. */
static inline fer_wide advance(running_kind kind, fer_dtype dtype, fer_wide total, fer_wide x) {
  if (kind == RUNNING_LOG_SUM) {
    return (fer_wide){.real = log_add(total.real, x.real)};
  }
  if (dtype != FER_FLOAT32 && dtype != FER_FLOAT64) {
    return (fer_wide){.bits = kind == RUNNING_SUM ? total.bits + x.bits : total.bits * x.bits};
  }
  const double real = kind == RUNNING_SUM ? total.real + x.real : total.real * x.real;
  return (fer_wide){.real = dtype == FER_FLOAT32 ? (float)real : real};
}

static fer_wide identity(running_kind kind, fer_dtype wide_dtype) {
  if (wide_dtype != FER_FLOAT64) {
    return (fer_wide){.whole = kind == RUNNING_PRODUCT};
  }
  return (fer_wide){.real =
                        kind == RUNNING_LOG_SUM ? -INFINITY : (double)(kind == RUNNING_PRODUCT)};
}

/* Replaces `rows` rows of `width` values by the totals so far. */
static void accumulate(const cumulative_plan* plan, fer_dtype dtype, fer_wide* totals,
                       fer_wide* values, int64_t rows, int64_t width) {
  for (int64_t step = 0; step < rows; step++) {
    fer_wide* row = values + ((plan->reverse ? rows - 1 - step : step) * width);
    for (int64_t i = 0; i < width; i++) {
      const fer_wide before = totals[i];
      totals[i] = advance(plan->kind, dtype, before, row[i]);
      row[i] = plan->exclusive ? before : totals[i];
    }
  }
}

static void accumulate_bundles(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const cumulative_plan* plan = call->prepared;
  const fer_lanes* lanes = &plan->lanes;
  const fer_dtype dtype = call->inputs[0].dtype;
  const fer_dtype wide_dtype = fer_wide_dtype(dtype);
  const int64_t rows_at_once = fer_max(FER_CHUNK / lanes->inner, 1);
  fer_wide totals[FER_CHUNK];
  fer_wide values[FER_CHUNK];
  for (int64_t index = begin; index < end; index++) {
    const fer_bundle bundle = fer_bundle_at(lanes, index);
    for (int64_t i = 0; i < bundle.width; i++) {
      totals[i] = identity(plan->kind, wide_dtype);
    }
    for (int64_t done = 0; done < lanes->length; done += rows_at_once) {
      const int64_t rows = fer_min(rows_at_once, lanes->length - done);
      const int64_t first_row = plan->reverse ? lanes->length - done - rows : done;
      const int64_t start = bundle.start + (first_row * lanes->inner);
      fer_wide_load(wide_dtype, values, &call->inputs[0], start, rows * bundle.width);
      accumulate(plan, dtype, totals, values, rows, bundle.width);
      fer_wide_store(&call->outputs[0], start, wide_dtype, values, rows * bundle.width);
    }
  }
}

static fer_status run_cumulative(fer_call* call) {
  const cumulative_plan* plan = call->prepared;
  fer_split_bundles(call, &plan->lanes, 16, accumulate_bundles);
  return FER_OK;
}

#define CUMULATIVE(type, kind)               \
  {.op = (type),                             \
   .dtypes = FER_PLAIN_DTYPES,               \
   .detail = &(const running_kind){kind},    \
   .prepared_size = sizeof(cumulative_plan), \
   .in_place_inputs = FER_INPUT(0),          \
   .reshape = reshape_cumulative,            \
   .run = run_cumulative}

const fer_kernel fer_cpu_cumulative_kernels[] = {
    CUMULATIVE("CumSum", RUNNING_SUM),
    CUMULATIVE("CumProd", RUNNING_PRODUCT),
    CUMULATIVE("LogCumSumExp", RUNNING_LOG_SUM),
    {0},
};
