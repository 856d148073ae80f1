#include "core/runtime/evaluate.h"

#include "core/runtime/call.h"

fer_status fer_align_constant(fer_pool* pool, fer_edge* edge) {
  if (edge == NULL || edge->constant == NULL || fer_tensor_is_plain(edge->constant)) {
    return FER_OK;
  }
  fer_tensor* aligned = NULL;
  FER_TRY(fer_tensor_new_copy(pool, FER_FOR_WEIGHTS, edge->constant, &aligned));
  fer_tensor_drop_pages(edge->constant);
  fer_release(edge->constant);
  edge->constant = aligned;
  edge->fact.data = aligned->data;
  return FER_OK;
}

fer_status fer_align_constants(const fer_node* node, const fer_kernel* kernel) {
  for (int index = 0; index < node->input_count; index++) {
    if (!fer_input_is_in(index, kernel->unaligned_inputs)) {
      FER_TRY(fer_align_constant(node->graph->module->pool, node->inputs[index].edge));
    }
  }
  return FER_OK;
}

/* Strings point into the inputs and the call's arena, so they need their own bytes. */
static fer_status detach_strings(fer_pool* pool, fer_tensor** tensor) {
  if (*tensor == NULL || (*tensor)->dtype != FER_STRING) {
    return FER_OK;
  }
  fer_tensor* copy = NULL;
  FER_TRY(fer_tensor_new_copy(pool, FER_FOR_WEIGHTS, *tensor, &copy));
  fer_release(*tensor);
  *tensor = copy;
  return FER_OK;
}

static fer_status set_operands(fer_call* call, fer_tensor** out_tensors) {
  const fer_node* node = call->node;
  for (int index = 0; index < node->input_count; index++) {
    fer_tensor* constant = fer_node_constant(node, index);
    if (constant != NULL) {
      call->inputs[index] = fer_operand_of_value(&constant->value);
      call->inputs[index].constant = true;
    }
  }
  for (int index = 0; index < node->output_count; index++) {
    const fer_edge* edge = node->outputs[index];
    if (edge != NULL) {
      FER_TRY(fer_tensor_new(call->context->pool, FER_FOR_WEIGHTS, fer_edge_dtype(edge),
                             fer_edge_shape(edge), &out_tensors[index]));
      call->outputs[index] = fer_operand_of_value(&out_tensors[index]->value);
    }
  }
  return FER_OK;
}

static fer_status evaluate_in(fer_arena* arena, const fer_node* node, const fer_kernel* kernel,
                              fer_threads* threads, fer_tensor** out_tensors) {
  fer_call_context context = {.pool = arena->pool,
                              .site = {node->place->on_host->device, arena->pool},
                              .threads = threads,
                              .text = arena};
  fer_step step = {0};
  fer_call call;
  FER_TRY(fer_align_constants(node, kernel));
  FER_TRY(fer_shared_cache_new(arena, 1, false, &context.cache));
  FER_TRY(fer_step_init(&step, node, kernel, arena));
  FER_TRY(fer_call_init(&call, &step, &context, arena));
  FER_TRY(set_operands(&call, out_tensors));
  if (fer_call_has_work(&call, kernel)) {
    FER_TRY(fer_call_run_directly(&call, kernel));
  }
  for (int index = 0; index < node->output_count; index++) {
    FER_TRY(detach_strings(arena->pool, &out_tensors[index]));
  }
  for (int index = 0; index < node->input_count; index++) {
    if (fer_node_constant(node, index) != NULL) {
      fer_tensor_drop_pages(fer_node_constant(node, index));
    }
  }
  return FER_OK;
}

fer_status fer_evaluate(const fer_node* node, const fer_kernel* kernel, fer_threads* threads,
                        fer_tensor** out_tensors) {
  fer_arena arena = fer_arena_make(node->graph->module->pool, FER_FOR_SCRATCH);
  const fer_status status = evaluate_in(&arena, node, kernel, threads, out_tensors);
  fer_arena_clear(&arena);
  return status;
}
