#include "core/passes/layout.h"

enum { WEIGHTS = 1, MOST_PLANES = 4, HIGHEST_RANK = 4 };

fer_status fer_read_planes(fer_node* node) {
  const fer_tensor* weights = fer_node_constant(node, WEIGHTS);
  if (weights == NULL || weights->count == 0 || weights->shape.rank > HIGHEST_RANK ||
      weights->shape.dims[1] > MOST_PLANES || fer_node_integer(node, "group", 1) != 1 ||
      fer_node_integer(node, "planar_input", 0) != 0) {
    return FER_OK;
  }
  const fer_node* transpose = fer_joinable_producer(node, fer_node_input(node, 0), "Transpose");
  int64_t order[FER_MAX_RANK];
  fer_layout_order(weights->shape.rank, order);
  if (transpose == NULL || fer_joinable_reader(transpose) != node ||
      !fer_transposes_as(transpose, order, weights->shape.rank)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_set_input(&builder, node, 0, fer_node_input(transpose, 0));
  fer_set_integer(&builder, node, "planar_input", 1);
  return builder.status;
}
