#include "core/runtime/call_facts.h"

static fer_type operand_type(const fer_operand* operand) {
  return (fer_type){.kind = FER_KIND_TENSOR, .dtype = operand->dtype, .shape = operand->shape};
}

const fer_inference* fer_call_inference(const fer_call* call, fer_call_facts* storage) {
  for (int index = 0; index < FER_MAX_CALL_FACTS; index++) {
    const fer_operand* input = fer_call_input(call, index);
    storage->inputs[index] = NULL;
    if (input != NULL) {
      storage->facts[index] = (fer_fact){.type = operand_type(input), .data = input->data};
      storage->inputs[index] = &storage->facts[index];
    }
  }
  storage->output = operand_type(&call->outputs[0]);
  storage->inference =
      (fer_inference){.node = call->node, .inputs = storage->inputs, .outputs = &storage->output};
  return &storage->inference;
}

fer_status fer_call_describe_copy(const fer_call* call, fer_copy* out_copy) {
  const fer_copy_rule* rule = call->node->op->detail;
  fer_call_facts facts;
  if (!rule->describe(fer_call_inference(call, &facts), out_copy)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "its positions are beyond any size");
  }
  return FER_OK;
}

int64_t fer_call_split_length(const fer_call* call, int index, int64_t whole) {
  const fer_operand* sizes = fer_call_input(call, 1);
  if (sizes != NULL && sizes->count != 0) {
    return ((const int64_t*)sizes->data)[index];
  }
  const int64_t length = (whole + call->output_count - 1) / call->output_count;
  return index < call->output_count - 1 ? length : whole - (index * length);
}
