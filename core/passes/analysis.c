#include "core/passes/analysis.h"

#include <string.h>

#include "core/formats/onnx/reader.h"
#include "core/ops/infer.h"
#include "core/ops/rules.h"
#include "core/ops/signature.h"

typedef struct visit {
  const fer_compiler* compiler;
  fer_node* node;
  fer_module* module;
  fer_arena* arena; /* cleared after each node */
  fer_inference inference;
} visit;

static void unsettle_readers(const fer_edge* edge) {
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    if (use->node != NULL) {
      fer_node_touch(use->node);
    }
  }
}

void fer_edge_learn(fer_edge* edge, const fer_fact* fact) {
  const fer_shape* before = fer_edge_shape(edge);
  const bool same_shape = fer_shapes_equal(before, &fact->type.shape) ||
                          (before->rank == FER_RANK_UNKNOWN && fact->type.shape.rank < 0);
  if (!same_shape || !fer_types_match(&edge->fact.type, &fact->type) ||
      edge->fact.elements != fact->elements) {
    unsettle_readers(edge);
  }
  edge->fact = *fact;
}

static void name_unknown_dims(fer_module* module, fer_shape* shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] == FER_DIM_UNKNOWN) {
      shape->dims[axis] = fer_dim_new_symbol(&module->symbols);
    }
  }
}

static fer_status mark_custom(fer_module* module, fer_node* node) {
  static const char prefix[] = FER_CUSTOM_PREFIX;
  const size_t capacity = sizeof prefix + strlen(node->type);
  char* type = NULL;
  FER_TRY(fer_arena_new(&module->arena, capacity, &type));
  fer_text_append(type, capacity, "%s%s", prefix, node->type);
  node->type = type;
  node->custom = true;
  return FER_OK;
}

static const fer_op opaque_op = {.type = "opaque", .flags = FER_OP_DYNAMIC | FER_OP_RANDOM};

fer_status fer_make_opaque(fer_node* node) {
  node->op = &opaque_op;
  return mark_custom(node->graph->module, node);
}

/* Leaves `node->op` NULL for an unknown operator. Only nodes from the file can be custom. */
static fer_status find_op(const visit* self) {
  fer_node* node = self->node;
  if (node->custom) {
    return FER_OK;
  }
  node->op =
      node->opset != 0 ? self->compiler->find_custom_op(self->compiler->context, node->type) : NULL;
  if (node->op != NULL) {
    return mark_custom(self->module, node);
  }
  node->op = fer_op_find(node->type);
  if (node->op != NULL && node->domain[0] == '\0' && node->opset > FER_NEWEST_OPSET) {
    return fer_node_fail(node, FER_UNSUPPORTED,
                         "opset %d is newer than %d, the newest known; export with an older one",
                         node->opset, FER_NEWEST_OPSET);
  }
  return FER_OK;
}

/* An edge has no type when an earlier node has a problem. */
static bool all_typed(const fer_use* uses, int count) {
  for (int index = 0; index < count; index++) {
    if (uses[index].edge != NULL && fer_edge_dtype(uses[index].edge) == FER_NO_DTYPE) {
      return false;
    }
  }
  return true;
}

static fer_status begin_inference(visit* self) {
  const fer_node* node = self->node;
  const fer_fact** inputs = NULL;
  fer_type* outputs = NULL;
  FER_TRY(fer_arena_new(self->arena, node->input_count, &inputs));
  FER_TRY(fer_arena_new(self->arena, node->output_count, &outputs));
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    inputs[index] = edge != NULL ? &edge->fact : NULL;
  }
  for (int index = 0; index < node->output_count; index++) {
    outputs[index].shape.rank = FER_RANK_UNKNOWN;
  }
  self->inference = (fer_inference){node, &self->module->symbols, inputs, outputs};
  return FER_OK;
}

