/* Writes an Einsum as a product of one pair of operands at a time. In each, one axis of either side
 * forms the matrices of a MatMul, and all others are its batch, so no size needs to be known. */
#include "core/base/checked.h"
#include "core/graph/builder.h"
#include "core/ops/einsum.h"

/* Stands for an axis of size one that is not in the equation. */
enum { UNIT = FER_EINSUM_LABELS };

typedef struct operand {
  fer_edge* edge;
  fer_einsum_term term;
} operand;

static bool has(const fer_einsum_term* term, int label) {
  return fer_einsum_find(term, label) >= 0;
}

static void append(fer_einsum_term* term, int label) {
  term->labels[term->rank++] = (uint8_t)label;
}

static bool read_equation(const fer_node* node, fer_einsum* out_einsum) {
  const fer_shape* shapes[FER_EINSUM_MAX_OPERANDS];
  for (int i = 0; i < node->input_count && i < FER_EINSUM_MAX_OPERANDS; i++) {
    const fer_edge* input = fer_node_input(node, i);
    if (input == NULL || fer_edge_shape(input)->rank == FER_RANK_UNKNOWN) {
      return false;
    }
    shapes[i] = fer_edge_shape(input);
  }
  return fer_einsum_of(node, &node->graph->module->symbols, shapes, out_einsum) == FER_OK;
}

/* A diagonal has no such form, and MatMul does not broadcast the axis that it sums over. */
bool fer_einsum_can_expand(const fer_node* node) {
  fer_einsum einsum;
  if (!read_equation(node, &einsum) ||
      !fer_dtype_in(fer_edge_dtype(node->outputs[0]), FER_FLOATS)) {
    return false;
  }
  fer_einsum_term all = {0};
  for (int i = 0; i < einsum.operand_count; i++) {
    const fer_einsum_term* term = &einsum.operands[i];
    for (int axis = 0; axis < term->rank; axis++) {
      const int label = term->labels[axis];
      const bool stretched =
          fer_edge_shape(node->inputs[i].edge)->dims[axis] == 1 && einsum.sizes[label] != 1;
      if (fer_einsum_find(term, label) != axis || (stretched && !has(&einsum.result, label)) ||
          all.rank + 2 >= FER_MAX_RANK) {
        return false;
      }
      if (!has(&all, label)) {
        append(&all, label);
      }
    }
  }
  return true;
}

/* Whether the result, or an operand from `first` on, has `label`. */
static bool is_needed(const fer_einsum* einsum, int first, int label) {
  for (int i = first; i < einsum->operand_count; i++) {
    if (has(&einsum->operands[i], label)) {
      return true;
    }
  }
  return has(&einsum->result, label);
}

/* Sums over the axes that are not needed from operand `first` on, nor by `partner`. */
static operand sum_unneeded(fer_builder* builder, const fer_einsum* einsum, int first,
                            const fer_einsum_term* partner, operand value) {
  operand summed = {.edge = value.edge};
  int64_t axes[FER_MAX_RANK];
  size_t count = 0;
  for (int axis = 0; axis < value.term.rank; axis++) {
    const int label = value.term.labels[axis];
    if (is_needed(einsum, first, label) || has(partner, label)) {
      append(&summed.term, label);
    } else {
      axes[count++] = axis;
    }
  }
  if (count > 0) {
    summed.edge =
        fer_build(builder, "ReduceSum", value.edge, fer_build_integers(builder, axes, count));
    fer_set_integer(builder, fer_built(summed.edge), "keepdims", 0);
  }
  return summed;
}

/* Gives `value` the axes of `wanted`, which include its own; the others have size one. */
static fer_edge* arrange(fer_builder* builder, operand value, const fer_einsum_term* wanted) {
  int64_t order[FER_MAX_RANK];
  int64_t added[FER_MAX_RANK];
  size_t rank = 0;
  size_t added_count = 0;
  bool moves = false;
  for (int axis = 0; axis < wanted->rank; axis++) {
    const int from = fer_einsum_find(&value.term, wanted->labels[axis]);
    if (from < 0) {
      added[added_count++] = axis;
    } else {
      moves = moves || from != (int)rank;
      order[rank++] = from;
    }
  }
  fer_edge* edge = moves ? fer_build_transpose(builder, value.edge, order, rank) : value.edge;
  return added_count == 0 ? edge
                          : fer_build(builder, "Unsqueeze", edge,
                                      fer_build_integers(builder, added, added_count));
}

/* The last label that only `term` has; UNIT if there is none. */
static int own_label(const fer_einsum_term* term, const fer_einsum_term* other) {
  for (int axis = term->rank - 1; axis >= 0; axis--) {
    if (!has(other, term->labels[axis])) {
      return term->labels[axis];
    }
  }
  return UNIT;
}

