/* Makes convolutions channels-last, and sinks the Transposes after them as far as they go. A
 * convolution's input must have a known rank. See layout.h for the method. */
#include "core/passes/layout.h"

int64_t fer_layout_axis(int64_t axis, int rank) {
  const int64_t position = axis < 0 ? axis + rank : axis;
  if (position <= 1) {
    return position == 1 ? rank - 1 : 0;
  }
  return position - 1;
}

void fer_layout_order(int rank, int64_t* out_order) {
  for (int axis = 0; axis < rank; axis++) {
    out_order[fer_layout_axis(axis, rank)] = axis;
  }
}

static void restoring_order(int rank, int64_t* out_order) {
  for (int axis = 0; axis < rank; axis++) {
    out_order[axis] = fer_layout_axis(axis, rank);
  }
}

fer_edge* fer_layout_twin(const fer_layout* layout, const fer_edge* edge) {
  const fer_node* transpose = fer_joinable_producer(layout->node, edge, "Transpose");
  const int rank = transpose != NULL ? fer_edge_shape(edge)->rank : 0;
  int64_t order[FER_MAX_RANK];
  restoring_order(rank, order);
  return rank >= 3 && fer_transposes_as(transpose, order, rank) ? transpose->inputs[0].edge : NULL;
}

fer_edge* fer_layout_channels_last(fer_layout* layout, fer_edge* edge, int rank) {
  fer_builder* builder = &layout->builder;
  const int own_rank = fer_edge_shape(edge)->rank;
  const int missing = own_rank == FER_RANK_UNKNOWN ? 0 : rank - own_rank;
  int64_t order[FER_MAX_RANK];
  fer_layout_order(rank, order);
  if (missing > 0) {
    static const int64_t leading[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    fer_edge* axes = fer_build_integers(builder, leading, (size_t)missing);
    return fer_build_transpose(builder, fer_build(builder, "Unsqueeze", edge, axes), order,
                               (size_t)rank);
  }
  fer_edge* twin = fer_layout_twin(layout, edge);
  if (twin != NULL) {
    return twin;
  }
  fer_edge* copy = edge->id < layout->copy_count ? layout->copies[edge->id] : NULL;
  if (copy == NULL || copy->producer->place != layout->node->place) {
    copy = fer_build_transpose(builder, edge, order, (size_t)rank);
  }
  if (edge->id < layout->copy_count) {
    layout->copies[edge->id] = copy;
  }
  return copy;
}

void fer_layout_replace(fer_layout* layout, fer_edge* result) {
  if (layout->builder.status != FER_OK) {
    return;
  }
  fer_node* node = result->producer;
  fer_node_set_output(node, 0, layout->node->outputs[0]);
  layout->node->outputs[0] = NULL;
  fer_node_remove(layout->node);
  layout->node = node;
  layout->builder.anchor = node;
}

void fer_layout_retype(fer_layout* layout, const char* type) {
  fer_builder* builder = &layout->builder;
  fer_edge* result = fer_build_single(builder, type, NULL, 0);
  for (int index = layout->node->input_count - 1; index >= 0; index--) {
    fer_set_input(builder, fer_built(result), index, fer_node_input(layout->node, index));
  }
  fer_copy_attributes(builder, fer_built(result), layout->node);
  fer_layout_replace(layout, result);
}

/* The old edge, with its readers and its facts, becomes the output of the Transpose. */
static void wrap_output(fer_layout* layout, int index) {
  fer_node* node = layout->node;
  fer_edge* output = node->outputs[index];
  const fer_shape* shape = fer_edge_shape(output);
  int64_t order[FER_MAX_RANK];
  restoring_order(shape->rank, order);
  fer_edge* twin = fer_build_transpose(&layout->builder, NULL, order, (size_t)shape->rank);
  if (layout->builder.status != FER_OK) {
    return;
  }
  fer_node* transpose = twin->producer;
  twin->fact.type = output->fact.type;
  for (int axis = 0; axis < shape->rank; axis++) {
    twin->fact.type.shape.dims[order[axis]] = shape->dims[axis];
  }
  fer_node_set_output(node, index, twin);
  fer_node_set_output(transpose, 0, output);
  fer_use_set(&transpose->inputs[0], twin);
  fer_node_unlink(transpose);
  fer_graph_insert(node->graph, node->next, transpose);
}

void fer_layout_wrap_outputs(fer_layout* layout) {
  for (int index = 0; index < layout->node->output_count; index++) {
    const fer_edge* output = layout->node->outputs[index];
    if (output != NULL && fer_edge_shape(output)->rank != 0) {
      wrap_output(layout, index);
    }
  }
}

void fer_layout_move_to_twin(fer_layout* layout) {
  fer_set_input(&layout->builder, layout->node, 0, layout->twin);
  fer_layout_wrap_outputs(layout);
}

/* The channels-last operator for a channels-first convolution; else NULL. */
static const char* converted_type(const fer_node* node) {
  if (fer_node_is(node, "Conv")) {
    return "ferrule.Convolution";
  }
  if (fer_node_is(node, "ConvTranspose")) {
    return "ferrule.Deconvolution";
  }
  const bool is_integer =
      fer_node_is(node, "ConvInteger") || fer_node_is(node, "ferrule.IntegerConv");
  return is_integer && fer_node_integer(node, "channels_last", 0) == 0 ? "ferrule.IntegerConv"
                                                                       : NULL;
}

/* Constant weights tell the rank of an input whose own is not known. */
static void convert_convolution(fer_layout* layout) {
  fer_node* node = layout->node;
  fer_shape* output = &node->outputs[0]->fact.type.shape;
  const int rank = fer_edge_shape(fer_node_input(node, 1))->rank;
  if (rank < 3 || (layout->rank != rank && layout->rank != FER_RANK_UNKNOWN)) {
    return;
  }
  fer_edge* x = fer_node_input(node, 0);
  if (output->rank == FER_RANK_UNKNOWN) {
    *output = fer_shape_of_rank(rank);
  }
  layout->twin = fer_layout_channels_last(layout, x, rank);
  fer_layout_retype(layout, converted_type(node));
  if (fer_node_is(layout->node, "ferrule.IntegerConv")) {
    fer_set_integer(&layout->builder, layout->node, "channels_last", 1);
  }
  fer_layout_move_to_twin(layout);
}

static fer_status rewrite_node(fer_node* node, fer_edge** copies, size_t copy_count) {
  const fer_edge* first = fer_node_input(node, 0);
  if (first == NULL || fer_node_output(node, 0) == NULL) {
    return FER_OK;
  }
  fer_layout layout = {fer_builder_before(node), node, .rank = fer_edge_shape(first)->rank,
                       .copies = copies, .copy_count = copy_count};
  layout.twin = fer_layout_twin(&layout, first);
  if (converted_type(node) != NULL) {
    convert_convolution(&layout);
  } else if (!fer_layout_shuffle(&layout)) {
    fer_layout_sink(&layout);
  }
  return layout.builder.status;
}

fer_status fer_lay_out_channels_last(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  fer_node* node = graph->first;
  while (node != NULL && converted_type(node) == NULL) {
    node = node->next;
  }
  if (node == NULL) {
    return FER_OK;
  }
  const size_t count = graph->module->edge_count;
  fer_edge** copies = NULL;
  FER_TRY(fer_allocate(graph->module->pool, count * sizeof *copies, FER_FOR_GRAPH, (void*)&copies));
  fer_status status = FER_OK;
  while (node != NULL && status == FER_OK) {
    fer_node* next = node->next;
    status = rewrite_node(node, copies, count);
    node = next;
  }
  fer_free((void*)copies);
  return status;
}
