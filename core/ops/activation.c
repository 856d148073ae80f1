#include "core/ops/activation.h"

#include <math.h>

#include "core/graph/convert.h"

typedef struct description {
  const char* name; /* the operator's type, but for the first and for "GeluTanh" */
  const char* alpha_attribute;
  const char* beta_attribute;
  float alpha;
  float beta;
} description;

static const description descriptions[FER_ACTIVATION_COUNT] = {
    [FER_ACTIVATION_NONE] = {.name = ""},
    [FER_ACTIVATION_RELU] = {.name = "Relu"},
    [FER_ACTIVATION_CLIP] = {"Clip", NULL, NULL, -INFINITY, INFINITY},
    [FER_ACTIVATION_LEAKY_RELU] = {"LeakyRelu", "alpha", NULL, 0.01f, 0},
    [FER_ACTIVATION_HARD_SIGMOID] = {"HardSigmoid", "alpha", "beta", 0.2f, 0.5f},
    [FER_ACTIVATION_HARD_SWISH] = {"HardSwish", NULL, NULL, 1.0f / 6, 0.5f},
    [FER_ACTIVATION_SIGMOID] = {.name = "Sigmoid"},
    [FER_ACTIVATION_TANH] = {.name = "Tanh"},
    [FER_ACTIVATION_SWISH] = {"Swish", "alpha", NULL, 1, 0},
    [FER_ACTIVATION_GELU] = {.name = "Gelu"},
    [FER_ACTIVATION_GELU_TANH] = {.name = "GeluTanh"},
    [FER_ACTIVATION_ELU] = {"Elu", "alpha", NULL, 1, 0},
    [FER_ACTIVATION_CELU] = {"Celu", "alpha", NULL, 1, 0},
    [FER_ACTIVATION_SELU] = {"Selu", "alpha", "gamma", 1.67326319f, 1.05070102f},
    [FER_ACTIVATION_MISH] = {.name = "Mish"},
    [FER_ACTIVATION_SOFTPLUS] = {.name = "Softplus"},
    [FER_ACTIVATION_SOFTSIGN] = {.name = "Softsign"},
    [FER_ACTIVATION_THRESHOLDED_RELU] = {"ThresholdedRelu", "alpha", NULL, 1, 0},
};

bool fer_activation_named(const char* type, fer_activation* out_activation) {
  for (fer_activation_kind kind = FER_ACTIVATION_RELU; kind < FER_ACTIVATION_COUNT; kind++) {
    if (fer_text_equal(type, descriptions[kind].name)) {
      *out_activation = (fer_activation){kind, descriptions[kind].alpha, descriptions[kind].beta};
      return true;
    }
  }
  return false;
}

static bool read_bound(const fer_node* clip, int index, float* bound) {
  if (fer_node_input(clip, index) == NULL) {
    return true;
  }
  const fer_tensor* tensor = fer_node_constant(clip, index);
  if (tensor == NULL || tensor->count != 1) {
    return false;
  }
  const double value = fer_load_double(tensor->dtype, tensor->data, 0);
  *bound = (float)value;
  return *bound == value;
}

bool fer_activation_of_node(const fer_node* node, fer_activation* out_activation) {
  fer_activation found;
  if (node == NULL || !fer_activation_named(node->type, &found) ||
      found.kind == FER_ACTIVATION_GELU_TANH || !fer_node_is(node, descriptions[found.kind].name)) {
    return false;
  }
  if (found.kind == FER_ACTIVATION_CLIP &&
      !(read_bound(node, 1, &found.alpha) && read_bound(node, 2, &found.beta))) {
    return false;
  }
  const description* about = &descriptions[found.kind];
  if (about->alpha_attribute != NULL) {
    found.alpha = fer_node_float(node, about->alpha_attribute, found.alpha);
  }
  if (about->beta_attribute != NULL) {
    found.beta = fer_node_float(node, about->beta_attribute, found.beta);
  }
  if (found.kind == FER_ACTIVATION_GELU &&
      fer_text_equal(fer_node_string(node, "approximate", ""), "tanh")) {
    found.kind = FER_ACTIVATION_GELU_TANH;
  }
  *out_activation = found;
  return true;
}

