/* What a custom operator's callbacks can ask of their node's inputs and outputs. */
#include "capi/src/op_call.h"

#include <inttypes.h>
#include <string.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "core/base/checked.h"
#include "core/graph/line.h"

static fer_status require_step(const fer_op_call* call, int steps, const char* function,
                               const char* allowed) {
  if ((call->step & steps) == 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "fer_op_call_%s is only for %s", function, allowed);
  }
  return FER_OK;
}

fer_status fer_api_op_call_get_info(fer_op_call* call, fer_op_call_info* out_info) {
  out_info->node = call->node->name;
  out_info->input_count = (uint64_t)call->node->input_count;
  out_info->output_count = (uint64_t)call->node->output_count;
  for (const fer_attribute* item = call->node->attributes; item != NULL; item = item->next) {
    out_info->attribute_count += !fer_attribute_is_line(item);
  }
  out_info->thread_count = fer_threads_count(call->call != NULL ? call->call->threads : NULL);
  out_info->scratch = call->step == FER_STEP_RUN ? call->call->scratch : NULL;
  return FER_OK;
}

void fer_op_call_describe(fer_dtype dtype, const fer_shape* shape, void* data,
                          fer_operand_info* out_info) {
  out_info->dtype = dtype;
  if (dtype == FER_NO_DTYPE || shape->rank == FER_RANK_UNKNOWN) {
    return;
  }
  out_info->shape = shape->dims;
  out_info->shape_count = (uint64_t)shape->rank;
  int64_t count = 0;
  if (fer_shape_checked_count(shape, &count)) {
    out_info->count = (uint64_t)count;
    out_info->size = dtype == FER_STRING ? 0 : fer_dtype_bytes(dtype, count);
    out_info->data = dtype == FER_STRING ? NULL : data;
  }
}

/* Symbols are the engine's own business: outside, each is -1. */
static fer_status describe_type(fer_op_call* call, const fer_type* type,
                                fer_operand_info* out_info) {
  const fer_shape* shape = &type->shape;
  if (!fer_shape_is_known(shape)) {
    fer_shape* plain = NULL;
    FER_TRY(fer_arena_new(&call->arena, 1, &plain));
    plain->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
      plain->dims[axis] = fer_max(shape->dims[axis], -1);
    }
    shape = plain;
  }
  fer_op_call_describe(type->dtype, shape, NULL, out_info);
  return FER_OK;
}

fer_status fer_api_op_call_get_input(fer_op_call* call, uint64_t index,
                                     fer_operand_info* out_info) {
  const fer_node* node = call->node;
  if (index >= (uint64_t)node->input_count || node->inputs[index].edge == NULL) {
    return FER_OK;
  }
  if (call->call == NULL) {
    const fer_fact* fact =
        call->inference != NULL ? call->inference->inputs[index] : &node->inputs[index].edge->fact;
    return describe_type(call, &fact->type, out_info);
  }
  const fer_operand* input = &call->call->inputs[index];
  const bool has_data = call->step == FER_STEP_RUN || input->constant;
  fer_op_call_describe(input->dtype, &input->shape, has_data ? input->data : NULL, out_info);
  return FER_OK;
}

static bool has_output(const fer_op_call* call, uint64_t index) {
  return index < (uint64_t)call->node->output_count && call->node->outputs[index] != NULL;
}

fer_status fer_api_op_call_get_output(fer_op_call* call, uint64_t index,
                                      fer_operand_info* out_info) {
  FER_TRY(require_step(call, FER_STEP_RESHAPE | FER_STEP_RUN, "get_output", "reshape and run"));
  if (!has_output(call, index)) {
    return FER_OK;
  }
  const fer_operand* output = &call->call->outputs[index];
  if (fer_op_call_is_dynamic(call) && output->value == NULL) {
    return describe_type(call, &call->node->outputs[index]->fact.type, out_info);
  }
  void* data = call->step == FER_STEP_RUN ? output->data : NULL;
  fer_op_call_describe(output->dtype, &output->shape, data, out_info);
  return FER_OK;
}

/* Reads a shape in which negative sizes, or a NULL pointer, stand for what is unknown. */
static fer_status read_partial_shape(const int64_t* dims, uint64_t rank, fer_shape* out_shape) {
  if (dims == NULL) {
    out_shape->rank = FER_RANK_UNKNOWN;
    return FER_OK;
  }
  int64_t sizes[FER_MAX_RANK] = {0};
  for (uint64_t axis = 0; axis < rank && axis < FER_MAX_RANK; axis++) {
    sizes[axis] = fer_max(dims[axis], 0);
  }
  FER_TRY(fer_entry_read_shape(sizes, rank, out_shape));
  for (int axis = 0; axis < out_shape->rank; axis++) {
    out_shape->dims[axis] = dims[axis] < 0 ? FER_DIM_UNKNOWN : dims[axis];
  }
  return FER_OK;
}

