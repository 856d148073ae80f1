/* Turns each MatMul and Gemm of float32 or half floats into ferrule.MatMul, which takes in:
 *
 * - a Transpose before it that swaps just the last two axes;
 * - a Mul or Div by one constant number, before or after it, that has no other reader, does not
 *   raise the rank, and leaves alpha a normal float.
 *
 * A Gemm's C becomes an Add, for fuse_epilogues.c to take where it can. */
#include "core/graph/builder.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"

typedef struct product {
  fer_node* node;
  fer_edge* operands[2];
  bool transposed[2];
  float alpha;
} product;

static bool swaps_last_axes(const fer_node* transpose) {
  const int rank = fer_edge_shape(transpose->inputs[0].edge)->rank;
  int64_t order[FER_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = axis < rank - 2 ? axis : (2 * rank) - 3 - axis;
  }
  return rank >= 2 && fer_transposes_as(transpose, order, rank);
}

/* Returns whether operand `index` moved one node up. */
static bool absorb_producer(product* product, int index) {
  const fer_edge* operand = product->operands[index];
  const fer_node* producer = operand->producer;
  if (producer == NULL || producer->place != product->node->place) {
    return false;
  }
  fer_edge* source = NULL;
  if (fer_node_is(producer, "Transpose") && swaps_last_axes(producer)) {
    product->transposed[index] = !product->transposed[index];
    source = fer_node_input(producer, 0);
  } else if (operand->use_count == 1) {
    source = fer_take_scale(producer, &product->alpha);
  }
  if (source != NULL) {
    product->operands[index] = source;
  }
  return source != NULL;
}

static void absorb_scales_after(product* product) {
  for (;;) {
    fer_node* reader = fer_joinable_reader(product->node);
    if (reader == NULL || fer_take_scale(reader, &product->alpha) == NULL) {
      return;
    }
    fer_edge_replace(reader->outputs[0], product->node->outputs[0]);
    fer_node_remove(reader);
  }
}

static fer_edge* add_term(fer_builder* builder, fer_edge* result, fer_edge* term, float beta) {
  if (beta != 1) {
    term = fer_build(builder, "Mul", term, fer_build_scalar(builder, fer_edge_dtype(term), beta));
  }
  return fer_build(builder, "Add", result, term);
}

static fer_status fuse(fer_node* node) {
  product product = {
      node,
      {fer_node_input(node, 0), fer_node_input(node, 1)},
      {fer_node_integer(node, "transA", 0) != 0, fer_node_integer(node, "transB", 0) != 0},
      fer_node_float(node, "alpha", 1),
  };
  while (absorb_producer(&product, 0) || absorb_producer(&product, 1)) {
  }
  const float beta = fer_node_float(node, "beta", 1);
  fer_edge* term = beta != 0 ? fer_node_input(node, 2) : NULL;
  if (term == NULL) {
    absorb_scales_after(&product);
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* result = fer_build_single(&builder, "ferrule.MatMul", product.operands, 2);
  fer_set_integer(&builder, fer_built(result), "transA", product.transposed[0]);
  fer_set_integer(&builder, fer_built(result), "transB", product.transposed[1]);
  fer_set_float(&builder, fer_built(result), "alpha", product.alpha);
  if (term != NULL) {
    result = add_term(&builder, result, term, beta);
  }
  FER_TRY(builder.status);
  result->fact.type = node->outputs[0]->fact.type; /* the next product may read it */
  return fer_builder_replace(&builder, result);
}

/* Only a Gemm whose ranks are known has had them checked. */
static bool is_fusable(const fer_node* node) {
  const bool is_checked_gemm =
      fer_node_is(node, "Gemm") && fer_edge_shape(node->outputs[0])->rank != FER_RANK_UNKNOWN;
  return (is_checked_gemm || fer_node_is(node, "MatMul")) &&
         fer_dtype_in(fer_edge_dtype(node->outputs[0]), FER_ONLY(FER_FLOAT32) | FER_HALVES);
}

fer_status fer_fuse_matmul_operands(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (is_fusable(node)) {
      FER_TRY(fuse(node));
    }
  }
  return FER_OK;
}
