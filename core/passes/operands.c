#include "core/passes/operands.h"

#include <math.h>

#include "core/graph/convert.h"
#include "core/passes/linear.h"

bool fer_never_enlarges(const fer_edge* operand, const fer_edge* tensor) {
  const fer_shape* small = fer_edge_shape(operand);
  const fer_shape* large = fer_edge_shape(tensor);
  if (small->rank == FER_RANK_UNKNOWN || small->rank > large->rank) {
    return small->rank == 0;
  }
  for (int back = 1; back <= small->rank; back++) {
    const fer_dim size = small->dims[small->rank - back];
    if (size != 1 && !fer_dims_equal(size, large->dims[large->rank - back])) {
      return false;
    }
  }
  return true;
}

bool fer_is_scalar_for(const fer_edge* operand, const fer_edge* tensor, double* out_value) {
  const fer_tensor* constant = operand->constant;
  if (constant == NULL || constant->count != 1 || !fer_never_enlarges(operand, tensor)) {
    return false;
  }
  *out_value = fer_load_double(constant->dtype, constant->data, 0);
  return true;
}

fer_edge* fer_take_scale(const fer_node* node, float* alpha) {
  const bool divides = fer_node_is(node, "Div");
  if (!divides && !fer_node_is(node, "Mul")) {
    return NULL;
  }
  const int side = !divides && fer_node_constant(node, 0) != NULL ? 0 : 1;
  const fer_tensor* factor = fer_node_constant(node, side);
  fer_edge* scaled = fer_node_input(node, 1 - side);
  if (factor == NULL || factor->count != 1 ||
      (factor->shape.rank > 0 && factor->shape.rank > fer_edge_shape(scaled)->rank)) {
    return NULL;
  }
  const double value = fer_load_double(factor->dtype, factor->data, 0);
  const float total = (float)(divides ? *alpha / value : *alpha * value);
  if (!isnormal(total)) {
    return NULL;
  }
  *alpha = total;
  return scaled;
}

fer_edge* fer_other_operand(const fer_node* node, const fer_edge* edge) {
  return fer_node_input(node, fer_node_input(node, 0) == edge ? 1 : 0);
}

fer_node* fer_reader_with_constant(const fer_node* node, const char* type,
                                   fer_edge** out_constant) {
  fer_node* reader = fer_joinable_reader(node);
  if (!fer_node_is(reader, type)) {
    return NULL;
  }
  *out_constant = fer_other_operand(reader, node->outputs[0]);
  return (*out_constant)->constant != NULL ? reader : NULL;
}

fer_status fer_builder_replace_typed(fer_builder* builder, fer_edge* result) {
  FER_TRY(builder->status);
  result->fact.type = builder->anchor->outputs[0]->fact.type;
  return fer_builder_replace(builder, result);
}
