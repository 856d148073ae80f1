#include "core/ops/ncnn/formulas.h"

#include <string.h>

static fer_edge* square(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  return fer_build(&layer->builder, "Mul", x, x);
}

static fer_edge* reciprocal_root(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  return fer_build(&layer->builder, "Reciprocal", fer_build(&layer->builder, "Sqrt", x));
}

static fer_edge* decimal_logarithm(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  const float log10_of_e = 0.434294482f;
  return fer_build(&layer->builder, "Mul", fer_build(&layer->builder, "Log", x),
                   fer_layer_scalar(layer, log10_of_e));
}

static fer_edge* towards_zero(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  fer_builder* builder = &layer->builder;
  fer_edge* magnitude = fer_build(builder, "Floor", fer_build(builder, "Abs", x));
  return fer_build(builder, "Mul", fer_build(builder, "Sign", x), magnitude);
}

static fer_edge* exponential_minus_one(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  return fer_build(&layer->builder, "Sub", fer_build(&layer->builder, "Exp", x),
                   fer_layer_scalar(layer, 1));
}

static fer_edge* logarithm_of_one_plus(fer_layer* layer, fer_edge* x, fer_edge* unused) {
  (void)unused;
  return fer_build(&layer->builder, "Log",
                   fer_build(&layer->builder, "Add", x, fer_layer_scalar(layer, 1)));
}

static fer_edge* angle(fer_layer* layer, fer_edge* y, fer_edge* x) {
  fer_builder* builder = &layer->builder;
  const float pi = 3.14159265f;
  fer_edge* zero = fer_layer_scalar(layer, 0);
  fer_edge* slope = fer_build(builder, "Where", fer_build(builder, "Equal", y, zero), zero,
                              fer_build(builder, "Div", y, x));
  fer_edge* turn = fer_build(builder, "Where", fer_build(builder, "Less", y, zero),
                             fer_layer_scalar(layer, -pi), fer_layer_scalar(layer, pi));
  fer_edge* offset = fer_build(builder, "Where", fer_build(builder, "Less", x, zero), turn, zero);
  return fer_build(builder, "Add", fer_build(builder, "Atan", slope), offset);
}

static fer_edge* truncated_modulus(fer_layer* layer, fer_edge* a, fer_edge* b) {
  return fer_with_integer(&layer->builder, fer_build(&layer->builder, "Mod", a, b), "fmod", 1);
}

static fer_edge* log_of_exponentials(fer_layer* layer, fer_edge* a, fer_edge* b) {
  fer_builder* builder = &layer->builder;
  fer_edge* larger = fer_build(builder, "Max", a, b);
  fer_edge* gap = fer_build(builder, "Sub", fer_build(builder, "Min", a, b), larger);
  return fer_build(builder, "Add", larger, fer_build(builder, "Softplus", gap));
}

static fer_edge* floor_quotient(fer_layer* layer, fer_edge* a, fer_edge* b) {
  return fer_build(&layer->builder, "Floor", fer_build(&layer->builder, "Div", a, b));
}

static fer_edge* floor_remainder(fer_layer* layer, fer_edge* a, fer_edge* b) {
  fer_builder* builder = &layer->builder;
  return fer_build(builder, "Sub", a, fer_build(builder, "Mul", floor_quotient(layer, a, b), b));
}

static fer_edge* nearest_remainder(fer_layer* layer, fer_edge* a, fer_edge* b) {
  fer_builder* builder = &layer->builder;
  fer_edge* quotient = fer_build(builder, "Round", fer_build(builder, "Div", a, b));
  return fer_build(builder, "Sub", a, fer_build(builder, "Mul", quotient, b));
}

static const fer_formula formulas[] = {
    {"abs", 1, true, .type = "Abs"},
    {"neg", 1, true, .type = "Neg"},
    {"sign", 1, true, .type = "Sign"},
    {"square", 1, true, .build = square},
    {"floor", 1, .type = "Floor"},
    {"ceil", 1, .type = "Ceil"},
    {"round", 1, .type = "Round"},
    {"trunc", 1, .build = towards_zero},
    {"sqrt", 1, .type = "Sqrt"},
    {"rsqrt", 1, .build = reciprocal_root},
    {"reciprocal", 1, .type = "Reciprocal"},
    {"exp", 1, .type = "Exp"},
    {"expm1", 1, .build = exponential_minus_one},
    {"log", 1, .type = "Log"},
    {"log10", 1, .build = decimal_logarithm},
    {"log1p", 1, .build = logarithm_of_one_plus},
    {"erf", 1, .type = "Erf"},
    {"sin", 1, .type = "Sin"},
    {"cos", 1, .type = "Cos"},
    {"tan", 1, .type = "Tan"},
    {"asin", 1, .type = "Asin"},
    {"acos", 1, .type = "Acos"},
    {"atan", 1, .type = "Atan"},
    {"sinh", 1, .type = "Sinh"},
    {"cosh", 1, .type = "Cosh"},
    {"tanh", 1, .type = "Tanh"},
    {"asinh", 1, .type = "Asinh"},
    {"acosh", 1, .type = "Acosh"},
    {"atanh", 1, .type = "Atanh"},
    {"+", 2, true, .type = "Add"},
    {"-", 2, true, .type = "Sub"},
    {"*", 2, true, .type = "Mul"},
    {"max", 2, true, .type = "Max"},
    {"min", 2, true, .type = "Min"},
    {"/", 2, .type = "Div"},
    {"//", 2, .build = floor_quotient},
    {"pow", 2, .type = "Pow"},
    {"atan2", 2, .build = angle},
    {"fmod", 2, .build = truncated_modulus},
    {"logaddexp", 2, .build = log_of_exponentials},
    {"remainder", 2, .build = floor_remainder},
    {"nearest remainder", 2, .build = nearest_remainder},
};

const fer_formula* fer_formula_named(fer_string name) {
  for (size_t index = 0; index < FER_COUNT_OF(formulas); index++) {
    const char* known = formulas[index].name;
    if (strlen(known) == name.size && memcmp(known, name.bytes, name.size) == 0) {
      return &formulas[index];
    }
  }
  return NULL;
}

fer_edge* fer_formula_apply(fer_layer* layer, const fer_formula* formula, fer_edge* a,
                            fer_edge* b) {
  return formula->type != NULL
             ? fer_build_single(&layer->builder, formula->type, (fer_edge*[]){a, b}, formula->arity)
             : formula->build(layer, a, b);
}
