#include "core/graph/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/graph/line.h"

fer_status fer_module_new(fer_pool* pool, fer_module** out_module) {
  fer_module* module = NULL;
  FER_TRY(fer_allocate(pool, sizeof *module, FER_FOR_GRAPH, (void*)&module));
  module->pool = pool;
  module->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  module->symbols.arena = &module->arena;
  *out_module = module;
  return FER_OK;
}

void fer_module_free(fer_module* module) {
  if (module == NULL) {
    return;
  }
  for (const fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    fer_release(edge->constant);
  }
  fer_arena_clear(&module->arena);
  fer_free(module);
}

fer_status fer_graph_new(fer_module* module, int input_count, int output_count,
                         fer_graph** out_graph) {
  module->graph_count++;
  fer_graph* graph = NULL;
  FER_TRY(fer_arena_new(&module->arena, 1, &graph));
  FER_TRY(fer_arena_new(&module->arena, input_count, &graph->inputs));
  FER_TRY(fer_arena_new(&module->arena, output_count, &graph->outputs));
  graph->module = module;
  graph->input_count = input_count;
  graph->output_count = output_count;
  *out_graph = graph;
  return FER_OK;
}

fer_status fer_edge_new(fer_module* module, const char* name, fer_edge** out_edge) {
  fer_edge* edge = NULL;
  FER_TRY(fer_arena_new(&module->arena, 1, &edge));
  edge->name = name;
  edge->fact.type.shape.rank = FER_RANK_UNKNOWN;
  edge->id = module->edge_count++;
  edge->next_created = module->edges;
  module->edges = edge;
  *out_edge = edge;
  return FER_OK;
}

void fer_edge_make_constant(fer_edge* edge, fer_tensor* tensor) {
  edge->constant = fer_retain(tensor);
  edge->producer = NULL;
  edge->origin = NULL;
  edge->fact = (fer_fact){.type = fer_value_type(&tensor->value), .data = tensor->data};
}

fer_status fer_edge_new_constant(fer_module* module, const char* name, fer_tensor* tensor,
                                 fer_edge** out_edge) {
  FER_TRY(fer_edge_new(module, name, out_edge));
  fer_edge_make_constant(*out_edge, tensor);
  return FER_OK;
}

void fer_use_set(fer_use* use, fer_edge* edge) {
  if (use->edge != NULL) {
    if (use->previous != NULL) {
      use->previous->next = use->next;
    } else {
      use->edge->uses = use->next;
    }
    if (use->next != NULL) {
      use->next->previous = use->previous;
    }
    use->edge->use_count--;
  }
  use->edge = edge;
  use->previous = NULL;
  use->next = edge != NULL ? edge->uses : NULL;
  if (use->next != NULL) {
    use->next->previous = use;
  }
  if (edge != NULL) {
    edge->uses = use;
    edge->use_count++;
  }
  if (use->node != NULL) {
    fer_node_touch(use->node);
  }
}

void fer_edge_replace(fer_edge* edge, fer_edge* replacement) {
  while (edge != replacement && edge->uses != NULL) {
    fer_use_set(edge->uses, replacement);
  }
}

fer_node* fer_edge_only_reader(const fer_edge* edge) {
  return edge != NULL && edge->use_count == 1 ? edge->uses->node : NULL;
}

fer_node* fer_edge_producer_of_type(const fer_edge* edge, const char* type) {
  return edge != NULL && fer_node_is(edge->producer, type) ? edge->producer : NULL;
}

static fer_status new_inputs(fer_module* module, fer_node* node, int count, fer_use** out_inputs) {
  FER_TRY(fer_arena_new(&module->arena, count, out_inputs));
  for (int index = 0; index < count; index++) {
    (*out_inputs)[index].node = node;
  }
  return FER_OK;
}

fer_status fer_node_new(fer_module* module, const char* type, const char* name, int input_count,
                        int output_count, fer_node** out_node) {
  /* Rewrites leave dead nodes behind, so they get room beyond what a model may hold. */
  if (module->node_count >= (size_t)4 * FER_MAX_NODES) {
    return fer_fail(FER_INVALID_MODEL, "the model expands far beyond the limit of %d nodes",
                    FER_MAX_NODES);
  }
  fer_node* node = NULL;
  FER_TRY(fer_arena_new(&module->arena, 1, &node));
  FER_TRY(new_inputs(module, node, input_count, &node->inputs));
  FER_TRY(fer_arena_new(&module->arena, output_count, &node->outputs));
  node->domain = "";
  const char* dot = strrchr(type, '.');
  if (dot != NULL) {
    FER_TRY(fer_arena_copy_text(&module->arena, type, (size_t)(dot - type), &node->domain));
  }
  node->type = type;
  node->name = name;
  node->input_count = input_count;
  node->output_count = output_count;
  module->node_count++;
  *out_node = node;
  return FER_OK;
}

void fer_node_touch(fer_node* node) {
  node->analysed = false;
  if (node->graph != NULL) {
    node->graph->module->edit_count++;
  }
}

void fer_graph_insert(fer_graph* graph, fer_node* before, fer_node* node) {
  graph->module->edit_count++;
  node->graph = graph;
  node->next = before;
  node->previous = before != NULL ? before->previous : graph->last;
  *(node->previous != NULL ? &node->previous->next : &graph->first) = node;
  *(before != NULL ? &before->previous : &graph->last) = node;
}

void fer_node_unlink(fer_node* node) {
  fer_graph* graph = node->graph;
  if (graph != NULL) {
    *(node->previous != NULL ? &node->previous->next : &graph->first) = node->next;
    *(node->next != NULL ? &node->next->previous : &graph->last) = node->previous;
    node->graph = NULL;
    graph->module->edit_count++;
  }
}

void fer_node_remove(fer_node* node) {
  fer_node_unlink(node);
  for (int index = 0; index < node->input_count; index++) {
    fer_use_set(&node->inputs[index], NULL);
  }
}

fer_status fer_node_set_input(fer_node* node, int index, fer_edge* edge) {
  if (index >= node->input_count) {
    fer_use* inputs = NULL;
    FER_TRY(new_inputs(node->graph->module, node, index + 1, &inputs));
    for (int moved = 0; moved < node->input_count; moved++) {
      fer_use_set(&inputs[moved], node->inputs[moved].edge);
      fer_use_set(&node->inputs[moved], NULL);
    }
    node->inputs = inputs;
    node->input_count = index + 1;
  }
  fer_use_set(&node->inputs[index], edge);
  return FER_OK;
}

void fer_node_set_output(fer_node* node, int index, fer_edge* edge) {
  node->outputs[index] = edge;
  fer_node_touch(node);
  if (edge != NULL) {
    edge->producer = node;
  }
}

bool fer_node_is(const fer_node* node, const char* type) {
  return node != NULL && fer_text_equal(node->type, type);
}

fer_text fer_node_text(const fer_node* node) {
  fer_text text = {""};
  fer_text_append(text.chars, sizeof text.chars, "node \"%.160s\" (%.80s)", node->name,
                  fer_node_plain_type(node));
  if (fer_node_line(node) != 0) {
    fer_text_append(text.chars, sizeof text.chars, " on line %d", fer_node_line(node));
  }
  return text;
}

void fer_node_set_error(const fer_node* node, fer_status status, const char* format, ...) {
  char message[FER_MESSAGE_CAPACITY / 2];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fer_error_set(status, "%s: %s", fer_node_text(node).chars, message);
}
