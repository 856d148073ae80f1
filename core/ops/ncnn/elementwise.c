/* Activations and arithmetic. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/ops/ncnn/formulas.h"

static fer_edge* activate(fer_layer* layer, fer_edge* x, fer_activation_kind kind, float alpha,
                          float beta) {
  return fer_build_activation(&layer->builder, &(fer_activation){kind, alpha, beta}, x,
                              FER_FLOAT32);
}

static fer_edge* rectify(fer_layer* layer, fer_edge* x, float slope) {
  return activate(layer, x, slope == 0 ? FER_ACTIVATION_RELU : FER_ACTIVATION_LEAKY_RELU, slope, 0);
}

/* Files have a sixth with six or seven digits. */
static fer_edge* hard_swish(fer_layer* layer, fer_edge* x, float alpha, float beta) {
  const float text_precision = 5e-7f;
  if (fabsf(alpha - (1.0f / 6)) < text_precision && beta == 0.5f) {
    return activate(layer, x, FER_ACTIVATION_HARD_SWISH, 0, 0);
  }
  return fer_build(&layer->builder, "Mul", x,
                   activate(layer, x, FER_ACTIVATION_HARD_SIGMOID, alpha, beta));
}

fer_edge* fer_layer_activate(fer_layer* layer, fer_edge* edge) {
  enum { KIND = 9, SETTINGS = 10 };
  enum { NONE, RELU, LEAKY_RELU, CLIP, SIGMOID, MISH, HARD_SWISH };
  static const size_t setting_counts[] = {0, 0, 1, 2, 0, 0, 2};
  const int64_t kind = fer_layer_within(layer, KIND, NONE, NONE, HARD_SWISH);
  const fer_floats settings = fer_layer_reals(layer, SETTINGS);
  if (settings.count < setting_counts[kind]) {
    return fer_layer_reject(layer, "activation %d takes %zu values in parameter 10, not %zu",
                            (int)kind, setting_counts[kind], settings.count);
  }
  const float first = settings.count > 0 ? settings.items[0] : 0;
  const float second = settings.count > 1 ? settings.items[1] : 0;
  switch (kind) {
    case RELU:
      return rectify(layer, edge, 0);
    case LEAKY_RELU:
      return rectify(layer, edge, first);
    case CLIP:
      return activate(layer, edge, FER_ACTIVATION_CLIP, first, second);
    case SIGMOID:
      return activate(layer, edge, FER_ACTIVATION_SIGMOID, 0, 0);
    case MISH:
      return activate(layer, edge, FER_ACTIVATION_MISH, 0, 0);
    case HARD_SWISH:
      return hard_swish(layer, edge, first, second);
    default:
      return edge;
  }
}

/* Parameters 0 and 1 are alpha and beta, and the row has their defaults. */
static fer_edge* lower_activation(fer_layer* layer) {
  const fer_activation* usual = layer->kind->detail;
  fer_edge* x = fer_layer_input(layer, 0);
  const float alpha = fer_layer_real(layer, 0, usual->alpha);
  const float beta = fer_layer_real(layer, 1, usual->beta);
  switch (usual->kind) {
    case FER_ACTIVATION_RELU:
      return rectify(layer, x, alpha);
    case FER_ACTIVATION_HARD_SWISH:
      return hard_swish(layer, x, alpha, beta);
    case FER_ACTIVATION_GELU:
      return activate(layer, x, alpha != 0 ? FER_ACTIVATION_GELU_TANH : FER_ACTIVATION_GELU, 0, 0);
    case FER_ACTIVATION_SWISH:
      return fer_build(&layer->builder, "Mul", x, activate(layer, x, FER_ACTIVATION_SIGMOID, 0, 0));
    default:
      return activate(layer, x, usual->kind, alpha, beta);
  }
}

static fer_edge* apply(fer_layer* layer, const char* name, fer_edge* a, fer_edge* b) {
  return fer_formula_apply(layer, fer_formula_named((fer_string){name, strlen(name)}), a, b);
}

static fer_edge* lower_function(fer_layer* layer) {
  return apply(layer, layer->kind->detail, fer_layer_input(layer, 0), NULL);
}

