#include "core/ops/infer.h"

#include "core/ops/rules.h"

static bool ranks_are_known(const fer_inference* inference) {
  const fer_node* node = inference->node;
  for (int index = 0; index < node->input_count - node->capture_count; index++) {
    const fer_fact* input = inference->inputs[index];
    if (input != NULL && input->type.kind == FER_KIND_TENSOR && !input->type.optional &&
        input->type.shape.rank == FER_RANK_UNKNOWN) {
      return false;
    }
  }
  return true;
}

static fer_status check_limits(const fer_inference* inference) {
  for (int index = 0; index < inference->node->output_count; index++) {
    const fer_shape* shape = &inference->outputs[index].shape;
    if (fer_node_output(inference->node, index) != NULL && !fer_shape_within_limits(shape)) {
      return fer_reject(inference,
                        "output %d would have the shape %s, but sizes must not be negative, and a "
                        "tensor is limited to 2^40 elements",
                        index, fer_shape_text(shape).chars);
    }
  }
  return FER_OK;
}

static void append_origins(const fer_inference* inference) {
  enum { MOST_NAMED = 4 };
  char* message = fer_error_current()->message;
  int named = 0;
  for (int index = 0; index < inference->node->input_count && named < MOST_NAMED; index++) {
    const fer_edge* edge = fer_node_input(inference->node, index);
    if (edge != NULL && edge->origin != NULL && inference->inputs[index] != NULL) {
      fer_text_append(message, FER_MESSAGE_CAPACITY, "%s %s comes from the model input \"%.100s\"",
                      named++ == 0 ? ";" : ", and",
                      fer_type_text(&inference->inputs[index]->type).chars, edge->origin);
    }
  }
  fer_text_make_utf8(message);
}

fer_status fer_infer_shapes(const fer_inference* inference) {
  const fer_op* op = inference->node->op;
  if (op->shape == NULL || !ranks_are_known(inference)) {
    return FER_OK;
  }
  fer_status status = op->shape(inference);
  if (status == FER_OK) {
    status = check_limits(inference);
  }
  if (status == FER_INVALID_MODEL) {
    append_origins(inference);
  }
  return status;
}
