/* The rule and the kernel that hand each step of an operator to the application's callbacks. */
#include <string.h>

#include "capi/src/op_call.h"
#include "core/ops/rules.h"

static const fer_callbacks* callbacks_of(const fer_node* node) {
  return &((const fer_callback_op*)node->op->detail)->callbacks;
}

/* Clearing the thread's status shows afterwards whether the callback has left a message. */
static fer_op_call begin_step(fer_step step, const fer_node* node) {
  fer_error_current()->status = FER_OK;
  return (fer_op_call){.step = step,
                       .node = node,
                       .arena = fer_arena_make(node->graph->module->pool, FER_FOR_GRAPH)};
}

fer_status fer_callback_failure(fer_status status) {
  if (fer_error_current()->status == FER_OK) {
    fer_error_current()->shortage = (fer_shortage){0};
    fer_error_set(status, "it failed with status %d and no message", (int)status);
  }
  /* Others, such as FER_TIMED_OUT, would mislead whoever waits for the run. */
  const bool passes = status == FER_INVALID_MODEL || status == FER_UNSUPPORTED ||
                      status == FER_INVALID_INPUT || status == FER_OUT_OF_MEMORY ||
                      status == FER_CANCELLED;
  return passes ? status : FER_OPERATOR_FAILED;
}

static fer_status end_step(fer_op_call* step, fer_status status) {
  fer_arena_clear(&step->arena);
  if (status == FER_OK) {
    return FER_OK;
  }
  const fer_status failure = fer_callback_failure(status);
  if (failure == FER_OUT_OF_MEMORY && step->call != NULL) {
    return failure; /* the runtime names the node of any kernel that runs out */
  }
  return fer_fail_within(failure, "%s", fer_node_text(step->node).chars);
}

static bool shapes_conflict(const fer_shape* a, const fer_shape* b) {
  if (a->rank == FER_RANK_UNKNOWN || b->rank == FER_RANK_UNKNOWN) {
    return false;
  }
  bool conflict = a->rank != b->rank;
  for (int axis = 0; !conflict && axis < a->rank; axis++) {
    conflict = fer_dims_conflict(a->dims[axis], b->dims[axis]);
  }
  return conflict;
}

fer_status fer_op_call_check_output(const fer_node* node, int index, const fer_type* type) {
  const fer_type* promised = &node->outputs[index]->fact.type;
  if (promised->dtype != type->dtype || shapes_conflict(&promised->shape, &type->shape)) {
    return fer_fail(FER_OPERATOR_FAILED,
                    "output %d is %s, but while loading its shape rule gave %s; a size that "
                    "depends on an unknown one must be unknown too",
                    index, fer_type_text(type).chars, fer_type_text(promised).chars);
  }
  return FER_OK;
}

static fer_status check_rule(const fer_op_call* step) {
  const fer_inference* inference = step->inference;
  const bool concrete = inference->symbols == NULL;
  for (int i = 0; i < step->node->output_count; i++) {
    const fer_type* type = &inference->outputs[i];
    if (step->node->outputs[i] == NULL) {
      continue;
    }
    if (type->dtype == FER_NO_DTYPE) {
      return fer_fail(FER_OPERATOR_FAILED, "its shape rule gave nothing for output %d", i);
    }
    if (concrete && !fer_op_call_is_dynamic(step) && !fer_shape_is_known(&type->shape)) {
      return fer_fail(FER_OPERATOR_FAILED,
                      "its shape rule left output %d as %s; if that depends on data, register the "
                      "operator as dynamic",
                      i, fer_type_text(type).chars);
    }
    if (concrete) {
      FER_TRY(fer_op_call_check_output(step->node, i, type));
    }
  }
  return FER_OK;
}

static fer_status apply_rule(const fer_inference* inference) {
  const fer_callbacks* callbacks = callbacks_of(inference->node);
  fer_op_call step = begin_step(FER_STEP_SHAPE, inference->node);
  step.inference = inference;
  const fer_status status = callbacks->shape(callbacks->context, &step);
  return end_step(&step, status == FER_OK ? check_rule(&step) : status);
}

static fer_status infer_types(const fer_inference* inference) {
  if (fer_node_next_subgraph(inference->node, NULL) != NULL) {
    return fer_node_fail(inference->node, FER_UNSUPPORTED, "a callback cannot run a subgraph");
  }
  return apply_rule(inference);
}

static fer_status create(const fer_node* node, fer_arena* arena, void* state) {
  const fer_callbacks* callbacks = callbacks_of(node);
  void** own_state = state;
  if (callbacks->create == NULL) {
    *own_state = callbacks->context;
    return FER_OK;
  }
  fer_op_call step = begin_step(FER_STEP_CREATE, node);
  FER_TRY(end_step(&step, callbacks->create(callbacks->context, &step, own_state)));
  return callbacks->destroy != NULL ? fer_arena_defer(arena, callbacks->destroy, *own_state)
                                    : FER_OK;
}

static fer_status take_step(fer_call* call, fer_step which, fer_op_callback callback) {
  if (callback == NULL) {
    return FER_OK;
  }
  fer_op_call step = begin_step(which, call->node);
  step.call = call;
  return end_step(&step, callback(*(void* const*)call->state, &step));
}

static fer_status reshape(fer_call* call) {
  return take_step(call, FER_STEP_RESHAPE, callbacks_of(call->node)->reshape);
}

static fer_status run(fer_call* call) {
  const fer_node* node = call->node;
  const bool dynamic = (node->op->flags & FER_OP_DYNAMIC) != 0;
  /* A string that the callback does not set must be empty, not a stray pointer. */
  for (int i = 0; !dynamic && i < call->output_count; i++) {
    if (call->outputs[i].dtype == FER_STRING) {
      memset(call->outputs[i].data, 0, fer_operand_bytes(&call->outputs[i]));
    }
  }
  FER_TRY(take_step(call, FER_STEP_RUN, callbacks_of(node)->run));
  for (int i = 0; dynamic && i < call->output_count; i++) {
    if (node->outputs[i] != NULL && call->outputs[i].value == NULL) {
      return fer_node_fail(node, FER_OPERATOR_FAILED, "its callback did not set output %d", i);
    }
  }
  return FER_OK;
}

void fer_callback_op_init(fer_callback_op* self, const char* type, bool dynamic,
                          const fer_callbacks* callbacks) {
  self->callbacks = *callbacks;
  self->kernel = (fer_kernel){.op = type,
                              .name = "custom",
                              .state_size = sizeof(void*),
                              .create = create,
                              .reshape = reshape,
                              .run = run};
  self->op = (fer_op){.type = type,
                      .inputs = "tensor?...",
                      .outputs = "tensor...",
                      .flags = FER_OP_RANDOM | (dynamic ? FER_OP_DYNAMIC : 0),
                      .types = infer_types,
                      .shape = apply_rule,
                      .detail = self,
                      .kernel = &self->kernel};
}
