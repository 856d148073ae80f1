/* Operators whose every result comes from the elements at its own position. */
#include "backends/gpu/kernels/elementwise.h"

#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/ops/activation.h"
#include "core/ops/math/binary.h"
#include "core/ops/math/unary.h"
#include "shaders/activate.h"
#include "shaders/binary.h"
#include "shaders/choose.h"
#include "shaders/convert.h"
#include "shaders/unary.h"
#include "shaders/whole.h"

#define CASTABLE (FER_GPU_NUMBERS | FER_ONLY(FER_BFLOAT16))

/* A walk over output 0 and the first `count` inputs. */
static fer_walk walk_of(const fer_call* call, int count, fer_walk_quads quads) {
  fer_walk walk = {.bindings = {fer_bind_output(0)}, .quads = quads};
  const fer_shape* shapes[FER_WALK_OPERANDS] = {&call->outputs[0].shape};
  for (int index = 0; index < count; index++) {
    walk.bindings[index + 1] = fer_bind_input(index);
    shapes[index + 1] = &call->inputs[index].shape;
  }
  fer_walk_broadcast(&walk, shapes);
  return walk;
}

static bool is_whole(const fer_call* call) {
  return fer_dtype_in(call->inputs[0].dtype, FER_GPU_WHOLES);
}

/* ---- Two operands ---- */

static bool is_costly(uint32_t kind) {
  return kind == FER_BINARY_POW || kind == FER_BINARY_MOD || kind == FER_BINARY_FMOD;
}

/* The context of these two is the kind. */
static fer_status launch_whole(fer_call* call, const fer_walk_part* part, const void* context) {
  fer_whole_job job = {.grid = part->grid,
                       .y = part->bindings[0],
                       .a = part->bindings[1],
                       .b = part->bindings[2],
                       .kind = *(const uint32_t*)context};
  memcpy(job.walk, part->words, sizeof job.walk);
  return fer_launch_whole(call, &job);
}

static fer_status launch_binary(fer_call* call, const fer_walk_part* part, const void* context) {
  fer_binary_job job = {.grid = part->grid,
                        .y = part->bindings[0],
                        .a = part->bindings[1],
                        .b = part->bindings[2],
                        .quads = part->quads,
                        .kind = *(const uint32_t*)context};
  job.costly = is_costly(job.kind);
  memcpy(job.walk, part->words, sizeof job.walk);
  return fer_launch_binary(call, &job);
}

fer_status fer_gpu_combine(fer_call* call, fer_walk* walk, uint32_t kind) {
  const bool is_scalar = is_whole(call) || is_costly(kind) || kind >= FER_BINARY_EQUAL;
  walk->quads = is_scalar ? FER_QUADS_NEVER : FER_QUADS_BROADCAST;
  call->operations += (double)call->outputs[0].count;
  return fer_gpu_walk(call, walk, is_whole(call) ? launch_whole : launch_binary, &kind);
}

static fer_status reshape_binary(fer_call* call) {
  fer_walk walk = walk_of(call, 2, FER_QUADS_NEVER);
  return fer_gpu_combine(call, &walk, fer_binary_kind_of(call->node));
}

/* An integer to a fractional power would need more digits than a float has. */
static bool accepts_binary(const fer_node* node) {
  const bool has_whole_base = fer_dtype_in(fer_edge_dtype(node->inputs[0].edge), FER_GPU_WHOLES);
  return node->input_count == 2 && fer_gpu_fits_buffers(node) &&
         fer_inputs_are_in(node, 1, has_whole_base ? FER_GPU_WHOLES : FER_GPU_NUMBERS);
}

static fer_status launch_choose(fer_call* call, const fer_walk_part* part, const void* context) {
  (void)context;
  fer_choose_job job = {.grid = part->grid,
                        .y = part->bindings[0],
                        .condition = part->bindings[1],
                        .a = part->bindings[2],
                        .b = part->bindings[3]};
  memcpy(job.walk, part->words, sizeof job.walk);
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.a, &job.b}, 3);
  return fer_launch_choose(call, &job);
}

