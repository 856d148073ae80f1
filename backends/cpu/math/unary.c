#include "backends/cpu/simd/unary.h"

#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/wide.h"
#include "backends/cpu/simd/activate.h"

typedef struct unary_state {
  fer_unary_kind kind;
  fer_activation activation;
  double (*function)(double x); /* for the kinds that need nothing else */
  fer_float_map fast;
  const fer_activate_routines* fast_activation;
  double threshold; /* these two are Shrink's */
  double bias;
  bool detects_negative; /* these two are IsInf's */
  bool detects_positive;
} unary_state;

static double negate(double x) { return -x; }
static double sign_of(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }
static double reciprocal(double x) { return 1 / x; }
static double test_nan(double x) { return isnan(x) ? 1 : 0; }

static double (*const functions[FER_UNARY_COUNT])(double) = {
    [FER_UNARY_ABS] = fabs,        [FER_UNARY_NEG] = negate,
    [FER_UNARY_SIGN] = sign_of,    [FER_UNARY_RECIPROCAL] = reciprocal,
    [FER_UNARY_SQRT] = sqrt,       [FER_UNARY_FLOOR] = floor,
    [FER_UNARY_CEIL] = ceil,       [FER_UNARY_ROUND] = nearbyint,
    [FER_UNARY_EXP] = exp,         [FER_UNARY_LOG] = log,
    [FER_UNARY_ERF] = erf,         [FER_UNARY_SIN] = sin,
    [FER_UNARY_COS] = cos,         [FER_UNARY_TAN] = tan,
    [FER_UNARY_ASIN] = asin,       [FER_UNARY_ACOS] = acos,
    [FER_UNARY_ATAN] = atan,       [FER_UNARY_SINH] = sinh,
    [FER_UNARY_COSH] = cosh,       [FER_UNARY_ASINH] = asinh,
    [FER_UNARY_ACOSH] = acosh,     [FER_UNARY_ATANH] = atanh,
    [FER_UNARY_EXPM1] = expm1,     [FER_UNARY_LOG1P] = log1p,
    [FER_UNARY_IS_NAN] = test_nan,
};

static fer_status create_unary(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  const fer_unary_kind kind = fer_unary_kind_of(node);
  unary_state* unary = state;
  *unary = (unary_state){
      .kind = kind,
      .activation = {.kind = FER_ACTIVATION_CLIP},
      .function = functions[kind],
      .threshold = fer_node_float(node, "lambd", 0.5f),
      .bias = fer_node_float(node, "bias", 0),
      .detects_negative = fer_node_integer(node, "detect_negative", 1) != 0,
      .detects_positive = fer_node_integer(node, "detect_positive", 1) != 0,
  };
  /* This leaves a Clip whose bounds vary as it is. */
  fer_activation_of_node(node, &unary->activation);
  if (fer_edge_dtype(fer_node_input(node, 0)) == FER_FLOAT32) {
    unary->fast = FER_SIMD_SELECT(fer_unary)->of_kind[kind];
    unary->fast_activation = kind == FER_UNARY_ACTIVATION ? FER_SIMD_SELECT(fer_activate) : NULL;
  }
  return FER_OK;
}

static double apply_to_real(const unary_state* unary, double x) {
  if (unary->function != NULL) {
    return unary->function(x);
  }
  if (unary->kind == FER_UNARY_IS_INF) {
    return isinf(x) && (x < 0 ? unary->detects_negative : unary->detects_positive);
  }
  if (unary->kind == FER_UNARY_SHRINK) {
    if (x < -unary->threshold) {
      return x + unary->bias;
    }
    return x > unary->threshold ? x - unary->bias : 0;
  }
  return fer_activation_apply(&unary->activation, x);
}

static uint64_t apply_to_whole(fer_unary_kind kind, fer_dtype wide_dtype, fer_wide x) {
  const bool negative = wide_dtype == FER_INT64 && x.whole < 0;
  switch (kind) {
    case FER_UNARY_ABS:
      return negative ? 0 - x.bits : x.bits;
    case FER_UNARY_NEG:
      return 0 - x.bits;
    case FER_UNARY_SIGN:
      return negative ? UINT64_MAX : x.bits != 0;

    case FER_UNARY_BITWISE_NOT:
      return ~x.bits;
    default: /* Relu */
      return negative ? 0 : x.bits;
  }
}

static bool is_clip(const unary_state* unary) {
  return unary->kind == FER_UNARY_ACTIVATION && unary->activation.kind == FER_ACTIVATION_CLIP;
}

static void clip(const fer_call* call, fer_dtype wide_dtype, fer_wide* values, int64_t count) {
  for (int index = 1; index <= 2; index++) {
    if (fer_call_input(call, index) == NULL) {
      continue;
    }
    fer_wide bound;
    fer_wide_load(wide_dtype, &bound, &call->inputs[index], 0, 1);
    for (int64_t i = 0; i < count; i++) {
      const bool passes = index == 1 ? fer_wide_less(wide_dtype, values[i], bound)
                                     : fer_wide_less(wide_dtype, bound, values[i]);
      values[i] = passes ? bound : values[i];
    }
  }
}

