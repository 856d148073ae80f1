#include "backends/gpu/launch.h"

#include <inttypes.h>

#include "core/base/checked.h"

enum { FIRST_TYPE_CONSTANT = 3 };

fer_grid fer_grid_of_groups(const fer_call* call, int64_t count, uint32_t group_size) {
  const int64_t rows = fer_divide_up(count, (int64_t)fer_call_limits(call)->group_count);
  const int64_t columns = rows > 0 ? fer_divide_up(count, rows) : 0;
  return (fer_grid){.size = {group_size}, .groups = {(uint32_t)columns, (uint32_t)rows, 1}};
}

fer_grid fer_grid_of_items(const fer_call* call, int64_t count) {
  return fer_grid_of_groups(call, fer_divide_up(count, FER_GPU_GROUP), FER_GPU_GROUP);
}

static const fer_operand* operand_of(const fer_call* call, const fer_binding* binding) {
  if (binding->kind == FER_BIND_INPUT) {
    return fer_call_input(call, binding->index);
  }
  return binding->kind == FER_BIND_OUTPUT ? fer_call_output(call, binding->index) : NULL;
}

fer_dtype fer_binding_dtype(const fer_call* call, const fer_binding* binding) {
  if (binding->kind == FER_BIND_NOTHING || binding->dtype != FER_NO_DTYPE) {
    return binding->dtype;
  }
  if (binding->kind != FER_BIND_INPUT && binding->kind != FER_BIND_OUTPUT) {
    return FER_FLOAT32;
  }
  const fer_operand* operand = operand_of(call, binding);
  if (operand == NULL) {
    return FER_NO_DTYPE;
  }
  const bool is_halved = binding->kind == FER_BIND_OUTPUT && operand->dtype == FER_FLOAT16 &&
                         fer_edge_dtype(fer_node_output(call->node, binding->index)) == FER_FLOAT32;
  return is_halved ? FER_HALVED : operand->dtype;
}

fer_status fer_gpu_check_counts(const fer_call* call) {
  int64_t most = 0;
  for (int index = 0; index < call->input_count; index++) {
    most = fer_max(most, call->inputs[index].count);
  }
  for (int index = 0; index < call->output_count; index++) {
    most = fer_max(most, call->outputs[index].count);
  }
  if (most > INT32_MAX) {
    return fer_node_fail(call->node, FER_UNSUPPORTED,
                         "it has a tensor of %" PRId64
                         " elements, and GPU kernels count in 32 "
                         "bits; use smaller inputs, or give the node to the CPU in the device map",
                         most);
  }
  return FER_OK;
}

fer_status fer_gpu_launch(fer_call* call, const fer_grid* grid, fer_dispatch* dispatch) {
  FER_TRY(fer_gpu_check_counts(call));
  uint32_t* constants = dispatch->program.constants;
  for (int axis = 0; axis < 3; axis++) {
    constants[axis] = grid->size[axis] > 0 ? grid->size[axis] : 1;
    dispatch->groups[axis] = grid->groups[axis];
  }
  for (int index = 0; index < dispatch->program.shader->binding_count; index++) {
    const fer_binding* binding = &dispatch->bindings[index];
    constants[FIRST_TYPE_CONSTANT + index] = (uint32_t)fer_binding_dtype(call, binding);
  }
  return fer_gpu_dispatch(call, dispatch);
}