static fer_status pass_captures(const fer_node* node, fer_graph* subgraph) {
  if (subgraph->input_count < node->capture_count) {
    return fer_node_fail(node, FER_INVALID_MODEL, "a subgraph lacks its captured inputs");
  }
  for (int back = 1; back <= node->capture_count; back++) {
    fer_edge* outer = node->inputs[node->input_count - back].edge;
    fer_edge* inner = subgraph->inputs[subgraph->input_count - back];
    if (outer != NULL && outer->constant != NULL) {
      fer_edge_replace(inner, outer);
    } else if (outer != NULL) {
      inner->origin = outer->origin;
      fer_edge_learn(inner, &outer->fact);
    }
  }
  return FER_OK;
}

static fer_status analyse_subgraphs(const visit* self, bool* out_typed) {
  fer_node* node = self->node;
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    fer_graph* subgraph = attribute->graph;
    FER_TRY(pass_captures(node, subgraph));
    if (*out_typed && node->op->enter != NULL) {
      FER_TRY(node->op->enter(&self->inference, subgraph));
    }
    for (int index = 0; index < subgraph->input_count - node->capture_count; index++) {
      unsettle_readers(subgraph->inputs[index]);
    }
    FER_TRY(fer_analyse(self->compiler, subgraph));
    *out_typed = *out_typed && all_typed(subgraph->outputs, subgraph->output_count);
  }
  return FER_OK;
}

/* A conflict within a subgraph is left for the run to report, as that branch may never be taken. */
static fer_status infer_shapes(const visit* self) {
  const fer_status status = fer_infer_shapes(&self->inference);
  if (status != FER_INVALID_MODEL || self->node->graph == self->module->main) {
    return status;
  }
  for (int index = 0; index < self->node->output_count; index++) {
    self->inference.outputs[index].shape.rank = FER_RANK_UNKNOWN;
  }
  return FER_OK;
}

static fer_status infer_elements(const visit* self, fer_fact* fact) {
  const fer_dtype_set tracked = FER_ONLY(FER_INT64) | FER_ONLY(FER_INT32) | FER_ONLY(FER_BOOL);
  int64_t count = 0;
  if (self->node->op->elements == NULL || !fer_dtype_in(fact->type.dtype, tracked) ||
      !fer_shape_checked_count(&fact->type.shape, &count) || count > FER_MAX_TRACKED) {
    return FER_OK;
  }
  fer_dim* elements = NULL;
  FER_TRY(fer_arena_new(&self->module->arena, count, &elements));
  for (int64_t index = 0; index < count; index++) {
    elements[index] = FER_DIM_UNKNOWN;
  }
  self->node->op->elements(&self->inference, elements);
  for (int64_t index = 0; index < count && fact->type.dtype == FER_INT32; index++) {
    if (fer_dim_is_known(elements[index]) && elements[index] != (int32_t)elements[index]) {
      elements[index] = FER_DIM_UNKNOWN;
    }
  }
  fact->elements = elements;
  return FER_OK;
}

static const char* first_origin(const fer_node* node) {
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL && edge->origin != NULL) {
      return edge->origin;
    }
  }
  return NULL;
}

static fer_status infer_outputs(const visit* self) {
  const fer_node* node = self->node;
  if (node->op->types != NULL) {
    FER_TRY(node->op->types(&self->inference));
  }
  FER_TRY(infer_shapes(self));
  const char* origin = first_origin(node);
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] == NULL) {
      continue;
    }
    name_unknown_dims(self->module, &self->inference.outputs[index].shape);
    fer_fact fact = {.type = self->inference.outputs[index]};
    if (index == 0) {
      FER_TRY(infer_elements(self, &fact));
    }
    fer_edge_learn(node->outputs[index], &fact);
    node->outputs[index]->origin = origin;
  }
  return FER_OK;
}

static fer_status fail_for_no_kernel(const fer_node* node) {
  fer_text types = {""};
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL) {
      fer_text_append(types.chars, sizeof types.chars, "%s%s", types.chars[0] != '\0' ? ", " : "",
                      fer_type_text(&edge->fact.type).chars);
    }
  }
  return fer_node_fail(node, FER_UNSUPPORTED, "no kernel takes these attributes with inputs (%s)",
                       types.chars);
}

