/* Operators that pick elements by their values. */
#include <inttypes.h>

#include "core/ops/families.h"
#include "core/ops/lists.h"

static fer_status compress_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 1, "condition", 1));
  fer_shape output = fer_shape_of_rank(1);
  if (fer_node_attribute(inference->node, "axis") != NULL) {
    int axis = 0;
    FER_TRY(fer_input_axis(inference, 0, &axis));
    output = fer_shape_with(fer_input_shape(inference, 0), axis, FER_DIM_UNKNOWN);
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status non_zero_shape(const fer_inference* inference) {
  const int rank = fer_input_shape(inference, 0)->rank;
  fer_set_output_shape(inference, 0, &FER_SHAPE(rank, FER_DIM_UNKNOWN));
  return FER_OK;
}

static fer_status unique_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  const fer_shape list = fer_shape_of_rank(1);
  fer_shape values = list;
  fer_dim candidates = fer_dims_product(inference, input, 0, input->rank);
  if (fer_node_attribute(inference->node, "axis") != NULL) {
    int axis = 0;
    FER_TRY(fer_input_axis(inference, 0, &axis));
    values = fer_shape_with(input, axis, FER_DIM_UNKNOWN);
    candidates = input->dims[axis];
  }
  fer_set_output_shape(inference, 0, &values);
  fer_set_output_shape(inference, 1, &list);
  fer_set_output_shape(inference, 2, &FER_SHAPE(candidates));
  fer_set_output_shape(inference, 3, &list);
  return FER_OK;
}

static fer_status top_k_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 10 && fer_node_attribute(node, "k") != NULL) {
    fer_set_input(&builder, node, 1, fer_build_list(&builder, fer_node_integer(node, "k", -1)));
    fer_node_remove_attribute(node, "k");
  }
  return builder.status;
}

static fer_status top_k_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  int axis = 0;
  fer_dim k = FER_DIM_UNKNOWN;
  FER_TRY(fer_input_axis(inference, -1, &axis));
  FER_TRY(fer_require_scalar(inference, 1, "K"));
  FER_TRY(fer_size_from(inference, "K", fer_input_element(inference, 1, 0), &k));
  if (fer_dims_conflict(k, input->dims[axis]) && k > input->dims[axis]) {
    return fer_reject(inference, "K is %" PRId64 ", which is more than axis %d of %s holds", k,
                      axis, fer_shape_text(input).chars);
  }
  const fer_shape output = fer_shape_with(input, axis, k);
  fer_set_output_shape(inference, 0, &output);
  fer_set_output_shape(inference, 1, &output);
  return FER_OK;
}

const fer_op fer_selection_ops[] = {
    {.type = "Compress",
     .inputs = "T bool",
     .outputs = "T",
     .attributes = "axis:int",
     .flags = FER_OP_DYNAMIC,
     .shape = compress_shape},
    {.type = "NonZero",
     .inputs = "T",
     .outputs = "int64",
     .flags = FER_OP_DYNAMIC,
     .shape = non_zero_shape},
    {.type = "Unique",
     .inputs = "T",
     .outputs = "T int64? int64? int64?",
     .attributes = "axis:int sorted:int",
     .flags = FER_OP_DYNAMIC,
     .shape = unique_shape},
    {.type = "TopK",
     .inputs = "T int64",
     .outputs = "T? int64?",
     .dtypes = FER_NUMBERS,
     .attributes = "axis:int largest:int sorted:int",
     .shape_inputs = FER_INPUT(1),
     .upgrade = top_k_upgrade,
     .shape = top_k_shape},
    {0},
};
