/* Finds Gelu, Swish, HardSwish and Mish where a model spells them out. Each is x * gate(x), and
 * exporters order the factors in every way. So the pass reads a product as a number times two
 * factors, and the arithmetic before and after the gate's function as polynomials.
 *
 * Every constant must be a scalar that does not enlarge x, and the coefficients must be right to
 * within the rounding of the type. No value of the product may have another reader. float64 is
 * left alone, since a constant that is nearly right matters there. */
#include <math.h>

#include "core/ops/activation.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/targets.h"

enum { TERMS = 4, MAX_DEPTH = 5 };

typedef struct polynomial {
  double terms[TERMS]; /* by rising power */
} polynomial;

typedef struct matcher {
  const fer_node* root;
  const fer_edge* x;
  double tolerance;
} matcher;

static bool multiply(const polynomial* a, const polynomial* b, polynomial* out_product) {
  polynomial product = {0};
  for (int i = 0; i < TERMS; i++) {
    for (int j = 0; j < TERMS; j++) {
      if (i + j < TERMS) {
        product.terms[i + j] += a->terms[i] * b->terms[j];
      } else if (a->terms[i] != 0 && b->terms[j] != 0) {
        return false;
      }
    }
  }
  *out_product = product;
  return true;
}

static const fer_node* arithmetic_producer(const matcher* match, const fer_edge* edge) {
  static const char* const types[] = {"Add", "Mul", "Div", "Pow"};
  for (size_t i = 0; i < FER_COUNT_OF(types); i++) {
    if (fer_joinable_producer(match->root, edge, types[i]) != NULL) {
      return edge->producer;
    }
  }
  return NULL;
}

/* Reads `edge` as a polynomial in `*variable`. If that is NULL, it becomes the first edge that is
 * neither arithmetic nor a scalar. */
static bool read_polynomial(const matcher* match, const fer_edge* edge, const fer_edge** variable,
                            int depth, polynomial* out) {
  *out = (polynomial){0};
  if (fer_is_scalar_for(edge, match->x, &out->terms[0])) {
    return true;
  }
  const fer_node* node = arithmetic_producer(match, edge);
  if (edge == *variable || (node == NULL && *variable == NULL)) {
    *variable = edge;
    out->terms[1] = 1;
    return true;
  }
  polynomial a;
  polynomial b;
  if (node == NULL || depth == MAX_DEPTH ||
      !read_polynomial(match, fer_node_input(node, 0), variable, depth + 1, &a) ||
      !read_polynomial(match, fer_node_input(node, 1), variable, depth + 1, &b)) {
    return false;
  }
  if (fer_node_is(node, "Add")) {
    for (int i = 0; i < TERMS; i++) {
      out->terms[i] = a.terms[i] + b.terms[i];
    }
    return true;
  }
  if (fer_node_is(node, "Mul")) {
    return multiply(&a, &b, out);
  }
  if (fer_node_constant(node, 1) == NULL) {
    return false;
  }
  if (fer_node_is(node, "Div")) {
    return multiply(&a, &(polynomial){{1 / b.terms[0]}}, out);
  }
  return b.terms[0] == 3 && multiply(&a, &a, out) && multiply(out, &a, out);
}

static bool is_near(const matcher* match, double value, double wanted) {
  return fabs(value - wanted) <= match->tolerance * fabs(wanted);
}

static bool equals(const matcher* match, const polynomial* found, polynomial wanted) {
  for (int i = 0; i < TERMS; i++) {
    if (!is_near(match, found->terms[i], wanted.terms[i])) {
      return false;
    }
  }
  return true;
}

static const polynomial identity = {{0, 1}};
static const polynomial half_raised = {{0.5, 0.5}};

/* Whether `outer` of Clip or HardSigmoid of `inner` is the gate of HardSwish. */
static bool is_hard_gate(const matcher* match, const fer_activation* function,
                         const polynomial* inner, const polynomial* outer) {
  if (function->kind == FER_ACTIVATION_CLIP) {
    return function->alpha == 0 && function->beta > 0 &&
           equals(match, inner, (polynomial){{function->beta / 2.0, function->beta / 6.0}}) &&
           equals(match, outer, (polynomial){{0, 1.0 / function->beta}});
  }
  return function->kind == FER_ACTIVATION_HARD_SIGMOID && equals(match, inner, identity) &&
         equals(match, outer, identity) && is_near(match, function->alpha, 1.0 / 6) &&
         is_near(match, function->beta, 0.5);
}