static void run_plain_chunk(const fer_call* call, int64_t start, int64_t count) {
  const unary_state* unary = call->state;
  const bool needs_reals = unary->kind == FER_UNARY_ERF || unary->kind == FER_UNARY_SHRINK;
  const fer_dtype wide_dtype = needs_reals ? FER_FLOAT64 : fer_wide_dtype(call->inputs[0].dtype);
  fer_wide values[FER_CHUNK];
  fer_wide_load(wide_dtype, values, &call->inputs[0], start, count);
  if (is_clip(unary)) {
    clip(call, wide_dtype, values, count);
  } else if (wide_dtype == FER_FLOAT64) {
    for (int64_t i = 0; i < count; i++) {
      values[i].real = apply_to_real(unary, values[i].real);
    }
  } else {
    for (int64_t i = 0; i < count; i++) {
      values[i].bits = apply_to_whole(unary->kind, wide_dtype, values[i]);
    }
  }
  fer_wide_store(&call->outputs[0], start, wide_dtype, values, count);
}

static float float_bound(const fer_call* call, int index, float fallback) {
  const fer_operand* bound = fer_call_input(call, index);
  return bound != NULL && !isnan(*(const float*)bound->data) ? *(const float*)bound->data
                                                             : fallback;
}

static void run_chunks(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const unary_state* unary = call->state;
  const int64_t start = begin * FER_CHUNK;
  const int64_t stop = fer_min(end * FER_CHUNK, call->inputs[0].count);
  float* to = call->outputs[0].data;
  const float* from = call->inputs[0].data;
  if (unary->fast != NULL) {
    unary->fast(to + start, from + start, stop - start);
  } else if (unary->kind == FER_UNARY_NOT) {
    FER_SIMD_SELECT(fer_unary)->invert(fer_operand_at(&call->outputs[0], start),
                                       fer_operand_at(&call->inputs[0], start), stop - start);
  } else if (unary->fast_activation != NULL) {
    fer_activation activation = unary->activation;
    if (is_clip(unary)) {
      activation.alpha = float_bound(call, 1, -INFINITY);
      activation.beta = float_bound(call, 2, INFINITY);
    }
    unary->fast_activation->apply(&activation, to + start, from + start, stop - start);
  } else {
    for (int64_t next = start; next < stop; next += FER_CHUNK) {
      run_plain_chunk(call, next, fer_min(FER_CHUNK, stop - next));
    }
  }
}

static int element_cost(const unary_state* unary) {
  if (unary->fast != NULL) {
    return unary->kind >= FER_UNARY_EXP ? 8 : 2;
  }
  if (unary->fast_activation != NULL) {
    return unary->activation.kind >= FER_ACTIVATION_SIGMOID ? 8 : 2;
  }
  return unary->kind == FER_UNARY_NOT ? 1 : 64;
}

static fer_status run_unary(fer_call* call) {
  fer_threads_split(call->threads, fer_divide_up(call->inputs[0].count, FER_CHUNK),
                    (int64_t)FER_CHUNK * element_cost(call->state), run_chunks, call);
  return FER_OK;
}

#define UNARY(type)                   \
  {.op = (type),                      \
   .dtypes = FER_PLAIN_DTYPES,        \
   .state_size = sizeof(unary_state), \
   .in_place_inputs = FER_INPUT(0),   \
   .create = create_unary,            \
   .run = run_unary}

const fer_kernel fer_cpu_unary_kernels[] = {
    UNARY("Abs"),
    UNARY("Acos"),
    UNARY("Acosh"),
    UNARY("Asin"),
    UNARY("Asinh"),
    UNARY("Atan"),
    UNARY("Atanh"),
    UNARY("BitwiseNot"),
    UNARY("Ceil"),
    UNARY("Celu"),
    UNARY("Clip"),
    UNARY("Cos"),
    UNARY("Cosh"),
    UNARY("Elu"),
    UNARY("Erf"),
    UNARY("Exp"),
    UNARY("Expm1"),
    UNARY("Floor"),
    UNARY("Gelu"),
    UNARY("HardSigmoid"),
    UNARY("HardSwish"),
    UNARY("IsInf"),
    UNARY("IsNaN"),
    UNARY("LeakyRelu"),
    UNARY("Log"),
    UNARY("Log1p"),
    UNARY("Mish"),
    UNARY("Neg"),
    UNARY("Not"),
    UNARY("Reciprocal"),
    UNARY("Relu"),
    UNARY("Round"),
    UNARY("Selu"),
    UNARY("Shrink"),
    UNARY("Sigmoid"),
    UNARY("Sign"),
    UNARY("Sin"),
    UNARY("Sinh"),
    UNARY("Softplus"),
    UNARY("Softsign"),
    UNARY("Sqrt"),
    UNARY("Swish"),
    UNARY("Tan"),
    UNARY("Tanh"),
    UNARY("ThresholdedRelu"),
    {0},
};
