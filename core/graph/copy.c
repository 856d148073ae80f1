#include "core/graph/copy.h"

typedef struct copier {
  fer_module* module;
  fer_arena arena;
  fer_table edges; /* by the address of the original */
} copier;

typedef struct edge_pair {
  const fer_edge* original;
  fer_edge* copy;
} edge_pair;

static fer_status copy_graph(copier* self, const fer_graph* source, fer_graph** out_graph);

static fer_status copy_edge(copier* self, const fer_edge* source, fer_edge** out_edge) {
  *out_edge = NULL;
  if (source == NULL) {
    return FER_OK;
  }
  edge_pair* pair = fer_table_find(&self->edges, (const void*)&source, sizeof(fer_edge*));
  if (pair == NULL) {
    FER_TRY(fer_arena_new(&self->arena, 1, &pair));
    pair->original = source;
    FER_TRY(fer_edge_new(self->module, source->name, &pair->copy));
    pair->copy->fact.type = source->fact.type;
    if (source->constant != NULL) {
      fer_edge_make_constant(pair->copy, source->constant);
    }
    FER_TRY(fer_table_put(&self->edges, &self->arena, (const void*)&pair->original,
                          sizeof(fer_edge*), pair));
  }
  *out_edge = pair->copy;
  return FER_OK;
}

static fer_status copy_uses(copier* self, const fer_use* sources, int count, fer_use* uses) {
  for (int index = 0; index < count; index++) {
    fer_edge* edge = NULL;
    FER_TRY(copy_edge(self, sources[index].edge, &edge));
    fer_use_set(&uses[index], edge);
  }
  return FER_OK;
}

static fer_status copy_attributes(copier* self, const fer_node* source, fer_node* node) {
  fer_attribute** link = &node->attributes;
  for (const fer_attribute* original = source->attributes; original != NULL;
       original = original->next) {
    fer_attribute* copy = NULL;
    FER_TRY(fer_arena_new(&self->module->arena, 1, &copy));
    *copy = *original;
    copy->next = NULL;
    if (original->kind == FER_ATTRIBUTE_GRAPH) {
      FER_TRY(copy_graph(self, original->graph, &copy->graph));
    }
    *link = copy;
    link = &copy->next;
  }
  return FER_OK;
}

static fer_status copy_node(copier* self, const fer_node* source, fer_graph* graph) {
  fer_node* node = NULL;
  FER_TRY(fer_node_new(self->module, "", source->name, source->input_count, source->output_count,
                       &node));
  node->type = source->type;
  node->domain = source->domain;
  node->opset = source->opset;
  node->capture_count = source->capture_count;
  FER_TRY(copy_uses(self, source->inputs, source->input_count, node->inputs));
  for (int index = 0; index < source->output_count; index++) {
    fer_edge* output = NULL;
    FER_TRY(copy_edge(self, source->outputs[index], &output));
    fer_node_set_output(node, index, output);
  }
  fer_graph_insert(graph, NULL, node);
  return copy_attributes(self, source, node);
}

static fer_status copy_graph(copier* self, const fer_graph* source, fer_graph** out_graph) {
  fer_graph* graph = NULL;
  FER_TRY(fer_graph_new(self->module, source->input_count, source->output_count, &graph));
  for (int index = 0; index < source->input_count; index++) {
    FER_TRY(copy_edge(self, source->inputs[index], &graph->inputs[index]));
  }
  for (const fer_node* node = source->first; node != NULL; node = node->next) {
    FER_TRY(copy_node(self, node, graph));
  }
  FER_TRY(copy_uses(self, source->outputs, source->output_count, graph->outputs));
  graph->declared_shapes = source->declared_shapes;
  *out_graph = graph;
  return FER_OK;
}

fer_status fer_graph_copy(fer_module* module, const fer_graph* source, fer_graph** out_graph) {
  copier self = {.module = module, .arena = fer_arena_make(module->pool, FER_FOR_GRAPH)};
  const fer_status status = copy_graph(&self, source, out_graph);
  fer_arena_clear(&self.arena);
  return status;
}

static fer_status check_results(const fer_node* node, const fer_graph* body) {
  for (int index = 0; index < node->output_count; index++) {
    const fer_edge* output = node->outputs[index];
    const bool has_result = index < body->output_count && body->outputs[index].edge != NULL;
    if (output != NULL && output->use_count > 0 && !has_result) {
      return fer_node_fail(node, FER_INVALID_MODEL, "its body gives nothing for output %d", index);
    }
  }
  return FER_OK;
}

fer_status fer_node_inline(fer_node* node, fer_graph* body, const fer_use* arguments,
                           int argument_count) {
  for (int index = 0; index < body->input_count; index++) {
    fer_edge_replace(body->inputs[index], index < argument_count ? arguments[index].edge : NULL);
  }
  FER_TRY(check_results(node, body));
  while (body->first != NULL) {
    fer_node* moved = body->first;
    fer_node_unlink(moved);
    fer_graph_insert(node->graph, node, moved);
    moved->place = moved->place != NULL ? moved->place : node->place;
    fer_node_touch(moved);
  }
  for (int index = 0; index < body->output_count; index++) {
    if (fer_node_output(node, index) != NULL) {
      fer_edge_replace(node->outputs[index], body->outputs[index].edge);
    }
    fer_use_set(&body->outputs[index], NULL);
  }
  fer_node_remove(node);
  return FER_OK;
}