fer_edge* fer_build_activation(fer_builder* builder, const fer_activation* activation,
                               fer_edge* input, fer_dtype dtype) {
  if (activation->kind == FER_ACTIVATION_NONE) {
    return input;
  }
  if (activation->kind == FER_ACTIVATION_CLIP) {
    fer_edge* low = fer_build_scalar(builder, dtype, activation->alpha);
    fer_edge* high = fer_build_scalar(builder, dtype, activation->beta);
    return fer_build(builder, "Clip", input, low, high);
  }
  if (activation->kind == FER_ACTIVATION_GELU_TANH) {
    fer_edge* gelu = fer_build(builder, "Gelu", input);
    fer_set_string(builder, fer_built(gelu), "approximate", "tanh");
    return gelu;
  }
  const description* about = &descriptions[activation->kind];
  fer_edge* result = fer_build(builder, about->name, input);
  if (about->alpha_attribute != NULL) {
    fer_set_float(builder, fer_built(result), about->alpha_attribute, activation->alpha);
  }
  if (about->beta_attribute != NULL) {
    fer_set_float(builder, fer_built(result), about->beta_attribute, activation->beta);
  }
  return result;
}

void fer_set_fused_activation(fer_builder* builder, fer_node* node,
                              const fer_activation* activation) {
  fer_set_string(builder, node, "activation", descriptions[activation->kind].name);
  fer_set_float(builder, node, "activation_alpha", activation->alpha);
  fer_set_float(builder, node, "activation_beta", activation->beta);
}

fer_status fer_node_fused_activation(const fer_node* node, fer_activation* out_activation) {
  *out_activation = (fer_activation){0};
  const char* name = fer_node_string(node, "activation", "");
  if (name[0] == '\0') {
    return FER_OK;
  }
  if (!fer_activation_named(name, out_activation)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "unknown activation \"%s\"", name);
  }
  out_activation->alpha = fer_node_float(node, "activation_alpha", out_activation->alpha);
  out_activation->beta = fer_node_float(node, "activation_beta", out_activation->beta);
  return FER_OK;
}

/* Unlike fmin and fmax, this passes a NaN on. */
static double clamp(double x, double low, double high) {
  const double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double softplus(double x) { return clamp(x, 0, INFINITY) + log1p(exp(-fabs(x))); }

/* x * gate, where the gate closes faster than x grows. */
static double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

double fer_activation_apply(const fer_activation* activation, double x) {
  const double alpha = activation->alpha;
  const double beta = activation->beta;
  switch (activation->kind) {
    case FER_ACTIVATION_RELU:
      return clamp(x, 0, INFINITY);
    case FER_ACTIVATION_CLIP:
      return clamp(x, alpha, beta);
    case FER_ACTIVATION_LEAKY_RELU:
      return x < 0 ? alpha * x : x;
    case FER_ACTIVATION_HARD_SIGMOID:
      return clamp((alpha * x) + beta, 0, 1);
    case FER_ACTIVATION_HARD_SWISH:
      return x * clamp((alpha * x) + beta, 0, 1);
    case FER_ACTIVATION_SIGMOID:
      return sigmoid(x);
    case FER_ACTIVATION_TANH:
      return tanh(x);
    case FER_ACTIVATION_SWISH:
      return x * sigmoid(alpha * x);
    case FER_ACTIVATION_GELU:
      return gated(x, 0.5 * erfc(-x * M_SQRT1_2));
    case FER_ACTIVATION_GELU_TANH:
      return gated(x, sigmoid(M_2_SQRTPI * M_SQRT2 * x * (1 + (0.044715 * x * x))));
    case FER_ACTIVATION_ELU:
      return x < 0 ? alpha * expm1(x) : x;
    case FER_ACTIVATION_CELU:
      return x < 0 ? alpha * expm1(x / alpha) : x;
    case FER_ACTIVATION_SELU:
      return beta * (x < 0 ? alpha * expm1(x) : x);
    case FER_ACTIVATION_MISH:
      return x * tanh(softplus(x));
    case FER_ACTIVATION_SOFTPLUS:
      return softplus(x);
    case FER_ACTIVATION_SOFTSIGN:
      return x / (1 + fabs(x));
    case FER_ACTIVATION_THRESHOLDED_RELU:
      return x > alpha ? x : 0;
    default:
      return x;
  }
}