/* The labels for MatMul to sum over: one, or several whose sizes are known, as `out_depth` is. */
static fer_einsum_term inner_labels(const fer_einsum* einsum, int first, const fer_einsum_term* a,
                                    int64_t* out_depth) {
  fer_einsum_term inner = {0};
  for (int axis = a->rank - 1; axis >= 0; axis--) {
    const int label = a->labels[axis];
    const fer_dim size = einsum->sizes[label];
    if (is_needed(einsum, first, label)) {
      continue;
    }
    if (inner.rank == 0) {
      *out_depth = size;
      append(&inner, label);
    } else if (*out_depth > 0 && size > 0 && size <= FER_MAX_ELEMENTS / *out_depth) {
      *out_depth *= size;
      append(&inner, label);
    }
  }
  return inner;
}

/* [batch..., outer, inner], with the inner labels merged into one axis. */
static fer_edge* as_matrices(fer_builder* builder, operand value, fer_einsum_term wanted, int outer,
                             const fer_einsum_term* inner, int64_t depth) {
  append(&wanted, outer);
  const int kept = wanted.rank;
  for (int i = inner->rank - 1; i >= 0; i--) {
    append(&wanted, inner->labels[i]);
  }
  fer_edge* edge = arrange(builder, value, &wanted);
  if (inner->rank == 1) {
    return edge;
  }
  int64_t target[FER_MAX_RANK] = {0};
  target[kept] = depth;
  return fer_build(builder, "Reshape", edge, fer_build_integers(builder, target, (size_t)kept + 1));
}

static fer_edge* swap_last_axes(fer_builder* builder, fer_edge* edge, int rank) {
  int64_t order[FER_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = axis < rank - 2 ? axis : (2 * rank) - 3 - axis;
  }
  return fer_build_transpose(builder, edge, order, (size_t)rank);
}

/* The labels of both, but for those in `left_out`. */
static fer_einsum_term joined(const operand* a, const operand* b, const fer_einsum_term* left_out) {
  fer_einsum_term term = {0};
  for (int i = 0; i < a->term.rank + b->term.rank; i++) {
    const int label = i < a->term.rank ? a->term.labels[i] : b->term.labels[i - a->term.rank];
    if (!has(left_out, label) && !has(&term, label)) {
      append(&term, label);
    }
  }
  return term;
}

/* A UNIT in the product is summed away later, like any label that is not needed. */
static operand multiply(fer_builder* builder, const fer_einsum* einsum, int first, operand a,
                        operand b) {
  int64_t depth = 0;
  const fer_einsum_term inner = inner_labels(einsum, first, &a.term, &depth);
  if (inner.rank == 0) {
    const fer_einsum_term all = joined(&a, &b, &inner);
    fer_edge* left = arrange(builder, a, &all);
    return (operand){fer_build(builder, "Mul", left, arrange(builder, b, &all)), all};
  }
  const int row = own_label(&a.term, &b.term);
  const int column = own_label(&b.term, &a.term);
  fer_einsum_term in_matrices = inner;
  append(&in_matrices, row);
  append(&in_matrices, column);
  fer_einsum_term term = joined(&a, &b, &in_matrices);
  fer_edge* left = as_matrices(builder, a, term, row, &inner, depth);
  fer_edge* right = as_matrices(builder, b, term, column, &inner, depth);
  append(&term, row);
  append(&term, column);
  return (operand){fer_build(builder, "MatMul", left, swap_last_axes(builder, right, term.rank)),
                   term};
}

fer_status fer_einsum_expand(fer_node* node) {
  fer_einsum einsum;
  if (!fer_einsum_can_expand(node) || !read_equation(node, &einsum)) {
    return fer_node_fail(node, FER_UNSUPPORTED, "this equation runs only on the CPU");
  }
  fer_builder builder = fer_builder_before(node);
  const fer_einsum_term none = {0};
  operand product = {node->inputs[0].edge, einsum.operands[0]};
  for (int i = 1; i < einsum.operand_count; i++) {
    product = sum_unneeded(&builder, &einsum, i, &none, product);
    operand next = {node->inputs[i].edge, einsum.operands[i]};
    next = sum_unneeded(&builder, &einsum, i + 1, &product.term, next);
    product = multiply(&builder, &einsum, i + 1, product, next);
  }
  product = sum_unneeded(&builder, &einsum, einsum.operand_count, &none, product);
  return fer_builder_replace(&builder, arrange(&builder, product, &einsum.result));
}
