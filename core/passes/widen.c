/* Lets a kernel for float32 or 8-bit integers serve the narrower types. Between two widened nodes
 * a value stays wide, which is faster and more accurate than rounding it and back. */
#include "core/graph/builder.h"
#include "core/passes/analysis.h"

/* FER_NO_DTYPE for an edge that is absent or wide enough. */
static fer_dtype wider_dtype(const fer_edge* edge) {
  if (edge == NULL || edge->fact.type.kind != FER_KIND_TENSOR || edge->fact.type.optional) {
    return FER_NO_DTYPE;
  }
  const fer_dtype dtype = fer_edge_dtype(edge);
  if (fer_dtype_in(dtype, FER_HALVES | FER_TINY_FLOATS)) {
    return FER_FLOAT32;
  }
  if (fer_dtype_in(dtype, FER_TINY_INTEGERS)) {
    return dtype == FER_INT4 || dtype == FER_INT2 ? FER_INT8 : FER_UINT8;
  }
  return FER_NO_DTYPE;
}

/* Asks for a kernel while the node's edges pretend to be wide. */
static fer_status would_be_accepted(const fer_compiler* compiler, fer_node* node, bool* out_yes) {
  const int count = node->input_count + node->output_count;
  fer_dtype* narrow = NULL;
  FER_TRY(fer_allocate(node->graph->module->pool, (size_t)count * sizeof *narrow, FER_FOR_SCRATCH,
                       (void*)&narrow));
  for (int position = 0; position < count; position++) {
    fer_edge* edge = fer_node_edge(node, position);
    if (wider_dtype(edge) != FER_NO_DTYPE) {
      narrow[position] = fer_edge_dtype(edge);
      edge->fact.type.dtype = wider_dtype(edge);
      edge->fact.data = NULL;
    }
  }
  *out_yes = compiler->has_kernel(compiler->context, node);
  for (int position = 0; position < count; position++) {
    fer_edge* edge = fer_node_edge(node, position);
    if (narrow[position] != FER_NO_DTYPE) {
      edge->fact.type.dtype = narrow[position];
      edge->fact.data = edge->constant != NULL ? edge->constant->data : NULL;
    }
  }
  fer_free(narrow);
  return FER_OK;
}

/* What a widened node gave before it was narrowed to `edge`; NULL if it comes from no such node. */
static fer_edge* before_narrowing(const fer_edge* edge) {
  const fer_node* producer = edge->producer;
  return producer != NULL && producer->widened &&
                 fer_edge_dtype(producer->inputs[0].edge) == wider_dtype(edge)
             ? producer->inputs[0].edge
             : NULL;
}

static fer_edge* wide_input(fer_builder* builder, fer_edge* edge) {
  const fer_dtype dtype = wider_dtype(edge);
  if (dtype == FER_NO_DTYPE) {
    return edge;
  }
  fer_edge* wide = before_narrowing(edge);
  return wide != NULL ? wide : fer_build_cast(builder, edge, dtype);
}

static fer_status replace_by_wide_node(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  for (int index = 0; index < node->input_count; index++) {
    fer_set_input(&builder, node, index, wide_input(&builder, node->inputs[index].edge));
  }
  fer_node* wide = fer_build_node(&builder, node->type, NULL, 0, node->output_count);
  fer_copy_attributes(&builder, wide, node);
  for (int index = node->input_count - 1; index >= 0; index--) {
    fer_set_input(&builder, wide, index, node->inputs[index].edge);
  }
  if (fer_node_is(node, "Cast")) {
    fer_set_integer(&builder, wide, "to", FER_FLOAT32);
  }
  FER_TRY(builder.status);
  for (int index = 0; index < node->output_count; index++) {
    fer_edge* output = node->outputs[index];
    fer_edge* result = output != NULL ? wide->outputs[index] : NULL;
    fer_node_set_output(wide, index, result);
    if (wider_dtype(output) != FER_NO_DTYPE) {
      result = fer_build_cast(&builder, result, fer_edge_dtype(output));
      fer_set_integer(&builder, fer_built(result), "saturate", 0);
      FER_TRY(builder.status);
      result->producer->widened = true;
    }
    if (output != NULL) {
      fer_edge_replace(output, result);
    }
  }
  fer_node_remove(node);
  return FER_OK;
}

fer_status fer_widen(const fer_compiler* compiler, fer_node* node, bool* out_widened) {
  bool has_narrow_input = false;
  for (int index = 0; index < node->input_count; index++) {
    has_narrow_input = has_narrow_input || wider_dtype(node->inputs[index].edge) != FER_NO_DTYPE;
  }
  *out_widened = false;
  if (has_narrow_input && !node->custom && !fer_node_is(node, "Cast")) {
    FER_TRY(would_be_accepted(compiler, node, out_widened));
  }
  return *out_widened ? replace_by_wide_node(node) : FER_OK;
}

static bool is_half(const fer_edge* edge) {
  return wider_dtype(edge) != FER_NO_DTYPE && fer_dtype_in(fer_edge_dtype(edge), FER_HALVES);
}

/* Leaves out weights, and the nodes whose meaning depends on a narrow type. */
static bool computes_on_halves(fer_node* node) {
  bool has_half = false;
  bool has_variable = false;
  for (int position = 0; position < node->input_count + node->output_count; position++) {
    const fer_edge* edge = fer_node_edge(node, position);
    if (edge != NULL && !is_half(edge) &&
        (wider_dtype(edge) != FER_NO_DTYPE || edge->fact.type.kind != FER_KIND_TENSOR ||
         edge->fact.type.optional)) {
      return false;
    }
    has_half = has_half || is_half(edge);
    has_variable =
        has_variable || (position < node->input_count && edge != NULL && edge->constant == NULL);
  }
  return has_half && has_variable && fer_node_next_subgraph(node, NULL) == NULL &&
         !fer_node_is(node, "BitCast");
}

fer_status fer_upcast(const fer_compiler* compiler, fer_node* node, bool* out_widened) {
  *out_widened = false;
  if (node->widened || node->custom || !computes_on_halves(node)) {
    return FER_OK;
  }
  if (!fer_node_is(node, "Cast")) {
    return fer_widen(compiler, node, out_widened);
  }
  if (is_half(fer_node_output(node, 0))) {
    *out_widened = true;
    return replace_by_wide_node(node);
  }
  fer_edge* wide = before_narrowing(fer_node_input(node, 0));
  *out_widened = wide != NULL;
  return wide != NULL ? fer_node_set_input(node, 0, wide) : FER_OK;
}
