#include "core/ops/families.h"
#include "core/ops/math/composite.h"

static fer_status check_reduction(const fer_inference* inference) {
  static const char* const choices[] = {"mean", "sum", "none", NULL};
  int choice = 0;
  return fer_node_choice(inference->node, "reduction", choices, &choice);
}

static fer_status loss_shape(const fer_inference* inference) {
  const fer_shape* scores = fer_input_shape(inference, 0);
  if (scores->rank < 2) {
    return fer_reject(inference, "the scores must be [batch,classes,...], not %s",
                      fer_shape_text(scores).chars);
  }
  fer_shape labels = {.rank = scores->rank - 1};
  for (int axis = 0; axis < labels.rank; axis++) {
    labels.dims[axis] = scores->dims[axis == 0 ? 0 : axis + 1];
  }
  FER_TRY(fer_require_shape(inference, 1, "the labels", &labels));
  FER_TRY(fer_require_shape(inference, 2, "the weights", &FER_SHAPE(scores->dims[1])));
  if (!fer_text_equal(fer_node_string(inference->node, "reduction", ""), "none")) {
    labels.rank = 0;
  }
  fer_set_output_shape(inference, 0, &labels);
  fer_set_output_shape(inference, 1, scores);
  return FER_OK;
}

static fer_status expand_cross_entropy(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(node, 0));
  const fer_dtype working = fer_working_dtype(dtype);
  fer_edge* logs = fer_build(&builder, "LogSoftmax", fer_build_input_as(&builder, 0, working));
  fer_set_integer(&builder, fer_built(logs), "axis", 1);
  fer_edge* loss = fer_build(&builder, "NegativeLogLikelihoodLoss", logs, fer_node_input(node, 1),
                             fer_build_input_as(&builder, 2, working));
  fer_copy_attributes(&builder, fer_built(loss), node);
  fer_edge* results[] = {fer_build_cast(&builder, loss, dtype),
                         fer_build_cast(&builder, logs, dtype)};
  return fer_builder_replace_all(&builder, results, 2);
}

#define LOSS(name)                                              \
  .type = (name), .inputs = "T index T?", .dtypes = FER_FLOATS, \
  .attributes = "ignore_index:int reduction:string", .types = check_reduction, .shape = loss_shape

const fer_op fer_loss_ops[] = {
    {LOSS("NegativeLogLikelihoodLoss"), .outputs = "T"},
    {LOSS("SoftmaxCrossEntropyLoss"), .outputs = "T T?", .expand = expand_cross_entropy},
    {0},
};
