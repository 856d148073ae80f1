#include "core/passes/shape_arithmetic.h"

typedef struct edge_notes {
  bool derivable;   /* follows from shapes and constants alone */
  bool feeds_shape; /* some shape depends on its contents */
} edge_notes;

static bool is_derivable(const edge_notes* notes, const fer_node* node) {
  if (fer_node_is_dynamic(node) || (node->op->flags & FER_OP_RANDOM) != 0 || node->custom) {
    return false;
  }
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL && fer_edge_dtype(node->outputs[index]) == FER_STRING) {
      return false;
    }
  }
  for (int index = 0; index < node->input_count && fer_node_reads_contents(node); index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL && edge->constant == NULL && !notes[edge->id].derivable) {
      return false;
    }
  }
  return true;
}

/* A derivable node is computed while planning if a shape needs that, or if its results are tiny. */
static bool belongs_at_reshape(const edge_notes* notes, const fer_node* node) {
  bool feeds_shape = false;
  bool is_tiny = true;
  for (int index = 0; index < node->output_count; index++) {
    const fer_edge* edge = node->outputs[index];
    int64_t count = 0;
    if (edge != NULL && !notes[edge->id].derivable) {
      return false;
    }
    if (edge != NULL) {
      feeds_shape = feeds_shape || notes[edge->id].feeds_shape;
      is_tiny = is_tiny && fer_shape_checked_count(fer_edge_shape(edge), &count) &&
                count <= FER_MAX_TRACKED;
    }
  }
  return feeds_shape || is_tiny || !fer_node_reads_contents(node);
}

bool fer_planning_reads(const fer_node* node, int input) {
  return !fer_node_is_dynamic(node) && (fer_input_is_in(input, node->op->shape_inputs) ||
                                        (node->at_reshape && fer_node_reads_contents(node)));
}

static void mark_graph(edge_notes* notes, const fer_graph* graph) {
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    const bool derivable = is_derivable(notes, node);
    for (int index = 0; index < node->output_count; index++) {
      if (node->outputs[index] != NULL) {
        notes[node->outputs[index]->id].derivable = derivable;
      }
    }
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      mark_graph(notes, attribute->graph);
    }
  }
  for (fer_node* node = graph->last; node != NULL; node = node->previous) {
    node->at_reshape = belongs_at_reshape(notes, node);
    for (int index = 0; index < node->input_count; index++) {
      if (node->inputs[index].edge != NULL && fer_planning_reads(node, index)) {
        notes[node->inputs[index].edge->id].feeds_shape = true;
      }
    }
  }
}

fer_status fer_mark_shape_arithmetic(fer_module* module) {
  edge_notes* notes = NULL;
  FER_TRY(
      fer_allocate(module->pool, module->edge_count * sizeof *notes, FER_FOR_GRAPH, (void*)&notes));
  mark_graph(notes, module->main);
  fer_free(notes);
  return FER_OK;
}
