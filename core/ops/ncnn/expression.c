/* Shape expressions, such as "*(0w,2),-1": lists of calls on numbers and on the sizes of blobs.
 * Brackets and commas only separate the words, which are read from the last to the first. */
#include <math.h>
#include <string.h>

#include "core/base/number_text.h"
#include "core/ops/ncnn/formulas.h"

enum { MAX_DEPTH = 64 };

/* A tensor of one element. */
typedef struct operand {
  fer_edge* edge;
  bool is_integer;
} operand;

typedef struct evaluation {
  fer_layer* layer;
  operand stack[MAX_DEPTH];
  int depth;
} evaluation;

static fer_edge* as_real(fer_layer* layer, operand value) {
  return value.is_integer ? fer_build_cast(&layer->builder, value.edge, FER_FLOAT32) : value.edge;
}

static fer_edge* as_integer(fer_layer* layer, operand value) {
  return value.is_integer ? value.edge : fer_build_cast(&layer->builder, value.edge, FER_INT64);
}

/* Unlike UnaryOp, an expression rounds halves away from zero. */
static operand round_away(fer_layer* layer, operand value) {
  fer_builder* builder = &layer->builder;
  fer_edge* real = as_real(layer, value);
  fer_edge* half =
      fer_build(builder, "Mul", fer_build(builder, "Sign", real), fer_layer_scalar(layer, 0.5f));
  return (operand){as_integer(layer, (operand){.edge = fer_build(builder, "Add", real, half)}),
                   true};
}

static operand call(fer_layer* layer, const fer_formula* formula, operand a, operand b) {
  const bool integers = a.is_integer && b.is_integer;
  if (fer_text_equal(formula->name, "round")) {
    return round_away(layer, a);
  }
  if (integers && fer_text_equal(formula->name, "//")) {
    return (operand){fer_build(&layer->builder, "Div", a.edge, b.edge), true};
  }
  if (integers && formula->keeps_integers) {
    return (operand){fer_formula_apply(layer, formula, a.edge, b.edge), true};
  }
  fer_edge* second = formula->arity == 2 ? as_real(layer, b) : NULL;
  return (operand){fer_formula_apply(layer, formula, as_real(layer, a), second), false};
}

static bool read_leaf(fer_layer* layer, fer_string word, operand* out_leaf) {
  const int blob = word.bytes[0] - '0';
  if (word.size == 2 && blob >= 0 && blob <= 9 && strchr("whdcn", word.bytes[1]) != NULL) {
    const bool exists = blob < layer->input_count;
    *out_leaf = (operand){exists ? fer_layer_size_named(layer, blob, word.bytes[1]) : NULL, true};
    return exists;
  }
  double number = 0;
  if (!fer_parse_real(word, &number)) {
    return false;
  }
  out_leaf->is_integer = number == floor(number) && fabs(number) <= INT32_MAX;
  out_leaf->edge = out_leaf->is_integer ? fer_build_list(&layer->builder, (int64_t)number)
                                        : fer_layer_floats(layer, &(float){(float)number}, 1);
  return true;
}

static bool take_word(evaluation* self, fer_string word) {
  const fer_formula* formula = fer_formula_named(word);
  if (formula == NULL) {
    if (self->depth == MAX_DEPTH) {
      return false;
    }
    return read_leaf(self->layer, word, &self->stack[self->depth++]);
  }
  if (self->depth < formula->arity) {
    return false;
  }
  const operand a = self->stack[self->depth - 1];
  const operand b = self->stack[self->depth - formula->arity];
  self->depth -= formula->arity - 1;
  self->stack[self->depth - 1] = call(self->layer, formula, a, b);
  return true;
}

int fer_layer_evaluate(fer_layer* layer, const char* expression,
                       fer_edge* out_sizes[FER_NCNN_MAX_RANK]) {
  evaluation self = {.layer = layer};
  for (size_t end = strlen(expression); end > 0;) {
    size_t begin = end;
    while (begin > 0 && strchr("(), ", expression[begin - 1]) == NULL) {
      begin--;
    }
    if (begin < end && !take_word(&self, (fer_string){expression + begin, end - begin})) {
      fer_layer_reject(layer, "cannot work out \"%.*s\" in the expression \"%.200s\"",
                       (int)(end - begin), expression + begin, expression);
      return 0;
    }
    end = begin > 0 ? begin - 1 : 0;
  }
  if (self.depth < 1 || self.depth > FER_NCNN_MAX_RANK) {
    fer_layer_reject(layer, "the expression \"%.200s\" gives %d values; expected 1 to 4",
                     expression, self.depth);
    return 0;
  }
  for (int index = 0; index < self.depth; index++) {
    out_sizes[index] = as_integer(layer, self.stack[self.depth - 1 - index]);
  }
  return self.depth;
}