static fer_status find_way_to_run(const visit* self) {
  const fer_compiler* compiler = self->compiler;
  fer_node* node = self->node;
  bool widened = false;
  if (compiler->upcasts != NULL && compiler->upcasts(node)) {
    FER_TRY(fer_upcast(compiler, node, &widened));
  }
  if (widened) {
    return FER_OK;
  }
  if (compiler->has_kernel(compiler->context, node)) {
    node->analysed = true;
    return compiler->optimize ? fer_fold(compiler, node) : FER_OK;
  }
  FER_TRY(fer_widen(compiler, node, &widened));
  if (widened) {
    return FER_OK;
  }
  if (node->op->expand == NULL) {
    return fail_for_no_kernel(node);
  }
  return node->op->expand(node);
}

/* Still looks for unknown operators within a node that cannot be analysed. */
static fer_status skip_node(const visit* self) {
  bool typed = false;
  FER_TRY(analyse_subgraphs(self, &typed));
  if (self->compiler->report->count == 0) {
    return fer_node_fail(self->node, FER_INVALID_MODEL, "the type of an input is not declared");
  }
  self->node->analysed = true;
  return FER_OK;
}

/* Either marks the node as analysed, or changes the graph at or just before it. */
static fer_status analyse_node(visit* self) {
  fer_node* node = self->node;
  if (!all_typed(node->inputs, node->input_count)) {
    return skip_node(self);
  }
  if (node->opset != 0) {
    const fer_node* previous = node->previous;
    if (node->op->upgrade != NULL) {
      FER_TRY(node->op->upgrade(node));
    }
    node->opset = 0;
    if (node->graph == NULL || node->previous != previous) {
      return FER_OK;
    }
    FER_TRY(find_op(self));
  }
  fer_drop_spare_operands(node);
  FER_TRY(begin_inference(self));
  FER_TRY(fer_op_check_signature(node->op, &self->inference));
  if (self->compiler->optimize) {
    FER_TRY(fer_inline_known_branch(node));
  }
  if (node->graph == NULL) {
    return FER_OK;
  }
  bool typed = true;
  FER_TRY(analyse_subgraphs(self, &typed));
  if (!typed) {
    node->analysed = true;
    return FER_OK;
  }
  FER_TRY(infer_outputs(self));
  return find_way_to_run(self);
}

/* Its outputs lose their types, so that what follows from the problem is not reported as well. */
static fer_status report_problem(const visit* self, fer_cause cause, int opset) {
  fer_node* node = self->node;
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL) {
      fer_edge_learn(node->outputs[index], &(fer_fact){.type.shape.rank = FER_RANK_UNKNOWN});
    }
  }
  node->opset = opset;
  node->analysed = true;
  return fer_report_add(self->compiler->report, cause, node);
}

static fer_status visit_node(visit* self) {
  const int opset = self->node->opset;
  fer_status status = find_op(self);
  if (status == FER_OK && self->node->op == NULL) {
    fer_node_set_error(self->node, FER_UNSUPPORTED, "unknown operator");
    FER_TRY(report_problem(self, FER_CAUSE_UNKNOWN_OPERATOR, opset));
    status = skip_node(self);
  } else if (status == FER_OK) {
    status = analyse_node(self);
  }
  if (status == FER_UNSUPPORTED) {
    return report_problem(self, FER_CAUSE_UNSUPPORTED, opset);
  }
  if (status == FER_INVALID_MODEL || status == FER_INVALID_INPUT) {
    return report_problem(self, FER_CAUSE_INVALID, opset);
  }
  return status;
}

fer_status fer_analyse(const fer_compiler* compiler, fer_graph* graph) {
  fer_module* module = graph->module;
  for (int index = 0; index < graph->input_count; index++) {
    name_unknown_dims(module, &graph->inputs[index]->fact.type.shape);
  }
  fer_arena arena = fer_arena_make(module->pool, FER_FOR_SCRATCH);
  fer_status status = FER_OK;
  const fer_node* settled = NULL;
  fer_node* node = graph->first;
  while (node != NULL && status == FER_OK) {
    if (node->analysed || node->op == &opaque_op) {
      settled = node;
    } else {
      status = visit_node(&(visit){compiler, node, module, &arena, {0}});
      fer_arena_clear(&arena);
    }
    node = settled != NULL ? settled->next : graph->first;
  }
  return status;
}
