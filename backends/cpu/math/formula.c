/* ferrule.Formula, one element at a time. Only GPUs ask for it, so here it computes no more than
 * what they hand back: shape arithmetic. */
#include "core/ops/math/formula.h"

#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

static float apply(const fer_formula_step* step, float value, float operand) {
  switch (step->kind) {
    case FER_STEP_ADD:
      return value + operand;
    case FER_STEP_MULTIPLY:
      return value * operand;
    case FER_STEP_SUBTRACT:
      return value - operand;
    case FER_STEP_SUBTRACT_FROM:
      return operand - value;
    case FER_STEP_DIVIDE:
      return value / operand;
    case FER_STEP_DIVIDE_INTO:
      return operand / value;
    default: {
      const fer_activation activation = {(fer_activation_kind)(step->kind - FER_STEP_ACTIVATION),
                                         step->alpha, step->beta};
      return (float)fer_activation_apply(&activation, value);
    }
  }
}

static float element_for(const fer_call* call, int index, int64_t position) {
  const fer_formula* formula = call->state;
  const fer_shape* result = &call->outputs[0].shape;
  const fer_operand* input = &call->inputs[index];
  int64_t at = fer_max(formula->starts[index], 0);
  for (int axis = result->rank - 1; axis >= 0; axis--) {
    at += position % result->dims[axis] *
          fer_formula_stride(formula, index, &input->shape, result->rank, axis);
    position /= result->dims[axis];
  }
  return (float)fer_load_double(input->dtype, input->data, at);
}

static fer_status create(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  return fer_formula_of(node, state);
}

static fer_status run(fer_call* call) {
  const fer_formula* formula = call->state;
  const fer_operand* output = &call->outputs[0];
  for (int64_t position = 0; position < output->count; position++) {
    float value = element_for(call, 0, position);
    for (int i = 0; i < formula->step_count; i++) {
      const fer_formula_step* step = &formula->steps[i];
      value = apply(step, value,
                    step->operand >= 0 ? element_for(call, step->operand, position) : step->alpha);
    }
    fer_store_double(output->dtype, output->data, position, value);
  }
  return FER_OK;
}

const fer_kernel fer_cpu_formula_kernels[] = {
    {.op = "ferrule.Formula", .state_size = sizeof(fer_formula), .create = create, .run = run},
    {0},
};
