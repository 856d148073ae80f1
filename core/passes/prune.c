/* Dead code elimination. */
#include "core/passes/analysis.h"

void fer_discard_node(fer_node* node) {
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    fer_graph* subgraph = attribute->graph;
    for (int index = 0; index < subgraph->output_count; index++) {
      fer_use_set(&subgraph->outputs[index], NULL);
    }
    while (subgraph->last != NULL) {
      fer_discard_node(subgraph->last);
    }
  }
  fer_node_remove(node);
}

void fer_drop_if_unread(fer_edge* edge) {
  if (edge != NULL && edge->constant != NULL && edge->use_count == 0) {
    fer_release(edge->constant);
    edge->constant = NULL;
    edge->fact.data = NULL;
  }
}

static bool is_read(const fer_node* node) {
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL && node->outputs[index]->use_count > 0) {
      return true;
    }
  }
  return false;
}

/* `back` counts from the last input, which is 1. */
static bool is_capture_read(const fer_node* node, int back) {
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    const fer_graph* subgraph = attribute->graph;
    if (subgraph->inputs[subgraph->input_count - back]->use_count > 0) {
      return true;
    }
  }
  return false;
}

static void prune_graph(fer_graph* graph) {
  for (fer_node* node = graph->last; node != NULL; node = node->previous) {
    if (!is_read(node)) {
      fer_discard_node(node);
      continue;
    }
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      prune_graph(attribute->graph);
    }
    const bool analysed = node->analysed;
    for (int back = 1; back <= node->capture_count; back++) {
      if (!is_capture_read(node, back)) {
        fer_use_set(&node->inputs[node->input_count - back], NULL);
      }
    }
    node->analysed = analysed;
  }
}

void fer_prune(fer_module* module) {
  prune_graph(module->main);
  for (fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    fer_drop_if_unread(edge);
  }
}
