/* Removes a Cast to the type that its input has, and lets a Cast read past an earlier one that
 * keeps every value of its input's type. Any other Cast rounds, wraps or clamps, and stays. Casts
 * to strings and packed integers never read past, since their results depend on the type that they
 * are given. */
#include "core/graph/builder.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"

static bool keeps_every_value(fer_dtype from, fer_dtype to) {
  if (!fer_dtype_in(from, FER_NUMBERS | FER_ONLY(FER_BOOL)) || !fer_dtype_in(to, FER_NUMBERS) ||
      fer_dtype_significant_bits(to) < fer_dtype_significant_bits(from)) {
    return false;
  }
  if (fer_dtype_in(from, FER_FLOATS)) {
    return fer_dtype_in(to, FER_WIDE_FLOATS);
  }
  return !fer_dtype_in(from, FER_SIGNED_INTEGERS) || !fer_dtype_in(to, FER_UNSIGNED_INTEGERS);
}

static fer_status merge(fer_node* cast) {
  fer_edge* input = fer_node_input(cast, 0);
  const fer_dtype to = fer_edge_dtype(cast->outputs[0]);
  const fer_node* earlier = fer_joinable_producer(cast, input, "Cast");
  if (earlier != NULL && !fer_dtype_in(to, FER_ONLY(FER_STRING) | FER_TINY_INTEGERS) &&
      to != fer_edge_dtype(input) &&
      keeps_every_value(fer_edge_dtype(fer_node_input(earlier, 0)), fer_edge_dtype(input))) {
    input = fer_node_input(earlier, 0);
    FER_TRY(fer_node_set_input(cast, 0, input));
  }
  fer_builder builder = fer_builder_before(cast);
  return fer_edge_dtype(input) == to ? fer_builder_replace(&builder, input) : FER_OK;
}

fer_status fer_merge_casts(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "Cast")) {
      FER_TRY(merge(node));
    }
  }
  return FER_OK;
}
