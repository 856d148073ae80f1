#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/binary.h"
#include "backends/cpu/simd/normalize.h"
#include "core/ops/math/normalize.h"
#include "core/ops/rules.h"

typedef struct layer_norm_plan {
  fer_layer_norm norm;
  int64_t rows;
  int64_t length;
  bool scales_rows; /* whether the scale is one whole row */
  /* An operand that broadcasts as neither a row nor a single scale takes a pass of its own over the
   * whole tensor. Otherwise its loop is NULL. */
  fer_broadcast_loop* skip_loop;
  fer_broadcast_loop* scale_loop;
  fer_broadcast_loop* bias_loop;
  const fer_normalize_routines* routines;
  const fer_binary_routines* binary;
} layer_norm_plan;

/* Whether `operand`, which broadcasts to the output, is one whole row of it. */
static bool is_row(const fer_operand* operand, int row_rank, int64_t length) {
  const fer_shape* shape = &operand->shape;
  const int first = shape->rank > row_rank ? shape->rank - row_rank : 0;
  return operand->count == length && fer_shape_product(shape, first, shape->rank) == length;
}

static fer_status plan_pass(fer_call* call, const fer_operand* result, const fer_operand* a,
                            const fer_operand* b, fer_broadcast_loop** out_loop) {
  FER_TRY(fer_arena_new(call->arena, 1, out_loop));
  fer_broadcast_prepare(*out_loop, result, (const fer_operand*[]){a, b}, 2);
  return FER_OK;
}

static fer_status reshape_layer_norm(fer_call* call) {
  layer_norm_plan* plan = call->prepared;
  const fer_operand* inputs = call->inputs;
  const fer_operand* y = &call->outputs[0];
  plan->norm = fer_layer_norm_of(call->node);
  plan->routines = FER_SIMD_SELECT(fer_normalize);
  plan->binary = FER_SIMD_SELECT(fer_binary);
  int axis = 0;
  FER_TRY(fer_resolve_axis(call->node, plan->norm.axis, y->shape.rank, &axis));
  plan->rows = fer_shape_product(&y->shape, 0, axis);
  plan->length = fer_shape_product(&y->shape, axis, y->shape.rank);
  if (plan->norm.has_skip && (inputs[0].count != y->count || inputs[1].count != y->count)) {
    FER_TRY(plan_pass(call, y, &inputs[0], &inputs[1], &plan->skip_loop));
  }
  const fer_operand* scale = &inputs[plan->norm.scale_input];
  const fer_operand* bias = fer_call_input(call, plan->norm.scale_input + 1);
  plan->scales_rows = is_row(scale, y->shape.rank - axis, plan->length);
  if (!plan->scales_rows && scale->count != 1) {
    FER_TRY(plan_pass(call, y, y, scale, &plan->scale_loop));
  }
  if (bias != NULL && (!plan->scales_rows || !is_row(bias, y->shape.rank - axis, plan->length))) {
    FER_TRY(plan_pass(call, y, y, bias, &plan->bias_loop));
  }
  return FER_OK;
}

static float* sum_of(const fer_call* call) {
  return call->outputs[fer_call_output(call, 1) != NULL ? 1 : 0].data;
}

/* The row to normalise, with its skip added. */
static const float* gather_row(const fer_call* call, int64_t start) {
  const layer_norm_plan* plan = call->prepared;
  if (!plan->norm.has_skip) {
    return (const float*)call->inputs[0].data + start;
  }
  float* sum = sum_of(call) + start;
  if (plan->skip_loop == NULL) {
    const fer_tile tile = {.rows = 1,
                           .columns = plan->length,
                           .output = sum,
                           .inputs = {(const float*)call->inputs[0].data + start,
                                      (const float*)call->inputs[1].data + start},
                           .steps = {1, 1}};
    plan->binary->of_kind[FER_BINARY_ADD](&tile, NULL);
  }
  return sum;
}

static float* statistics_output(const fer_call* call, int index) {
  const layer_norm_plan* plan = call->prepared;
  const fer_operand* output = fer_call_output(call, index);
  return output != NULL && !plan->norm.has_skip ? output->data : NULL;
}

static void normalize_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const layer_norm_plan* plan = call->prepared;
  const int64_t length = plan->length;
  const float* scales = call->inputs[plan->norm.scale_input].data;
  const fer_operand* bias = fer_call_input(call, plan->norm.scale_input + 1);
  const float* biases = bias != NULL && plan->bias_loop == NULL ? bias->data : NULL;
  float* means = statistics_output(call, 1);
  float* factors = statistics_output(call, 2);
  for (int64_t row = begin; row < end; row++) {
    const float* from = gather_row(call, row * length);
    float* to = (float*)call->outputs[0].data + (row * length);
    const fer_moments moments = plan->routines->moments(from, length, plan->norm.centred);
    const float factor = 1 / sqrtf(moments.variance + plan->norm.epsilon);
    if (plan->scales_rows) {
      plan->routines->map_scaled(to, from, length, moments.mean, factor, scales, biases);
    } else {
      const float scale = plan->scale_loop == NULL ? scales[0] : 1;
      plan->routines->map(to, from, length, moments.mean, factor * scale, 0);
    }
    if (means != NULL) {
      means[row] = moments.mean;
    }
    if (factors != NULL) {
      factors[row] = factor;
    }
  }
}

static void run_pass(const fer_call* call, const fer_broadcast_loop* loop, fer_binary_kind kind,
                     float* to, const float* a, int second_input) {
  const layer_norm_plan* plan = call->prepared;
  if (loop != NULL) {
    fer_broadcast_run(loop, call->threads, to, (const void*[]){a, call->inputs[second_input].data},
                      plan->binary->of_kind[kind], NULL);
  }
}

static fer_status run_layer_norm(fer_call* call) {
  const layer_norm_plan* plan = call->prepared;
  float* y = call->outputs[0].data;
  run_pass(call, plan->skip_loop, FER_BINARY_ADD, sum_of(call), call->inputs[0].data, 1);
  fer_threads_split(call->threads, plan->rows, 5 * plan->length, normalize_rows, call);
  run_pass(call, plan->scale_loop, FER_BINARY_MUL, y, y, plan->norm.scale_input);
  run_pass(call, plan->bias_loop, FER_BINARY_ADD, y, y, plan->norm.scale_input + 1);
  return FER_OK;
}

static bool is_all_float32(const fer_node* node) {
  const fer_dtype stash = (fer_dtype)fer_node_integer(node, "stash_type", FER_FLOAT32);
  const bool gives_statistics =
      fer_node_output(node, 1) != NULL || fer_node_output(node, 2) != NULL;
  return fer_node_output(node, 0) != NULL &&
         fer_edge_dtype(fer_node_input(node, 1)) == FER_FLOAT32 &&
         (stash == FER_FLOAT32 || !gives_statistics);
}

#define LAYER_NORM(type)                     \
  {.op = (type),                             \
   .dtypes = FER_ONLY(FER_FLOAT32),          \
   .accepts = is_all_float32,                \
   .prepared_size = sizeof(layer_norm_plan), \
   .in_place_inputs = FER_INPUT(0),          \
   .reshape = reshape_layer_norm,            \
   .run = run_layer_norm}

const fer_kernel fer_cpu_layer_norm_kernels[] = {
    LAYER_NORM("LayerNormalization"),
    LAYER_NORM("RMSNormalization"),
    LAYER_NORM("ferrule.AddLayerNorm"),
    {0},
};
