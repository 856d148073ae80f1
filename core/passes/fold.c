/* Constant folding. */
#include "core/graph/convert.h"
#include "core/graph/copy.h"
#include "core/passes/analysis.h"
#include "core/passes/compact_weights.h"

/* A result may be this much larger than its operands, as dequantised weights are; beyond that,
 * as with a large ConstantOfShape, computing it on each run is the better bargain. */
enum { GROWTH_FACTOR = 9, GROWTH_ALLOWANCE = 1 << 20 };

/* fer_dim_of() may have changed an integer into this one. */
static bool is_exact(fer_dim element) {
  return fer_dim_is_known(element) && element != FER_DIM_UNKNOWN - 1;
}

fer_status fer_inline_known_branch(fer_node* node) {
  const fer_edge* condition = fer_node_is(node, "If") ? fer_node_input(node, 0) : NULL;
  int64_t count = 0;
  if (condition == NULL || condition->constant == NULL ||
      !fer_shape_checked_count(fer_edge_shape(condition), &count) || count != 1) {
    return FER_OK;
  }
  const bool holds = fer_load_integer(fer_edge_dtype(condition), condition->fact.data, 0) != 0;
  fer_graph* branch = fer_node_subgraph(node, holds ? "then_branch" : "else_branch");
  if (branch->input_count != node->capture_count || branch->output_count != node->output_count) {
    return FER_OK;
  }
  const fer_use* captures = node->inputs + node->input_count - node->capture_count;
  FER_TRY(fer_node_inline(node, branch, captures, node->capture_count));
  fer_discard_node(node);
  return FER_OK;
}

static bool is_worth_evaluating(const fer_node* node) {
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL && edge->constant == NULL) {
      return false;
    }
    input_bytes += edge != NULL ? fer_tensor_bytes(edge->constant) : 0;
  }
  for (int index = 0; index < node->output_count; index++) {
    const fer_edge* edge = node->outputs[index];
    int64_t count = 0;
    if (edge != NULL && !fer_shape_checked_count(fer_edge_shape(edge), &count)) {
      return false;
    }
    output_bytes += edge != NULL ? fer_dtype_bytes(fer_edge_dtype(edge), count) : 0;
  }
  return output_bytes <= (GROWTH_FACTOR * input_bytes) + GROWTH_ALLOWANCE;
}

static void replace_by_constants(fer_node* node, fer_tensor* const* tensors) {
  for (int index = 0; index < node->input_count; index++) {
    fer_edge* edge = node->inputs[index].edge;
    fer_use_set(&node->inputs[index], NULL);
    fer_drop_if_unread(edge);
  }
  fer_node_remove(node);
  for (int index = 0; index < node->output_count; index++) {
    fer_edge* edge = node->outputs[index];
    if (edge != NULL) {
      /* Forgetting first has the readers analysed again. */
      fer_edge_learn(edge, &(fer_fact){.type.shape.rank = FER_RANK_UNKNOWN});
      fer_edge_make_constant(edge, tensors[index]);
    }
  }
}

static fer_status fold_by_evaluating(const fer_compiler* compiler, fer_node* node) {
  fer_tensor** tensors = NULL;
  FER_TRY(fer_allocate(node->graph->module->pool, (size_t)node->output_count * sizeof(fer_tensor*),
                       FER_FOR_SCRATCH, (void*)&tensors));
  const fer_status status = compiler->evaluate(compiler->context, node, tensors);
  if (status == FER_OK) {
    replace_by_constants(node, tensors);
  }
  for (int index = 0; index < node->output_count; index++) {
    fer_release(tensors[index]);
  }
  fer_free((void*)tensors);
  /* A node that fails on its data stays, and fails the runs that reach it. */
  return status == FER_OUT_OF_MEMORY ? status : FER_OK;
}

static fer_status fold_known_elements(fer_node* node) {
  const fer_edge* edge = node->output_count == 1 ? node->outputs[0] : NULL;
  if (edge == NULL || edge->fact.elements == NULL) {
    return FER_OK;
  }
  const int64_t count = fer_shape_count(fer_edge_shape(edge));
  for (int64_t index = 0; index < count; index++) {
    if (!is_exact(edge->fact.elements[index])) {
      return FER_OK;
    }
  }
  fer_tensor* tensor = NULL;
  FER_TRY(fer_tensor_new(node->graph->module->pool, FER_FOR_WEIGHTS, fer_edge_dtype(edge),
                         fer_edge_shape(edge), &tensor));
  fer_convert(tensor->dtype, tensor->data, FER_INT64, edge->fact.elements, count);
  replace_by_constants(node, &tensor);
  fer_release(tensor);
  return FER_OK;
}

fer_status fer_fold(const fer_compiler* compiler, fer_node* node) {
  if ((node->op->flags & (FER_OP_DYNAMIC | FER_OP_RANDOM)) != 0 || node->custom ||
      (compiler->file_opset == 0 && fer_awaits_compact_readers(node))) {
    return FER_OK;
  }
  return is_worth_evaluating(node) ? fold_by_evaluating(compiler, node) : fold_known_elements(node);
}