static fer_status create_output(fer_op_call* call, int index, const fer_type* type) {
  if (!fer_shape_is_known(&type->shape)) {
    return fer_fail(FER_INVALID_ARGUMENT, "output %d cannot be created as %s", index,
                    fer_type_text(type).chars);
  }
  if (call->call->outputs[index].value != NULL) {
    return fer_fail(FER_INVALID_ARGUMENT, "output %d is set twice", index);
  }
  FER_TRY(fer_op_call_check_output(call->node, index, type));
  return fer_call_create_output(call->call, index, &type->shape);
}

fer_status fer_api_op_call_set_output(fer_op_call* call, uint64_t index, fer_dtype dtype,
                                      const int64_t* shape, uint64_t shape_count) {
  const int steps = FER_STEP_SHAPE | (fer_op_call_is_dynamic(call) ? FER_STEP_RUN : 0);
  FER_TRY(require_step(call, steps, "set_output", "shape, and a dynamic operator's run"));
  if (!has_output(call, index)) {
    return FER_OK;
  }
  if (!fer_dtype_is_valid(dtype)) {
    return fer_fail(FER_INVALID_ARGUMENT, "output %" PRIu64 ": %" PRId32 " is no FER_DTYPE_ code",
                    index, dtype);
  }
  fer_type type = {.dtype = dtype};
  FER_TRY(read_partial_shape(shape, shape_count, &type.shape));
  if (call->step == FER_STEP_RUN) {
    return create_output(call, (int)index, &type);
  }
  call->inference->outputs[index] = type;
  return FER_OK;
}

static fer_status find_string(const fer_operand* operands, int count, uint64_t index,
                              uint64_t position, fer_string** out_string) {
  FER_TRY(fer_entry_check_index("operand", index, (uint64_t)count));
  const fer_operand* operand = &operands[index];
  if (operand->dtype != FER_STRING || operand->data == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT, "operand %" PRIu64 " holds no strings", index);
  }
  FER_TRY(fer_entry_check_index("string", position, (uint64_t)operand->count));
  *out_string = (fer_string*)operand->data + position;
  return FER_OK;
}

fer_status fer_api_op_call_get_input_string(fer_op_call* call, uint64_t index, uint64_t position,
                                            const void** out_text, uint64_t* out_text_size) {
  FER_TRY(require_step(call, FER_STEP_RUN, "get_input_string", "run"));
  fer_string* string = NULL;
  FER_TRY(find_string(call->call->inputs, call->call->input_count, index, position, &string));
  *out_text = string->size > 0 ? string->bytes : "";
  *out_text_size = string->size;
  return FER_OK;
}

fer_status fer_api_op_call_set_output_string(fer_op_call* call, uint64_t index, uint64_t position,
                                             const void* text, uint64_t text_size) {
  FER_TRY(require_step(call, FER_STEP_RUN, "set_output_string", "run"));
  fer_string* string = NULL;
  FER_TRY(find_string(call->call->outputs, call->call->output_count, index, position, &string));
  char* copy = NULL;
  if (text_size > 0) {
    FER_TRY(fer_call_allocate_text(call->call, (size_t)text_size, &copy));
    memcpy(copy, text, (size_t)text_size);
  }
  *string = (fer_string){copy, (size_t)text_size};
  return FER_OK;
}

fer_status fer_api_op_call_reserve_scratch(fer_op_call* call, uint64_t size) {
  FER_TRY(require_step(call, FER_STEP_RESHAPE, "reserve_scratch", "reshape"));
  size_t offset = 0;
  call->call->scratch_size = 0;
  return fer_call_reserve_scratch(call->call, size > INT64_MAX ? INT64_MAX : (int64_t)size, 1,
                                  &offset);
}

fer_status fer_api_op_call_split(fer_op_call* call, int64_t count, int64_t item_cost,
                                 fer_task_callback task, void* context) {
  FER_TRY(require_step(call, FER_STEP_RUN, "split", "run"));
  if (count < 0 || count > FER_MAX_ELEMENTS) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRId64 " items cannot be shared out", count);
  }
  fer_threads_split(call->call->threads, count, fer_clamp(item_cost, 1, INT32_MAX), task, context);
  return FER_OK;
}

fer_status fer_api_op_call_check_cancelled(fer_op_call* call) {
  FER_TRY(require_step(call, FER_STEP_RUN, "check_cancelled", "run"));
  return fer_call_check_cancelled(call->call);
}
