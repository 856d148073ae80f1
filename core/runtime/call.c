#include "core/runtime/call.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/ops/infer.h"

fer_status fer_step_init(fer_step* step, const fer_node* node, const fer_kernel* kernel,
                         fer_arena* arena) {
  step->node = node;
  step->kernel = kernel;
  atomic_init(&step->label, kernel->name != NULL ? kernel->name : "builtin");
  if (kernel->state_size > 0) {
    FER_TRY(fer_arena_allocate(arena, 1, kernel->state_size, (void*)&step->state));
  }
  return kernel->create != NULL ? kernel->create(node, arena, step->state) : FER_OK;
}

fer_status fer_call_init(fer_call* call, const fer_step* step, fer_call_context* context,
                         fer_arena* arena) {
  const fer_node* node = step->node;
  *call = (fer_call){.node = node,
                     .detail = step->kernel->detail,
                     .state = step->state,
                     .input_count = node->input_count,
                     .output_count = node->output_count,
                     .threads = context->threads,
                     .arena = arena,
                     .context = context};
  FER_TRY(fer_arena_new(arena, node->input_count + node->output_count, &call->inputs));
  call->outputs = call->inputs + node->input_count;
  if (step->kernel->prepared_size > 0) {
    FER_TRY(fer_arena_allocate(arena, 1, step->kernel->prepared_size, (void*)&call->prepared));
  }
  return FER_OK;
}

fer_operand fer_operand_make(fer_dtype dtype, const fer_shape* shape, const void* data) {
  return (fer_operand){
      .dtype = dtype, .count = fer_shape_count(shape), .data = (void*)data, .shape = *shape};
}

fer_operand fer_operand_of_value(fer_value* value) {
  const fer_tensor* tensor = fer_as_tensor(value);
  if (tensor == NULL) {
    return (fer_operand){
        .dtype = fer_value_type(value).dtype, .value = value, .shape.rank = FER_RANK_UNKNOWN};
  }
  fer_operand operand = fer_operand_make(tensor->dtype, &tensor->shape, tensor->data);
  operand.value = value;
  return operand;
}

bool fer_call_has_work(const fer_call* call, const fer_kernel* kernel) {
  for (int index = 0; index < call->output_count; index++) {
    if (call->outputs[index].count > 0) {
      return true;
    }
  }
  return kernel->runs_when_empty;
}

fer_status fer_call_run_directly(fer_call* call, const fer_kernel* kernel) {
  if (kernel->reshape != NULL) {
    FER_TRY(kernel->reshape(call));
  }
  fer_block scratch = {0};
  if (call->scratch_size > 0) {
    FER_TRY(fer_pool_acquire(call->context->pool, call->scratch_size, FER_FOR_SCRATCH, &scratch));
  }
  fer_call_set_scratch(call, scratch.memory);
  const fer_status status = kernel->run(call);
  fer_pool_release(call->context->pool, &scratch);
  return status;
}

/* Where size_t is narrow, this lets a kernel count an operand's bytes in one. */
static fer_status check_addressable(const fer_node* node, const fer_type* type) {
  int64_t count = 0;
  if (sizeof(size_t) >= sizeof(int64_t) || !fer_dtype_is_valid(type->dtype) ||
      !fer_shape_is_known(&type->shape) || !fer_shape_checked_count(&type->shape, &count) ||
      fer_dtype_bytes(type->dtype, count) <= SIZE_MAX / 2) {
    return FER_OK;
  }
  const fer_status status =
      fer_node_fail(node, FER_OUT_OF_MEMORY, "out of memory: %s exceeds the address space",
                    fer_type_text(type).chars);
  const uint64_t size = (uint64_t)fer_divide_up(count * fer_dtype_bits(type->dtype), 8);
  fer_error_current()->shortage = (fer_shortage){
      .requested = size, .needed = size, .purpose = fer_purpose_name(FER_FOR_ACTIVATIONS)};
  return status;
}

static fer_status check_operands(const fer_node* node, const fer_fact* const* inputs,
                                 const fer_type* outputs) {
  for (int index = 0; index < node->input_count; index++) {
    FER_TRY(inputs[index] != NULL ? check_addressable(node, &inputs[index]->type) : FER_OK);
  }
  for (int index = 0; index < node->output_count; index++) {
    FER_TRY(node->outputs[index] != NULL ? check_addressable(node, &outputs[index]) : FER_OK);
  }
  return FER_OK;
}

