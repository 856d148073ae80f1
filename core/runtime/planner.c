#include "core/runtime/planner.h"

fer_status fer_planner_learn_imports(fer_planner* planner, const fer_fact* imports) {
  const fer_stretch* stretch = planner->stretch;
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    if (wire->imported) {
      const bool is_read = wire->keyed && imports[index].type.dtype != FER_NO_DTYPE;
      const fer_fact fact = {imports[index].type, .data = is_read ? imports[index].data : NULL};
      FER_TRY(planner->learn(planner, (int)(wire - stretch->wires), &fact));
    }
  }
  return FER_OK;
}

fer_operand fer_planner_operand(const fer_planner* planner, int wire) {
  const fer_fact* fact = &planner->facts[wire];
  const fer_dtype dtype = planner->stretch->wires[wire].halved ? FER_FLOAT16 : fact->type.dtype;
  fer_operand operand = fer_operand_make(dtype, &fact->type.shape, fact->data);
  operand.constant = planner->stretch->wires[wire].edge->constant != NULL;
  return operand;
}

fer_status fer_planner_make_call(const fer_planner* planner, const fer_step* step, fer_arena* arena,
                                 fer_call* out_call) {
  FER_TRY(fer_call_init(out_call, step, planner->context, arena));
  for (int index = 0; index < out_call->input_count + out_call->output_count; index++) {
    if (step->wires[index] >= 0) {
      out_call->inputs[index] = fer_planner_operand(planner, step->wires[index]);
    }
  }
  return FER_OK;
}

static fer_status infer(fer_planner* planner, const fer_step* step, fer_fact* out_facts) {
  const fer_node* node = step->node;
  const fer_fact** inputs = NULL;
  FER_TRY(fer_arena_new(&planner->step_arena, node->input_count, &inputs));
  for (int index = 0; index < node->input_count; index++) {
    inputs[index] = step->wires[index] >= 0 ? &planner->facts[step->wires[index]] : NULL;
  }
  fer_type* types = NULL;
  FER_TRY(fer_infer_concretely(node, inputs, &planner->step_arena, &types));
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL && !fer_shape_is_known(&types[index].shape)) {
      return fer_node_fail(node, FER_INVALID_INPUT,
                           "these inputs give output %d no definite shape within the limits: %s",
                           index, fer_shape_text(&types[index].shape).chars);
    }
    out_facts[index].type = types[index];
  }
  return FER_OK;
}

static fer_status compute(fer_planner* planner, const fer_step* step, fer_fact* outputs) {
  fer_arena* arena = &planner->step_arena;
  /* It needs real packed weights, if any, even while memory is only being estimated. */
  fer_call_context context = *planner->context;
  fer_call call;
  FER_TRY(fer_shared_cache_new(arena, 1, false, &context.cache));
  FER_TRY(fer_planner_make_call(planner, step, arena, &call));
  call.context = &context;
  for (int index = 0; index < call.output_count; index++) {
    fer_fact* fact = &outputs[index];
    if (step->node->outputs[index] != NULL) {
      FER_TRY(fer_arena_allocate(arena, 1, fer_fact_bytes(fact), (void*)&fact->data));
      call.outputs[index] = fer_operand_make(fact->type.dtype, &fact->type.shape, fact->data);
    }
  }
  return fer_call_has_work(&call, step->kernel) ? fer_call_run_directly(&call, step->kernel)
                                                : FER_OK;
}

fer_status fer_planner_learn_outputs(fer_planner* planner, const fer_step* step) {
  const fer_node* node = step->node;
  fer_fact* outputs = NULL;
  FER_TRY(fer_arena_new(&planner->step_arena, node->output_count, &outputs));
  FER_TRY(infer(planner, step, outputs));
  if (node->at_reshape) {
    FER_TRY(compute(planner, step, outputs));
  }
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL) {
      FER_TRY(planner->learn(planner, step->wires[node->input_count + index], &outputs[index]));
    }
  }
  return FER_OK;
}

fer_status fer_planner_reshape(const fer_planner* planner, fer_step* step, fer_call* call,
                               size_t* offers) {
  if (step->kernel->reshape == NULL || !fer_call_has_work(call, step->kernel)) {
    return FER_OK;
  }
  planner->context->offers = offers;
  const fer_status status = step->kernel->reshape(call);
  planner->context->offers = NULL;
  if (call->label != NULL) {
    atomic_store_explicit(&step->label, call->label, memory_order_relaxed);
  }
  return status;
}

void fer_planner_list_crossings(const fer_planner* planner) {
  const fer_stretch* stretch = planner->stretch;
  fer_plan* plan = planner->plan;
  plan->import_count = 0;
  plan->export_count = 0;
  for (int index = 0; index < stretch->crossing_count; index++) {
    const fer_wire* wire = stretch->crossing[index];
    const fer_fact* fact = &planner->facts[wire - stretch->wires];
    const bool present = fact->type.dtype != FER_NO_DTYPE;
    if (wire->imported) {
      plan->imports[plan->import_count++] = (fer_import){
          wire->slot, present ? fact->type.shape : fer_shape_of_rank(FER_RANK_UNKNOWN), fact->data};
    } else if (present) {
      plan->exports[plan->export_count++] = (fer_export){wire, *fact};
    }
  }
}
