#include "core/ops/math/unary.h"

#include "core/ops/families.h"
#include "core/ops/math/composite.h"

static void unary_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_unary_kind kind = fer_unary_kind_of(inference->node);
  if (kind != FER_UNARY_NOT && fer_input_dtype(inference, 0) != FER_INT64) {
    return;
  }
  for (int64_t i = 0; i < fer_input_count(inference, 0); i++) {
    const fer_dim x = fer_input_element(inference, 0, i);
    const fer_dim negated = fer_dim_subtract(inference->symbols, 0, x);
    if (kind == FER_UNARY_NEG) {
      out_elements[i] = negated;
    } else if (kind == FER_UNARY_ABS) {
      const bool is_size = fer_dim_is_size(inference->symbols, x);
      out_elements[i] = is_size ? x : fer_dim_max(inference->symbols, x, negated);
    } else if (fer_dim_is_known(x)) {
      out_elements[i] = x == 0;
    }
  }
}

static fer_status check_approximation(const fer_inference* inference) {
  static const char* const choices[] = {"none", "tanh", NULL};
  int choice = 0;
  return fer_node_choice(inference->node, "approximate", choices, &choice);
}

static fer_status upgrade_selu(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 6) {
    fer_set_float(&builder, node, "alpha", fer_node_float(node, "alpha", 1.6732f));
    fer_set_float(&builder, node, "gamma", fer_node_float(node, "gamma", 1.0507f));
  }
  return builder.status;
}

static fer_status upgrade_clip(fer_node* node) {
  static const char* const bounds[] = {"min", "max"};
  const fer_edge* input = fer_node_input(node, 0);
  if (node->opset >= 11 || input == NULL || !fer_dtype_in(fer_edge_dtype(input), FER_NUMBERS)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  for (int i = 0; i < 2; i++) {
    if (fer_node_attribute(node, bounds[i]) != NULL) {
      const float bound = fer_node_float(node, bounds[i], 0);
      fer_set_input(&builder, node, i + 1,
                    fer_build_scalar(&builder, fer_edge_dtype(input), bound));
      fer_node_remove_attribute(node, bounds[i]);
    }
  }
  return builder.status;
}

static fer_status clip_shape(const fer_inference* inference) {
  FER_TRY(fer_require_scalar(inference, 1, "min"));
  FER_TRY(fer_require_scalar(inference, 2, "max"));
  return fer_shape_like_input(inference);
}

static fer_status gated_shape(const fer_inference* inference) {
  FER_TRY(fer_require_shape(inference, 1, "B", fer_input_shape(inference, 0)));
  return fer_shape_like_input(inference);
}

static fer_status expand_gated(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* gate = fer_build(&builder, node->op->detail, fer_build_input_as(&builder, 0, dtype));
  fer_copy_attributes(&builder, fer_built(gate), node);
  fer_edge* value = fer_build_input_as(&builder, 1, dtype);
  return fer_builder_replace_narrowed(&builder, fer_build(&builder, "Mul", gate, value));
}

#define ELEMENTWISE(name, kind, allowed)                            \
  .type = (name), .dtypes = (allowed), .flags = FER_OP_ELEMENTWISE, \
  .detail = &(const fer_unary_kind) {                               \
    FER_UNARY_##kind                                                \
  }
#define UNARY(name, kind, allowed) \
  ELEMENTWISE(name, kind, allowed), .inputs = "T", .outputs = "T", .shape = fer_shape_like_input
#define ACTIVATION(name) UNARY(name, ACTIVATION, FER_FLOATS)
#define TEST(name, kind)                                                                   \
  ELEMENTWISE(name, kind, FER_FLOATS | FER_TINY_FLOATS), .inputs = "T", .outputs = "bool", \
      .shape = fer_shape_like_input
#define GATED(name, gate)                                                                      \
  .type = (name), .inputs = "T T", .outputs = "T", .dtypes = FER_FLOATS, .shape = gated_shape, \
  .expand = expand_gated, .detail = (gate)

const fer_op fer_unary_ops[] = {
    {UNARY("Abs", ABS, FER_NUMBERS), .elements = unary_elements},
    {UNARY("Neg", NEG, FER_FLOATS | FER_SIGNED_INTEGERS), .elements = unary_elements},
    {UNARY("Not", NOT, FER_ONLY(FER_BOOL)), .elements = unary_elements},
    {UNARY("BitwiseNot", BITWISE_NOT, FER_INTEGERS)},
    {UNARY("Sign", SIGN, FER_NUMBERS)},
    {UNARY("Reciprocal", RECIPROCAL, FER_FLOATS)},
    {UNARY("Sqrt", SQRT, FER_FLOATS)},
    {UNARY("Floor", FLOOR, FER_FLOATS)},
    {UNARY("Ceil", CEIL, FER_FLOATS)},
    {UNARY("Round", ROUND, FER_FLOATS)},
    {UNARY("Exp", EXP, FER_FLOATS)},
    {UNARY("Expm1", EXPM1, FER_FLOATS)},
    {UNARY("Log", LOG, FER_FLOATS)},
    {UNARY("Log1p", LOG1P, FER_FLOATS)},
    {UNARY("Erf", ERF, FER_NUMBERS)},
    {UNARY("Sin", SIN, FER_FLOATS)},
    {UNARY("Cos", COS, FER_FLOATS)},
    {UNARY("Tan", TAN, FER_FLOATS)},
    {UNARY("Asin", ASIN, FER_FLOATS)},
    {UNARY("Acos", ACOS, FER_FLOATS)},
    {UNARY("Atan", ATAN, FER_FLOATS)},
    {UNARY("Sinh", SINH, FER_FLOATS)},
    {UNARY("Cosh", COSH, FER_FLOATS)},
    {UNARY("Asinh", ASINH, FER_FLOATS)},
    {UNARY("Acosh", ACOSH, FER_FLOATS)},
    {UNARY("Atanh", ATANH, FER_FLOATS)},
    {UNARY("Shrink", SHRINK, FER_NUMBERS), .attributes = "bias:float lambd:float"},
    {TEST("IsNaN", IS_NAN)},
    {TEST("IsInf", IS_INF), .attributes = "detect_negative:int detect_positive:int"},
    {UNARY("Relu", ACTIVATION, FER_FLOATS | FER_SIGNED_INTEGERS)},
    {ELEMENTWISE("Clip", ACTIVATION, FER_NUMBERS), .inputs = "T T? T?", .outputs = "T",
     .upgrade = upgrade_clip, .shape = clip_shape},
    {ACTIVATION("LeakyRelu"), .attributes = "alpha:float"},
    {ACTIVATION("ThresholdedRelu"), .attributes = "alpha:float"},
    {ACTIVATION("HardSigmoid"), .attributes = "alpha:float beta:float"},
    {ACTIVATION("HardSwish")},
    {ACTIVATION("Sigmoid")},
    {ACTIVATION("Tanh")},
    {ACTIVATION("Swish"), .attributes = "alpha:float"},
    {ACTIVATION("Gelu"), .attributes = "approximate:string", .types = check_approximation},
    {ACTIVATION("Elu"), .attributes = "alpha:float"},
    {ACTIVATION("Celu"), .attributes = "alpha:float"},
    {ACTIVATION("Selu"), .attributes = "alpha:float gamma:float", .upgrade = upgrade_selu},
    {ACTIVATION("Mish")},
    {ACTIVATION("Softplus")},
    {ACTIVATION("Softsign")},
    {GATED("GeGLU", "Gelu"), .attributes = "approximate:string", .types = check_approximation},
    {GATED("SwiGLU", "Swish"), .attributes = "alpha:float"},
    {0},
};