/* The activation x * outer(function(...)), or none. */
static fer_activation classify(const matcher* match, const fer_node* function,
                               const polynomial* outer) {
  const double slope = M_2_SQRTPI * M_SQRT1_2;
  fer_activation known = {0};
  fer_activation_of_node(function, &known);
  const fer_edge* argument = fer_node_input(function, 0);
  const fer_node* softplus = fer_joinable_producer(function, argument, "Softplus");
  if (known.kind == FER_ACTIVATION_TANH && softplus != NULL &&
      fer_node_input(softplus, 0) == match->x && equals(match, outer, identity)) {
    return (fer_activation){.kind = FER_ACTIVATION_MISH};
  }
  const fer_edge* variable = match->x;
  polynomial inner;
  if (argument == NULL || !read_polynomial(match, argument, &variable, 0, &inner)) {
    return (fer_activation){0};
  }
  if (fer_node_is(function, "Erf") && equals(match, outer, half_raised) &&
      equals(match, &inner, (polynomial){{0, M_SQRT1_2}})) {
    return (fer_activation){.kind = FER_ACTIVATION_GELU};
  }
  if (known.kind == FER_ACTIVATION_TANH && equals(match, outer, half_raised) &&
      equals(match, &inner, (polynomial){{0, slope, 0, slope * 0.044715}})) {
    return (fer_activation){.kind = FER_ACTIVATION_GELU_TANH};
  }
  if (known.kind == FER_ACTIVATION_SIGMOID && equals(match, outer, identity) &&
      equals(match, &inner, (polynomial){{0, inner.terms[1]}})) {
    return (fer_activation){.kind = FER_ACTIVATION_SWISH, .alpha = (float)inner.terms[1]};
  }
  const bool is_hard = is_hard_gate(match, &known, &inner, outer);
  return (fer_activation){.kind = is_hard ? FER_ACTIVATION_HARD_SWISH : FER_ACTIVATION_NONE};
}

typedef struct product {
  double coefficient;
  int count;
  fer_edge* factors[2];
} product;

/* Adds the factors of `edge`. Returns false once there are too many. */
static bool read_product(const fer_node* root, fer_edge* edge, int depth, product* found) {
  const fer_node* node = edge->producer;
  const bool opens = depth == 0 || (depth < MAX_DEPTH && edge->use_count == 1);
  const bool is_product = opens && fer_joinable_producer(root, edge, "Mul") != NULL;
  const bool is_quotient = opens && fer_joinable_producer(root, edge, "Div") != NULL;
  for (int index = 1; index >= 0 && (is_product || (is_quotient && index == 1)); index--) {
    fer_edge* rest = fer_node_input(node, 1 - index);
    double scalar = 0;
    if (fer_is_scalar_for(fer_node_input(node, index), rest, &scalar)) {
      found->coefficient *= is_product ? scalar : 1 / scalar;
      return read_product(root, rest, depth + 1, found);
    }
  }
  if (is_product) {
    return read_product(root, fer_node_input(node, 0), depth + 1, found) &&
           read_product(root, fer_node_input(node, 1), depth + 1, found);
  }
  if (found->count == 2) {
    return false;
  }
  found->factors[found->count++] = edge;
  return true;
}

static fer_activation match_gate(const matcher* match, const fer_edge* gate, double coefficient) {
  const fer_edge* result = NULL;
  polynomial outer;
  if (gate->use_count != 1 || !read_polynomial(match, gate, &result, 0, &outer) || result == NULL ||
      result->producer == NULL || result->use_count != 1 ||
      fer_joinable_producer(match->root, result, result->producer->type) == NULL) {
    return (fer_activation){0};
  }
  multiply(&outer, &(polynomial){{coefficient}}, &outer);
  return classify(match, result->producer, &outer);
}

static fer_status fuse(const fer_compiler* compiler, fer_node* root) {
  const fer_dtype dtype = fer_edge_dtype(root->outputs[0]);
  product found = {.coefficient = 1};
  if (!fer_dtype_in(dtype, FER_ONLY(FER_FLOAT32) | FER_HALVES) ||
      !read_product(root, root->outputs[0], 0, &found) || found.count != 2) {
    return FER_OK;
  }
  for (int i = 0; i < 2; i++) {
    const matcher match = {root, found.factors[i], dtype == FER_FLOAT32 ? 1e-5 : 1e-3};
    const fer_activation activation = match_gate(&match, found.factors[1 - i], found.coefficient);
    if (activation.kind != FER_ACTIVATION_NONE) {
      fer_builder builder = fer_builder_before(root);
      fer_edge* result = fer_build_activation(&builder, &activation, found.factors[i], dtype);
      const bool is_too_new = result != NULL && !fer_may_build(compiler, result->producer->type);
      return is_too_new ? FER_OK : fer_builder_replace_typed(&builder, result);
    }
  }
  return FER_OK;
}

fer_status fer_fuse_gated_activations(const fer_compiler* compiler, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "Mul") || fer_node_is(node, "Div")) {
      FER_TRY(fuse(compiler, node));
    }
  }
  return FER_OK;
}
