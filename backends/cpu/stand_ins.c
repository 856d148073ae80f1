#include "backends/cpu/stand_ins.h"

#include "core/graph/convert.h"
#include "core/ops/compact.h"
#include "core/ops/quantised/linear.h"

static const fer_operand* original(const fer_call* call, int index) {
  return index < FER_STAND_IN_INPUTS ? fer_call_input(call, index) : &call->outputs[0];
}

static bool is_replaced(const fer_operand* operand) {
  return operand != NULL && operand->dtype != FER_FLOAT32;
}

static fer_call call_in_floats(const fer_call* call, fer_stand_ins* self) {
  fer_call inner = *call;
  inner.input_count = FER_STAND_IN_INPUTS;
  inner.inputs = self->operands;
  inner.outputs = self->operands + FER_STAND_IN_INPUTS;
  for (int index = 0; index <= FER_STAND_IN_INPUTS; index++) {
    const fer_operand* operand = original(call, index);
    self->operands[index] = operand != NULL ? *operand : (fer_operand){0};
    if (is_replaced(operand)) {
      self->operands[index] =
          (fer_operand){.dtype = FER_FLOAT32, .count = operand->count, .shape = operand->shape};
    }
  }
  return inner;
}

fer_status fer_stand_ins_reshape(fer_call* call, fer_stand_ins* self,
                                 fer_status (*reshape)(fer_call* call)) {
  for (int index = 0; index <= FER_STAND_IN_INPUTS; index++) {
    const fer_operand* operand = original(call, index);
    if (is_replaced(operand)) {
      FER_TRY(fer_call_reserve_scratch(call, operand->count, sizeof(float), &self->offsets[index]));
    }
  }
  fer_call inner = call_in_floats(call, self);
  FER_TRY(reshape(&inner));
  call->scratch_size = inner.scratch_size;
  call->operations = inner.operations;
  call->label = "builtin";
  return FER_OK;
}

static void scale_weights(const fer_call* call, float* weights) {
  const fer_operand* integers = &call->inputs[FER_COMPACT_WEIGHTS];
  const fer_operand* scale = &call->inputs[FER_COMPACT_SCALE];
  const fer_operand* zero = fer_call_input(call, FER_COMPACT_ZERO);
  const fer_granularity sizes = fer_granularity_of(call->node, &integers->shape, &scale->shape);
  for (int64_t index = 0; index < integers->count; index++) {
    const int64_t parameter = fer_parameter_index(&sizes, index);
    weights[index] -= zero != NULL ? (float)fer_load_double(zero->dtype, zero->data, parameter) : 0;
    weights[index] *= (float)fer_load_double(scale->dtype, scale->data, parameter);
  }
}

fer_status fer_stand_ins_run(const fer_call* call, fer_stand_ins* self,
                             fer_status (*run)(fer_call* call)) {
  fer_call inner = call_in_floats(call, self);
  for (int index = 0; index <= FER_STAND_IN_INPUTS; index++) {
    const fer_operand* operand = original(call, index);
    if (!is_replaced(operand)) {
      continue;
    }
    self->operands[index].data = (char*)call->scratch + self->offsets[index];
    if (index < FER_STAND_IN_INPUTS) {
      fer_convert(FER_FLOAT32, self->operands[index].data, operand->dtype, operand->data,
                  operand->count);
    }
  }
  if (fer_call_input(call, FER_COMPACT_SCALE) != NULL) {
    scale_weights(call, self->operands[FER_COMPACT_WEIGHTS].data);
  }
  FER_TRY(run(&inner));
  const fer_operand* output = &call->outputs[0];
  if (is_replaced(output)) {
    fer_convert(output->dtype, output->data, FER_FLOAT32, inner.outputs[0].data, output->count);
  }
  return FER_OK;
}
