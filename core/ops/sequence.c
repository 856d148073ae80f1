/* Sequences and optionals. A sequence's type says nothing of its tensors' shapes. */
#include "core/ops/families.h"
#include "core/ops/rules.h"

static fer_type sequence_type(fer_dtype dtype) {
  return (fer_type){
      .kind = FER_KIND_SEQUENCE, .dtype = dtype, .shape = fer_shape_of_rank(FER_RANK_UNKNOWN)};
}

static fer_status require_sequence(const fer_inference* inference) {
  const fer_type* type = &inference->inputs[0]->type;
  if (type->kind != FER_KIND_SEQUENCE || type->optional) {
    return fer_reject(inference, "input 0 must be a sequence of tensors, not %s",
                      fer_type_text(type).chars);
  }
  return FER_OK;
}

static fer_status empty_types(const fer_inference* inference) {
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "dtype", FER_FLOAT32, &dtype));
  inference->outputs[0] = sequence_type(dtype);
  return FER_OK;
}

static fer_status sequence_of_input_types(const fer_inference* inference) {
  inference->outputs[0] = sequence_type(fer_input_dtype(inference, 0));
  return FER_OK;
}

static fer_status item_types(const fer_inference* inference) {
  fer_set_output_dtype(inference, 0, fer_input_dtype(inference, 0));
  return require_sequence(inference);
}

static fer_status erase_types(const fer_inference* inference) {
  FER_TRY(require_sequence(inference));
  return sequence_of_input_types(inference);
}

static fer_status insert_types(const fer_inference* inference) {
  FER_TRY(erase_types(inference));
  if (fer_input_dtype(inference, 0) != fer_input_dtype(inference, 1)) {
    return fer_reject(inference, "cannot insert %s into a %s",
                      fer_type_text(&inference->inputs[1]->type).chars,
                      fer_type_text(&inference->inputs[0]->type).chars);
  }
  return FER_OK;
}

static fer_status scalar_types(const fer_inference* inference) {
  inference->outputs[0].shape = fer_shape_of_rank(0);
  return FER_OK;
}

static fer_status length_types(const fer_inference* inference) {
  if (inference->inputs[0]->type.kind != FER_KIND_MAP_SEQUENCE ||
      inference->inputs[0]->type.optional) {
    FER_TRY(require_sequence(inference));
  }
  return scalar_types(inference);
}

static fer_status optional_types(const fer_inference* inference) {
  const fer_attribute* declared = fer_node_attribute(inference->node, "type");
  if (fer_input(inference, 0) != NULL) {
    inference->outputs[0] = inference->inputs[0]->type;
  } else if (declared != NULL && fer_dtype_is_valid(declared->type->dtype)) {
    inference->outputs[0] = *declared->type;
    inference->outputs[0].shape = fer_shape_of_rank(FER_RANK_UNKNOWN);
  } else {
    return fer_reject(inference, "it needs an input, or the attribute \"type\"");
  }
  inference->outputs[0].optional = true;
  return FER_OK;
}

static fer_status element_types(const fer_inference* inference) {
  inference->outputs[0] = inference->inputs[0]->type;
  inference->outputs[0].optional = false;
  return FER_OK;
}

const fer_op fer_sequence_ops[] = {
    {.type = "SequenceEmpty",
     .inputs = "",
     .outputs = "value",
     .attributes = "dtype:int",
     .flags = FER_OP_DYNAMIC,
     .types = empty_types},
    {.type = "SequenceConstruct",
     .inputs = "T T...",
     .outputs = "value",
     .flags = FER_OP_DYNAMIC,
     .types = sequence_of_input_types},
    {.type = "SequenceAt",
     .inputs = "value index",
     .outputs = "tensor",
     .flags = FER_OP_DYNAMIC,
     .types = item_types},
    {.type = "SequenceInsert",
     .inputs = "value tensor index?",
     .outputs = "value",
     .flags = FER_OP_DYNAMIC,
     .types = insert_types},
    {.type = "SequenceErase",
     .inputs = "value index?",
     .outputs = "value",
     .flags = FER_OP_DYNAMIC,
     .types = erase_types},
    {.type = "SequenceLength",
     .inputs = "value",
     .outputs = "int64",
     .flags = FER_OP_DYNAMIC,
     .types = length_types},
    {.type = "SplitToSequence",
     .inputs = "T index?",
     .outputs = "value",
     .attributes = "axis:int keepdims:int",
     .flags = FER_OP_DYNAMIC,
     .types = sequence_of_input_types},
    {.type = "ConcatFromSequence",
     .inputs = "value",
     .outputs = "tensor",
     .attributes = "axis:int! new_axis:int",
     .flags = FER_OP_DYNAMIC,
     .types = item_types},
    {.type = "Optional",
     .inputs = "value?",
     .outputs = "value",
     .attributes = "type:type",
     .flags = FER_OP_DYNAMIC,
     .types = optional_types},
    {.type = "OptionalGetElement",
     .inputs = "value",
     .outputs = "value",
     .flags = FER_OP_DYNAMIC,
     .types = element_types},
    {.type = "OptionalHasElement",
     .inputs = "value?",
     .outputs = "bool",
     .flags = FER_OP_DYNAMIC,
     .types = scalar_types},
    {0},
};
