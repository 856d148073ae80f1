/* Removes x + 0, x - 0, x * 1, x / 1 and x ^ 1, and turns x ^ 2 into a product. Every element of
 * the constant must have that value, and it must not enlarge x. The one change in a result is that
 * -0 + 0 stays -0. */
#include "core/graph/convert.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/targets.h"

static const struct {
  const char* type;
  double neutral;
  bool commutes;
} identities[] = {
    {"Add", 0, true}, {"Sub", 0, false}, {"Mul", 1, true}, {"Div", 1, false}, {"Pow", 1, false},
};

static bool operand_is(const fer_node* node, int index, double value) {
  const fer_tensor* constant = fer_node_constant(node, index);
  if (constant == NULL ||
      !fer_never_enlarges(fer_node_input(node, index), fer_node_input(node, 1 - index))) {
    return false;
  }
  for (int64_t i = 0; i < constant->count; i++) {
    if (fer_load_double(constant->dtype, constant->data, i) != value) {
      return false;
    }
  }
  return true;
}

static fer_edge* unchanged_input(const fer_node* node) {
  for (size_t i = 0; i < FER_COUNT_OF(identities); i++) {
    if (!fer_node_is(node, identities[i].type)) {
      continue;
    }
    if (operand_is(node, 1, identities[i].neutral)) {
      return fer_node_input(node, 0);
    }
    if (identities[i].commutes && operand_is(node, 0, identities[i].neutral)) {
      return fer_node_input(node, 1);
    }
  }
  return NULL;
}

/* An integer's power with a real exponent is computed in floating point, unlike its product. */
static bool is_real_power(const fer_node* node) {
  return fer_node_is(node, "Pow") && fer_dtype_in(fer_edge_dtype(node->outputs[0]), FER_FLOATS);
}

fer_status fer_simplify_arithmetic(const fer_compiler* compiler, fer_graph* graph) {
  /* In a file that has to spell its norms out, other runtimes know them by their Pow. */
  const bool multiplies = fer_may_build(compiler, "LayerNormalization");
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    fer_builder builder = fer_builder_before(node);
    fer_edge* input = unchanged_input(node);
    if (input != NULL && (!fer_node_is(node, "Pow") || is_real_power(node))) {
      FER_TRY(fer_builder_replace(&builder, input));
    } else if (multiplies && is_real_power(node) && operand_is(node, 1, 2)) {
      input = fer_node_input(node, 0);
      FER_TRY(fer_builder_replace_typed(&builder, fer_build(&builder, "Mul", input, input)));
    }
  }
  return FER_OK;
}