static fer_status reshape_where(fer_call* call) {
  const fer_walk walk = walk_of(call, 3, FER_QUADS_NEVER);
  return fer_gpu_walk(call, &walk, launch_choose, NULL);
}

static bool accepts_where(const fer_node* node) {
  return fer_inputs_are_in(node, 1, FER_GPU_MOVABLE) && fer_gpu_fits_buffers(node);
}

/* ---- One operand ---- */

static fer_status launch_activate(fer_call* call, const fer_walk_part* part, const void* context) {
  const fer_activation* activation = context;
  fer_activate_job job = {.grid = part->grid,
                          .y = part->bindings[0],
                          .x = part->bindings[1],
                          .quads = part->quads,
                          .kind = activation->kind,
                          .alpha = activation->alpha,
                          .beta = activation->beta};
  memcpy(job.walk, part->words, sizeof job.walk);
  return fer_launch_activate(call, &job);
}

static fer_status launch_unary(fer_call* call, const fer_walk_part* part, const void* context) {
  (void)context;
  const fer_node* node = call->node;
  const fer_unary_kind kind = fer_unary_kind_of(node);
  fer_unary_job job = {.grid = part->grid,
                       .y = part->bindings[0],
                       .x = part->bindings[1],
                       .angular = kind >= FER_UNARY_SIN && kind <= FER_UNARY_ATANH,
                       .kind = kind,
                       .alpha = fer_node_float(node, "lambd", 0.5f),
                       .beta = fer_node_float(node, "bias", 0)};
  if (kind == FER_UNARY_IS_INF) {
    job.alpha = (float)fer_node_integer(node, "detect_negative", 1);
    job.beta = (float)fer_node_integer(node, "detect_positive", 1);
  }
  memcpy(job.walk, part->words, sizeof job.walk);
  return fer_launch_unary(call, &job);
}

static fer_status reshape_unary(fer_call* call) {
  fer_walk walk = walk_of(call, 1, FER_QUADS_NEVER);
  fer_activation activation;
  if (is_whole(call)) {
    const uint32_t kind = fer_unary_kind_of(call->node);
    return fer_gpu_walk(call, &walk, launch_whole, &kind);
  }
  if (!fer_activation_of_node(call->node, &activation)) {
    return fer_gpu_walk(call, &walk, launch_unary, NULL);
  }
  walk.quads = FER_QUADS_DENSE;
  return fer_gpu_walk(call, &walk, launch_activate, &activation);
}

/* A Clip that is no activation is a Max, then a Min. */
static fer_status reshape_clip(fer_call* call) {
  fer_activation activation;
  if (!is_whole(call) && fer_activation_of_node(call->node, &activation)) {
    return reshape_unary(call);
  }
  fer_walk walk = walk_of(call, 1, FER_QUADS_NEVER);
  for (int bound = 1; bound <= 2; bound++) {
    if (fer_call_input(call, bound) != NULL) {
      walk.bindings[2] = fer_bind_input(bound);
      FER_TRY(fer_gpu_combine(call, &walk, bound == 1 ? FER_BINARY_MAX : FER_BINARY_MIN));
      walk.bindings[1] = fer_bind_output(0);
    }
  }
  return walk.bindings[2].kind == FER_BIND_NOTHING ? fer_gpu_view(call) : FER_OK;
}

static fer_status launch_convert(fer_call* call, const fer_walk_part* part, const void* context) {
  (void)context;
  fer_convert_job job = {.grid = part->grid, .y = part->bindings[0], .x = part->bindings[1]};
  memcpy(job.walk, part->words, sizeof job.walk);
  return fer_launch_convert(call, &job);
}

static fer_status reshape_cast(fer_call* call) {
  if (call->inputs[0].dtype == call->outputs[0].dtype) {
    return fer_gpu_view(call);
  }
  const fer_walk walk = walk_of(call, 1, FER_QUADS_NEVER);
  return fer_gpu_walk(call, &walk, launch_convert, NULL);
}

static bool accepts_cast(const fer_node* node) {
  const fer_edge* output = fer_node_output(node, 0);
  return output != NULL && fer_dtype_in(fer_edge_dtype(output), CASTABLE) &&
         fer_gpu_fits_buffers(node);
}

