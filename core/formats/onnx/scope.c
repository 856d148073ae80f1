/* What names mean, and the captures that make a subgraph's use of outer names explicit. */
#include <string.h>

#include "core/formats/onnx/loader.h"

fer_edge* fer_scope_find(const fer_scope* scope, fer_string name) {
  return name.size > 0 ? fer_table_find(&scope->edges, name.bytes, name.size) : NULL;
}

fer_status fer_scope_define(fer_scope* scope, fer_string name, fer_edge* edge) {
  if (name.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "an input or a constant has no name");
  }
  if (fer_scope_find(scope, name) != NULL) {
    return fer_fail(FER_INVALID_MODEL,
                    "\"%.*s\" is defined twice; each input, initializer and node output needs a "
                    "name of its own",
                    FER_NAME(name));
  }
  return fer_table_put(&scope->edges, &scope->loader->scratch, name.bytes, name.size, edge);
}

fer_status fer_scope_define_new(fer_scope* scope, fer_string name, fer_tensor* tensor,
                                fer_edge** out_edge) {
  const char* text = NULL;
  FER_TRY(fer_onnx_copy_name(&scope->module->arena, name, &text));
  FER_TRY(tensor != NULL ? fer_edge_new_constant(scope->module, text, tensor, out_edge)
                         : fer_edge_new(scope->module, text, out_edge));
  return fer_scope_define(scope, name, *out_edge);
}

static fer_status find_capture(fer_owner* owner, fer_string name, fer_edge* outer,
                               fer_capture** out_capture) {
  *out_capture = fer_table_find(&owner->capture_of_name, name.bytes, name.size);
  if (*out_capture != NULL) {
    return FER_OK;
  }
  fer_arena* scratch = &owner->scope->loader->scratch;
  FER_TRY(fer_arena_new(scratch, 1, out_capture));
  (*out_capture)->outer = outer;
  FER_TRY(
      fer_arena_grow(scratch, owner->capture_count, sizeof(fer_capture*), (void*)&owner->captures));
  owner->captures[owner->capture_count++] = *out_capture;
  return fer_table_put(&owner->capture_of_name, scratch, name.bytes, name.size, *out_capture);
}

fer_status fer_scope_resolve(fer_scope* scope, fer_string name, fer_edge** out_edge) {
  *out_edge = fer_scope_find(scope, name);
  if (*out_edge != NULL) {
    return FER_OK;
  }
  fer_owner* owner = scope->owner;
  if (owner == NULL) {
    return fer_fail(FER_INVALID_MODEL,
                    "\"%.*s\" is not defined: no input, initializer or node output has that name",
                    FER_NAME(name));
  }
  fer_edge* outer = NULL;
  FER_TRY(fer_scope_resolve(owner->scope, name, &outer));
  if (outer->constant != NULL) {
    *out_edge = outer;
    return FER_OK;
  }
  fer_capture* capture = NULL;
  FER_TRY(find_capture(owner, name, outer, &capture));
  FER_TRY(fer_edge_new(scope->module, outer->name, out_edge));
  capture->inner[owner->subgraph_count] = *out_edge;
  return fer_scope_define(scope, name, *out_edge);
}

static fer_status append_captures(const fer_owner* owner, int subgraph_index) {
  fer_graph* graph = owner->subgraphs[subgraph_index];
  fer_edge** inputs = NULL;
  FER_TRY(fer_arena_new(&graph->module->arena, graph->input_count + owner->capture_count, &inputs));
  for (int i = 0; i < graph->input_count; i++) {
    inputs[i] = graph->inputs[i];
  }
  graph->inputs = inputs;
  for (size_t i = 0; i < owner->capture_count; i++) {
    const fer_capture* capture = owner->captures[i];
    fer_edge* inner = capture->inner[subgraph_index];
    if (inner == NULL) {
      FER_TRY(fer_edge_new(graph->module, capture->outer->name, &inner));
    }
    inputs[graph->input_count++] = inner;
  }
  return FER_OK;
}

fer_status fer_owner_attach_captures(const fer_owner* owner, fer_node* node) {
  node->capture_count = (int)owner->capture_count;
  for (int i = 0; i < node->capture_count; i++) {
    fer_use_set(&node->inputs[node->input_count - node->capture_count + i],
                owner->captures[i]->outer);
  }
  for (int i = 0; i < owner->subgraph_count; i++) {
    FER_TRY(append_captures(owner, i));
  }
  return FER_OK;
}