static fer_edge* times(fer_layer* layer, fer_edge* x, float factor) {
  return factor == 1 ? x : fer_build(&layer->builder, "Mul", x, fer_layer_scalar(layer, factor));
}

static fer_edge* lower_dropout(fer_layer* layer) {
  return times(layer, fer_layer_input(layer, 0), fer_layer_real(layer, 0, 1));
}

static fer_edge* lower_unary(fer_layer* layer) {
  static const char* const names[] = {
      "abs",  "neg",   "floor", "ceil",  "square", "sqrt",       "rsqrt", "exp",   "log",   "sin",
      "cos",  "tan",   "asin",  "acos",  "atan",   "reciprocal", "tanh",  "log10", "round", "trunc",
      "sign", "expm1", "sinh",  "asinh", "cosh",   "acosh",      "atanh", "log1p",
  };
  const char* name = names[fer_layer_within(layer, 0, 0, 0, FER_COUNT_OF(names) - 1)];
  return apply(layer, name, fer_layer_input(layer, 0), NULL);
}

/* A vector lies along the first axis of the other blob if it is as long, and else along the last.
 * Only a run can tell if either size is not known. */
static fer_edge* align_at_run_time(fer_layer* layer, int index, int rank) {
  fer_builder* builder = &layer->builder;
  int64_t first[] = {1, -1, 1, 1, 1};
  int64_t last[] = {1, 1, 1, 1, 1};
  last[rank] = -1;
  fer_edge* fits = fer_build(builder, "Equal", fer_layer_size(layer, index, 0),
                             fer_layer_size(layer, 1 - index, 0));
  fer_edge* shape =
      fer_build(builder, "Where", fits, fer_build_integers(builder, first, (size_t)rank + 1),
                fer_build_integers(builder, last, (size_t)rank + 1));
  return fer_build(builder, "Reshape", fer_layer_input(layer, index), shape);
}

/* Unlike NumPy, ncnn adds the missing axes at the end. Gives the shape that results. */
static fer_edge* align(fer_layer* layer, int index, fer_shape* out_shape) {
  const fer_shape* own = fer_layer_shape(layer, index);
  const fer_shape* other = fer_layer_shape(layer, 1 - index);
  const int missing = other->rank > own->rank ? other->rank - own->rank : 0;
  const bool is_vector = own->rank == 1 && missing > 0 && own->dims[0] != 1;
  const bool leads = is_vector && fer_dims_conflict(own->dims[0], other->dims[0]);
  *out_shape = fer_shape_of_rank(own->rank + missing);
  if (is_vector && !leads && !fer_dims_equal(own->dims[0], other->dims[0])) {
    return align_at_run_time(layer, index, other->rank);
  }
  for (int axis = 0; axis < out_shape->rank; axis++) {
    const int from = leads ? axis - missing : axis;
    out_shape->dims[axis] = from >= 0 && from < own->rank ? own->dims[from] : 1;
  }
  return fer_layer_add_axes(layer, fer_layer_input(layer, index), leads ? 1 : own->rank + 1,
                            missing);
}

static void align_both(fer_layer* layer, fer_edge** out_operands) {
  fer_shape shapes[2];
  for (int index = 0; index < 2; index++) {
    out_operands[index] = align(layer, index, &shapes[index]);
  }
  const int larger = fer_layer_shape(layer, 1)->rank > fer_layer_shape(layer, 0)->rank;
  for (int axis = 0; axis < shapes[0].rank; axis++) {
    const fer_dim a = shapes[0].dims[axis];
    const fer_dim b = shapes[1].dims[axis];
    if (fer_dims_conflict(a, b) && a != 1 && b != 1) {
      fer_layer_misfit(layer, larger, "its blobs must broadcast, and one has the shape %s",
                       fer_shape_text(fer_layer_shape(layer, 1 - larger)).chars);
    }
  }
}

