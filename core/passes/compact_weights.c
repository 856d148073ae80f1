#include "core/passes/compact_weights.h"

#include "core/ops/compact.h"
#include "core/ops/compose.h"
#include "core/passes/quantised.h"

/* Smaller weights are folded, and so stay open to every other rewrite. */
enum { FEWEST_ELEMENTS = 1 << 15 };

static bool expands_constant(const fer_node* node) {
  const bool dequantises = fer_node_is(node, "DequantizeLinear");
  if (!dequantises && !fer_node_is(node, "Cast")) {
    return false;
  }
  for (int index = 0; index < node->input_count; index++) {
    if (fer_node_input(node, index) != NULL && fer_node_constant(node, index) == NULL) {
      return false;
    }
  }
  const fer_tensor* weights = fer_node_constant(node, 0);
  return dequantises
             ? fer_dtype_in(weights->dtype, FER_COMPACT_INTEGERS)
             : weights->dtype == FER_FLOAT16 && fer_edge_dtype(node->outputs[0]) == FER_FLOAT32;
}

static bool expands_weights(const fer_node* node) {
  return expands_constant(node) && fer_node_constant(node, 0)->count >= FEWEST_ELEMENTS;
}

static bool can_gather_first(const fer_node* gather, const fer_node* source) {
  const int64_t axis = fer_node_integer(gather, "axis", 0);
  const int64_t scale_axis = fer_node_integer(source, "axis", 1);
  const bool shares_across_rows =
      fer_node_integer(source, "block_size", 0) > 0 && (scale_axis == 0 || scale_axis == -2);
  return fer_edge_shape(source->outputs[0])->rank == 2 && (axis == 0 || axis == -2) &&
         !shares_across_rows;
}

/* A node's `inputs` are its uses, so their address tells which one this is. */
static bool is_input(const fer_use* use, const char* type, int index) {
  return fer_node_is(use->node, type) && use == &use->node->inputs[index];
}

static bool is_only_weights(const fer_edge* edge, bool is_matrix) {
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    const bool is_transposed_weights =
        is_matrix && is_input(use, "Transpose", 0) && use->node->output_count == 1 &&
        use->node->outputs[0] != NULL && is_only_weights(use->node->outputs[0], false);
    const bool is_table =
        is_matrix && is_input(use, "Gather", 0) && can_gather_first(use->node, edge->producer);
    if (!is_input(use, "MatMul", 1) && !is_input(use, "Gemm", 1) && !is_input(use, "Conv", 1) &&
        !is_table && !is_transposed_weights) {
      return false;
    }
  }
  return true;
}

bool fer_awaits_compact_readers(const fer_node* node) {
  const fer_edge* output = fer_node_output(node, 0);
  if (output == NULL || !expands_constant(node)) {
    return false;
  }
  return expands_weights(node) ? is_only_weights(output, fer_edge_shape(output)->rank == 2)
                               : fer_gives_quantised_weights(node);
}

/* ---- Gather ---- */

/* Whether the scales have a first axis that goes with the table's. */
static bool scales_by_row(const fer_node* source) {
  const int64_t axis = fer_node_integer(source, "axis", 1);
  const bool is_first = axis == 0 || axis == -2;
  return fer_shape_count(&fer_node_constant(source, 1)->shape) > 1 &&
         (is_first || fer_node_integer(source, "block_size", 0) > 0);
}

/* Gather moves whole bytes. */
static fer_edge* in_bytes(fer_builder* builder, fer_edge* edge) {
  if (edge == NULL || !fer_dtype_in(fer_edge_dtype(edge), FER_TINY_INTEGERS)) {
    return edge;
  }
  return fer_build_cast(builder, edge, fer_edge_dtype(edge) == FER_INT4 ? FER_INT8 : FER_UINT8);
}

static fer_status gather_first(fer_node* gather, const fer_node* source) {
  fer_builder builder = fer_builder_before(gather);
  fer_edge* indices = fer_node_input(gather, 1);
  const bool by_row = fer_node_is(source, "DequantizeLinear") && scales_by_row(source);
  fer_edge* list = fer_build(&builder, "Reshape", indices, fer_build_list(&builder, -1));
  fer_edge* inputs[3] = {NULL};
  for (int index = 0; index < source->input_count; index++) {
    inputs[index] = in_bytes(&builder, fer_node_input(source, index));
    if (inputs[index] != NULL && (index == 0 || by_row)) {
      inputs[index] = fer_build(&builder, "Gather", inputs[index], list);
    }
  }
  fer_edge* rows = fer_build_single(&builder, source->type, inputs, source->input_count);
  fer_copy_attributes(&builder, fer_built(rows), source);
  fer_edge* length = fer_build_list(&builder, fer_edge_shape(source->outputs[0])->dims[1]);
  return fer_builder_replace(
      &builder, fer_compose_reshape(&builder, rows, fer_build(&builder, "Shape", indices), length));
}

fer_status fer_gather_compact_rows(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    const fer_node* source = fer_node_is(node, "Gather") ? fer_node_input(node, 0)->producer : NULL;
    if (expands_weights(source) && can_gather_first(node, source)) {
      FER_TRY(gather_first(node, source));
    }
  }
  return FER_OK;
}

/* ---- Products ---- */

/* The weights of a float16 model pass through one more Cast, which is left out as widen.c does. */
static const fer_node* source_of_weights(const fer_node* node) {
  const fer_node* source = fer_node_input(node, FER_COMPACT_WEIGHTS)->producer;
  if (fer_node_is(source, "Cast") && !expands_weights(source) &&
      fer_edge_dtype(fer_node_input(source, 0)) == FER_FLOAT16) {
    source = fer_edge_producer_of_type(fer_node_input(source, 0), "DequantizeLinear");
  }
  return expands_weights(source) ? source : NULL;
}

/* Changes nothing unless the host has a kernel for the new node. */
static fer_status fuse(const fer_compiler* compiler, fer_node* node, const char* type) {
  const fer_node* source = source_of_weights(node);
  if (source == NULL || fer_edge_dtype(node->outputs[0]) != FER_FLOAT32) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* result = fer_build(&builder, type, fer_node_input(node, 0), fer_node_input(source, 0),
                               fer_node_input(node, 2), fer_node_input(node, 3),
                               fer_node_input(source, 1), fer_node_input(source, 2));
  fer_node* fused = fer_built(result);
  fer_copy_attributes(&builder, fused, node);
  fer_set_integer(&builder, fused, "axis", fer_node_integer(source, "axis", 1));
  fer_set_integer(&builder, fused, "block_size", fer_node_integer(source, "block_size", 0));
  FER_TRY(builder.status);
  result->fact.type = node->outputs[0]->fact.type; /* the next product may read it */
  if (!compiler->has_kernel(compiler->context, fused)) {
    fer_node_remove(fused);
    return FER_OK;
  }
  return fer_builder_replace(&builder, result);
}

fer_status fer_fuse_compact_weights(const fer_compiler* compiler, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "ferrule.MatMul")) {
      FER_TRY(fuse(compiler, node, "ferrule.CompactMatMul"));
    } else if (fer_node_is(node, "ferrule.Convolution")) {
      FER_TRY(fuse(compiler, node, "ferrule.CompactConvolution"));
    }
  }
  for (fer_node* node = graph->last; node != NULL; node = node->previous) {
    if ((fer_node_is(node, "Cast") || expands_constant(node)) && node->outputs[0]->use_count == 0) {
      fer_node_remove(node);
    } else if (expands_constant(node)) {
      fer_node_touch(node);
    }
  }
  return FER_OK;
}
