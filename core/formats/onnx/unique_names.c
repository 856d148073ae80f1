/* In a file, names are what joins nodes, so no two edges may have the same one. */
#include <string.h>

#include "core/formats/onnx/writer.h"
#include "core/graph/attribute.h"

enum { LONGEST_COMPARED_CONSTANT = 256 }; /* bytes; longer ones count by their address */

typedef struct namer {
  fer_module* module;
  fer_arena scratch;
  fer_table edges; /* by name */
  fer_table nodes;
  size_t suffix;
} namer;

static fer_edge* edge_named(const namer* self, const char* name) {
  return fer_table_find(&self->edges, name, strlen(name));
}

static bool is_settled(const namer* self, const fer_edge* edge) {
  return edge_named(self, edge->name) == edge;
}

/* Enters `owner` into `table` under `*name`, to which it first adds a number if need be. */
static fer_status claim(namer* self, fer_table* table, void* owner, const char** name) {
  enum { SUFFIX_ROOM = 24 };
  const char* wanted = *name;
  while ((*name)[0] == '\0' || fer_table_find(table, *name, strlen(*name)) != NULL) {
    const size_t capacity = strlen(wanted) + SUFFIX_ROOM;
    char* numbered = NULL;
    FER_TRY(fer_arena_new(&self->module->arena, capacity, &numbered));
    fer_text_append(numbered, capacity, "%s_%zu", wanted, ++self->suffix);
    *name = numbered;
  }
  return fer_table_put(table, &self->scratch, *name, strlen(*name), owner);
}

static fer_status settle_edge(namer* self, fer_edge* edge) {
  return edge == NULL || is_settled(self, edge) ? FER_OK
                                                : claim(self, &self->edges, edge, &edge->name);
}

static fer_status pass_through_identity(namer* self, fer_graph* graph, fer_use* output) {
  fer_node* node = NULL;
  fer_edge* copy = NULL;
  FER_TRY(fer_node_new(self->module, "Identity", output->edge->name, 1, 1, &node));
  FER_TRY(fer_edge_new(self->module, output->edge->name, &copy));
  copy->fact.type = output->edge->fact.type;
  fer_use_set(&node->inputs[0], output->edge);
  fer_node_set_output(node, 0, copy);
  fer_graph_insert(graph, NULL, node);
  fer_use_set(output, copy);
  return FER_OK;
}

static fer_status settle_ports(namer* self, const fer_document* document) {
  fer_graph* graph = self->module->main;
  for (int index = 0; index < graph->input_count; index++) {
    graph->inputs[index]->name = document->inputs[index].name;
    FER_TRY(settle_edge(self, graph->inputs[index]));
  }
  for (int index = 0; index < graph->output_count; index++) {
    fer_use* output = &graph->outputs[index];
    const char* name = document->outputs[index].name;
    if (edge_named(self, name) != NULL) {
      fer_use_set(output, edge_named(self, name));
      continue;
    }
    if (output->edge->producer == NULL || is_settled(self, output->edge)) {
      FER_TRY(pass_through_identity(self, graph, output));
    }
    output->edge->name = name;
    FER_TRY(settle_edge(self, output->edge));
  }
  return FER_OK;
}

static fer_status settle_graph(namer* self, const fer_graph* graph);

static fer_status settle_subgraph(namer* self, const fer_node* owner, fer_graph* graph) {
  for (int back = 1; back <= graph->input_count; back++) {
    fer_edge* input = graph->inputs[graph->input_count - back];
    if (back > owner->capture_count) {
      FER_TRY(settle_edge(self, input));
    } else {
      fer_edge_replace(input, owner->inputs[owner->input_count - back].edge);
    }
  }
  /* Each output must be made by a node of the subgraph itself, for that output alone. */
  for (int index = 0; index < graph->output_count; index++) {
    fer_use* output = &graph->outputs[index];
    const fer_node* producer = output->edge->producer;
    if (producer == NULL || producer->graph != graph || is_settled(self, output->edge)) {
      FER_TRY(pass_through_identity(self, graph, output));
    }
    FER_TRY(settle_edge(self, output->edge));
  }
  return settle_graph(self, graph);
}

static fer_status settle_graph(namer* self, const fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(claim(self, &self->nodes, node, &node->name));
    for (int position = 0; position < node->input_count + node->output_count; position++) {
      FER_TRY(settle_edge(self, fer_node_edge(node, position)));
    }
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(settle_subgraph(self, node, attribute->graph));
    }
  }
  return FER_OK;
}

static fer_status join_if_seen(namer* self, fer_table* seen, fer_edge* edge) {
  const fer_tensor* tensor = edge->constant;
  const bool by_contents =
      tensor->dtype != FER_STRING && fer_tensor_bytes(tensor) <= LONGEST_COMPARED_CONSTANT;
  const size_t heading = 2 + (size_t)tensor->shape.rank;
  const size_t contents = by_contents ? fer_tensor_bytes(tensor) : sizeof tensor->data;
  const size_t size = (heading * sizeof(int64_t)) + contents;
  int64_t* key = NULL;
  FER_TRY(fer_arena_allocate(&self->scratch, size, 1, (void*)&key));
  key[0] = tensor->dtype;
  key[1] = tensor->shape.rank;
  memcpy(key + 2, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof *key);
  memcpy(key + heading, by_contents ? tensor->data : (const void*)&tensor->data, contents);
  fer_edge* equal = fer_table_find(seen, key, size);
  if (equal == NULL) {
    return fer_table_put(seen, &self->scratch, key, size, edge);
  }
  fer_edge_replace(edge, equal);
  return FER_OK;
}

static fer_status settle_all(namer* self, const fer_document* document) {
  fer_table seen = {0};
  for (fer_edge* edge = self->module->edges; edge != NULL; edge = edge->next_created) {
    if (edge->constant != NULL && edge->use_count > 0) {
      FER_TRY(join_if_seen(self, &seen, edge));
    }
  }
  FER_TRY(settle_ports(self, document));
  return settle_graph(self, self->module->main);
}

fer_status fer_onnx_settle_names(fer_document* document) {
  namer self = {document->module, .scratch = fer_arena_make(document->module->pool, FER_FOR_GRAPH)};
  const fer_status status = settle_all(&self, document);
  fer_arena_clear(&self.scratch);
  return status;
}