/* A float32 side may be stored as float16, so the other side is then taken as float32 too. */
static fer_status reshape_bit_cast(fer_call* call) {
  const fer_dtype source = fer_edge_dtype(fer_node_input(call->node, 0));
  const fer_dtype target = fer_edge_dtype(fer_node_output(call->node, 0));
  fer_walk walk = walk_of(call, 1, FER_QUADS_DENSE);
  if (source != FER_FLOAT32) {
    walk.bindings[1].dtype = target;
  } else if (target != FER_FLOAT32) {
    walk.bindings[0].dtype = source;
  }
  return fer_gpu_copy_walk(call, &walk);
}

/* What may be overwritten is also what the host never reads. */
#define ROW(type, types, predicate, function, in_place) \
  {.op = (type),                                        \
   .dtypes = (types),                                   \
   .accepts = (predicate),                              \
   .in_place_inputs = (in_place),                       \
   .unaligned_inputs = (in_place),                      \
   .reshape = (function)}
#define BINARY(type) \
  ROW(type, FER_GPU_NUMBERS, accepts_binary, reshape_binary, FER_INPUT(0) | FER_INPUT(1))
#define UNARY(type, types) ROW(type, types, fer_gpu_fits_buffers, reshape_unary, FER_INPUT(0))
#define REAL(type) UNARY(type, FER_GPU_FLOATS)

const fer_kernel fer_gpu_elementwise_kernels[] = {
    BINARY("Add"),
    BINARY("And"),
    BINARY("BitShift"),
    BINARY("BitwiseAnd"),
    BINARY("BitwiseOr"),
    BINARY("BitwiseXor"),
    BINARY("Div"),
    BINARY("Equal"),
    BINARY("Greater"),
    BINARY("GreaterOrEqual"),
    BINARY("Less"),
    BINARY("LessOrEqual"),
    BINARY("Max"),
    BINARY("Min"),
    BINARY("Mod"),
    BINARY("Mul"),
    BINARY("Or"),
    BINARY("Pow"),
    BINARY("PRelu"),
    BINARY("Sub"),
    BINARY("Xor"),
    UNARY("Abs", FER_GPU_NUMBERS),
    UNARY("BitwiseNot", FER_GPU_WHOLES),
    UNARY("Neg", FER_GPU_NUMBERS),
    UNARY("Not", FER_GPU_WHOLES),
    UNARY("Relu", FER_GPU_NUMBERS),
    UNARY("Sign", FER_GPU_NUMBERS),
    REAL("Acos"),
    REAL("Acosh"),
    REAL("Asin"),
    REAL("Asinh"),
    REAL("Atan"),
    REAL("Atanh"),
    REAL("Ceil"),
    REAL("Celu"),
    REAL("Cos"),
    REAL("Cosh"),
    REAL("Elu"),
    REAL("Erf"),
    REAL("Exp"),
    REAL("Expm1"),
    REAL("Floor"),
    REAL("Gelu"),
    REAL("HardSigmoid"),
    REAL("HardSwish"),
    REAL("IsInf"),
    REAL("IsNaN"),
    REAL("LeakyRelu"),
    REAL("Log"),
    REAL("Log1p"),
    REAL("Mish"),
    REAL("Reciprocal"),
    REAL("Round"),
    REAL("Selu"),
    REAL("Shrink"),
    REAL("Sigmoid"),
    REAL("Sin"),
    REAL("Sinh"),
    REAL("Softplus"),
    REAL("Softsign"),
    REAL("Sqrt"),
    REAL("Swish"),
    REAL("Tan"),
    REAL("Tanh"),
    REAL("ThresholdedRelu"),
    ROW("BitCast", FER_GPU_MOVABLE, fer_gpu_fits_buffers, reshape_bit_cast, 0),
    ROW("Cast", CASTABLE, accepts_cast, reshape_cast, 0),
    ROW("Clip", FER_GPU_NUMBERS, fer_gpu_fits_buffers, reshape_clip, FER_INPUT(0)),
    ROW("Where", 0, accepts_where, reshape_where, FER_INPUT(1) | FER_INPUT(2)),
    {0},
};