fer_status fer_infer_concretely(const fer_node* node, const fer_fact* const* inputs,
                                fer_arena* arena, fer_type** out_types) {
  fer_type* types = NULL;
  FER_TRY(fer_arena_new(arena, node->output_count, &types));
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL) {
      types[index] = node->outputs[index]->fact.type;
    }
    types[index].shape.rank = FER_RANK_UNKNOWN;
  }
  *out_types = types;
  const fer_status status = fer_infer_shapes(&(fer_inference){node, NULL, inputs, types});
  if (status != FER_INVALID_MODEL) {
    return status == FER_OK ? check_operands(node, inputs, types) : status;
  }
  fer_error_current()->status = FER_INVALID_INPUT;
  return FER_INVALID_INPUT;
}

fer_status fer_call_reserve_scratch(fer_call* call, int64_t count, size_t item_size,
                                    size_t* out_offset) {
  const size_t offset = fer_round_up(call->scratch_size, FER_ALIGNMENT);
  size_t end = 0;
  if (!fer_checked_multiply(count, item_size, &end) || !fer_checked_add(offset, end, &end) ||
      end > SIZE_MAX / 2) {
    return fer_node_fail(call->node, FER_OUT_OF_MEMORY,
                         "out of memory: scratch for %" PRId64 " items of %zu bytes", count,
                         item_size);
  }
  call->scratch_size = end;
  *out_offset = offset;
  return FER_OK;
}

void fer_call_reads_part(fer_call* call) {
  const int64_t unread = call->inputs[0].count - call->outputs[0].count;
  call->untouched_bytes = unread > 0 ? (double)fer_dtype_bytes(call->inputs[0].dtype, unread) : 0;
}

void fer_call_offer_view(fer_call* call, int output, size_t offset) {
  if (call->context->offers != NULL) {
    call->context->offers[call->input_count + output] = offset;
  }
}

void fer_call_offer_part(fer_call* call, int input, size_t offset) {
  if (call->context->offers != NULL) {
    call->context->offers[input] = offset;
  }
}

fer_status fer_call_share(fer_call* call, const fer_shared_request* request, void* out_pointer) {
  void* data = NULL;
  FER_TRY(fer_shared_cache_get(call->context->cache, request, call->arena, &data));
  memcpy(out_pointer, (const void*)&data, sizeof data);
  return FER_OK;
}

fer_status fer_call_allocate_text(fer_call* call, size_t size, char** out_bytes) {
  return fer_arena_new(call->context->text, size, out_bytes);
}

fer_status fer_call_check_cancelled(fer_call* call) {
  fer_control* control = call->context->control;
  return control != NULL ? fer_control_check(control) : FER_OK;
}

fer_pool* fer_call_pool(const fer_call* call) { return call->context->pool; }

fer_status fer_call_set_output(fer_call* call, int index, fer_value* value) {
  const fer_edge* edge = fer_node_output(call->node, index);
  if (edge == NULL) {
    return FER_OK;
  }
  if (!fer_value_has_type(value, &edge->fact.type)) {
    const fer_type actual = fer_value_type(value);
    return fer_node_fail(call->node, FER_INVALID_INPUT, "output %d should be %s, but is %s", index,
                         fer_type_text(&edge->fact.type).chars, fer_type_text(&actual).chars);
  }
  fer_value* previous = call->outputs[index].value;
  call->outputs[index] = fer_operand_of_value(fer_retain(value));
  call->outputs[index].dtype = fer_edge_dtype(edge);
  fer_release(previous);
  return FER_OK;
}

fer_status fer_call_create_output(fer_call* call, int index, const fer_shape* shape) {
  const fer_edge* edge = fer_node_output(call->node, index);
  if (edge == NULL) {
    return FER_OK;
  }
  fer_tensor* tensor = NULL;
  fer_status status =
      fer_tensor_new(call->context->pool, FER_FOR_TENSORS, fer_edge_dtype(edge), shape, &tensor);
  if (status != FER_OK) {
    return fer_fail_within(status, "%s", fer_node_text(call->node).chars);
  }
  status = fer_call_set_output(call, index, &tensor->value);
  fer_release(tensor);
  return status;
}