static fer_edge* lower_binary(fer_layer* layer) {
  enum { OPERATION = 0, HAS_SCALAR = 1, SCALAR = 2 };
  static const struct {
    const char* name;
    bool swaps;
  } operations[] = {
      {"+", false},
      {"-", false},
      {"*", false},
      {"/", false},
      {"max", false},
      {"min", false},
      {"pow", false},
      {"-", true},
      {"/", true},
      {"pow", true},
      {"atan2", false},
      {"atan2", true},
      {"fmod", false},
      {"fmod", true},
      {"logaddexp", false},
      {"//", false},
      {"//", true},
      {"nearest remainder", false},
      {"nearest remainder", true},
  };
  const int64_t chosen = fer_layer_within(layer, OPERATION, 0, 0, FER_COUNT_OF(operations) - 1);
  const bool has_scalar = fer_layer_flag(layer, HAS_SCALAR);
  if (layer->input_count != 2 - has_scalar) {
    return fer_layer_reject(layer, "takes two blobs, or one blob and `1=1`");
  }
  fer_edge* operands[2];
  if (has_scalar) {
    operands[0] = fer_layer_input(layer, 0);
    operands[1] = fer_layer_scalar(layer, fer_layer_real(layer, SCALAR, 0));
  } else {
    align_both(layer, operands);
  }
  const bool swaps = operations[chosen].swaps;
  return apply(layer, operations[chosen].name, operands[swaps], operands[!swaps]);
}

static fer_edge* lower_eltwise(fer_layer* layer) {
  enum { OPERATION = 0, FACTORS = 1, SUM = 1 };
  static const char* const types[] = {"Mul", "Add", "Max"};
  const int64_t operation = fer_layer_within(layer, OPERATION, 0, 0, FER_COUNT_OF(types) - 1);
  const fer_floats factors = operation == SUM ? fer_layer_reals(layer, FACTORS) : (fer_floats){0};
  if (factors.count > 0 && factors.count < (size_t)layer->input_count) {
    return fer_layer_reject(layer, "has %zu factors for %d blobs", factors.count,
                            layer->input_count);
  }
  const fer_shape* shape = fer_layer_shape(layer, 0);
  fer_edge* result = NULL;
  for (int index = 0; index < layer->input_count; index++) {
    if (fer_shapes_conflict(shape, fer_layer_shape(layer, index))) {
      return fer_layer_misfit(layer, index, "takes blobs of one shape, and the first has %s",
                              fer_shape_text(shape).chars);
    }
    fer_edge* term =
        times(layer, fer_layer_input(layer, index), factors.count > 0 ? factors.items[index] : 1);
    result = index == 0 ? term : fer_build(&layer->builder, types[operation], result, term);
  }
  return result;
}

#define ACTIVATION(name, kind, alpha, beta)                             \
  FER_UNARY_LAYER(name, .lower = lower_activation, .keeps_shape = true, \
                  .detail = &(const fer_activation){FER_ACTIVATION_##kind, (alpha), (beta)})

const fer_op fer_ncnn_elementwise_ops[] = {
    ACTIVATION("CELU", CELU, 1, 0),
    ACTIVATION("Clip", CLIP, -FLT_MAX, FLT_MAX),
    ACTIVATION("ELU", ELU, 0.1f, 0),
    ACTIVATION("GELU", GELU, 0, 0),
    ACTIVATION("HardSigmoid", HARD_SIGMOID, 0.2f, 0.5f),
    ACTIVATION("HardSwish", HARD_SWISH, 0.2f, 0.5f),
    ACTIVATION("Mish", MISH, 0, 0),
    ACTIVATION("ReLU", RELU, 0, 0),
    ACTIVATION("SELU", SELU, 1.67326324f, 1.05070099f),
    ACTIVATION("Sigmoid", SIGMOID, 0, 0),
    ACTIVATION("Softplus", SOFTPLUS, 0, 0),
    ACTIVATION("Swish", SWISH, 0, 0),
    ACTIVATION("TanH", TANH, 0, 0),
    FER_UNARY_LAYER("AbsVal", .lower = lower_function, .keeps_shape = true, .detail = "abs"),
    FER_UNARY_LAYER("Erf", .lower = lower_function, .keeps_shape = true, .detail = "erf"),
    FER_UNARY_LAYER("Dropout", .lower = lower_dropout, .keeps_shape = true),
    FER_UNARY_LAYER("UnaryOp", .lower = lower_unary, .keeps_shape = true),
    FER_LAYER("BinaryOp", 1, 2, 1, .lower = lower_binary, .keeps_rank = true),
    FER_LAYER("Eltwise", 2, FER_MAX_ARITY, 1, .lower = lower_eltwise, .keeps_shape = true),
    {0},
};
