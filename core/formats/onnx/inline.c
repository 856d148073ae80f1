/* Putting a function's body in the place of its call. */
#include <string.h>

#include "core/formats/onnx/function.h"
#include "core/formats/onnx/loader.h"
#include "core/graph/copy.h"

typedef struct binding {
  const fer_function* function;
  const fer_node* call;
} binding;

/* Gives a reference the caller's value, else the function's default, else removes it. */
static fer_status bind_reference(const binding* site, fer_node* node, const char* name,
                                 const char* referred) {
  const fer_attribute* value = fer_node_attribute(site->call, referred);
  if (value == NULL) {
    value = fer_node_attribute(&site->function->defaults, referred);
  }
  if (value == NULL) {
    fer_node_remove_attribute(node, name);
    return FER_OK;
  }
  if (value->kind == FER_ATTRIBUTE_GRAPH) {
    return fer_node_fail(site->call, FER_UNSUPPORTED,
                         "a graph cannot be passed as the function's attribute \"%.200s\"; inline "
                         "the function first, with onnx.inliner",
                         referred);
  }
  fer_attribute bound = *value;
  bound.name = name;
  return fer_node_put_attribute(node->graph->module, node, &bound);
}

static fer_status replace_constant(fer_node* node) {
  fer_edge* output = node->outputs[0];
  fer_edge* constant = NULL;
  const fer_status status =
      fer_onnx_constant_edge(node->graph->module, output->name, node->attributes, &constant);
  if (status != FER_OK) {
    return fer_fail_within(status, "%s", fer_node_text(node).chars);
  }
  fer_edge_replace(output, constant);
  fer_node_remove(node);
  return FER_OK;
}

static fer_status bind_graph(const binding* site, fer_graph* graph);

static fer_status bind_node(const binding* site, fer_node* node) {
  fer_text name = {""};
  fer_text_append(name.chars, sizeof(name.chars), "%s/%s", site->call->name, node->name);
  FER_TRY(fer_onnx_copy_name(&node->graph->module->arena,
                             (fer_string){name.chars, strlen(name.chars)}, &node->name));
  const fer_attribute* next = NULL;
  for (const fer_attribute* attribute = node->attributes; attribute != NULL; attribute = next) {
    next = attribute->next;
    if (attribute->kind == FER_ATTRIBUTE_GRAPH) {
      FER_TRY(bind_graph(site, attribute->graph));
    } else if (attribute->kind == FER_ATTRIBUTE_REFERENCE) {
      FER_TRY(bind_reference(site, node, attribute->name, attribute->strings[0].bytes));
    }
  }
  return fer_node_is(node, "Constant") ? replace_constant(node) : FER_OK;
}

static fer_status bind_graph(const binding* site, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(bind_node(site, node));
  }
  return FER_OK;
}

/* A constant that keeps the position of a capture which no subgraph reads any more. */
static fer_status new_placeholder(fer_module* module, fer_edge** out_edge) {
  static const int64_t zero = 0;
  static const fer_attribute value = {
      .name = "value_int", .kind = FER_ATTRIBUTE_INT, .count = 1, .integers = &zero};
  return fer_onnx_constant_edge(module, "", &value, out_edge);
}

/* Makes every reader of an input that the call leaves out, in subgraphs too, leave it out. */
static fer_status omit(const fer_node* call, fer_edge* edge) {
  while (edge->uses != NULL) {
    fer_use* use = edge->uses;
    const fer_node* reader = use->node;
    if (reader == NULL) {
      return fer_node_fail(call, FER_INVALID_MODEL, "it leaves out the required input \"%.200s\"",
                           edge->name);
    }
    const int from_end = reader->input_count - (int)(use - reader->inputs);
    fer_edge* replacement = NULL;
    if (from_end <= reader->capture_count) {
      for (const fer_attribute* inner = fer_node_next_subgraph(reader, NULL); inner != NULL;
           inner = fer_node_next_subgraph(reader, inner)) {
        FER_TRY(omit(call, inner->graph->inputs[inner->graph->input_count - from_end]));
      }
      FER_TRY(new_placeholder(call->graph->module, &replacement));
    }
    fer_use_set(use, replacement);
  }
  return FER_OK;
}

fer_status fer_function_inline(const fer_function* function, fer_node* call,
                               const fer_function_finder* finder) {
  const int argument_count = call->input_count - call->capture_count;
  if (argument_count > function->body->input_count ||
      call->output_count > function->body->output_count) {
    return fer_node_fail(call, FER_INVALID_MODEL,
                         "it has %d inputs and %d outputs, and its function has %d and %d",
                         argument_count, call->output_count, function->body->input_count,
                         function->body->output_count);
  }
  fer_graph* body = NULL;
  FER_TRY(fer_graph_copy(call->graph->module, function->body, &body));
  const binding site = {function, call};
  FER_TRY(bind_graph(&site, body));
  for (int i = 0; i < body->input_count; i++) {
    if (i >= argument_count || call->inputs[i].edge == NULL) {
      FER_TRY(omit(call, body->inputs[i]));
    }
  }
  if (finder != NULL) {
    FER_TRY(fer_graph_inline_calls(body, finder));
  }
  return fer_node_inline(call, body, call->inputs, argument_count);
}

fer_status fer_graph_inline_calls(fer_graph* graph, const fer_function_finder* finder) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    const fer_function* function = NULL;
    FER_TRY(finder->find(finder->context, node->type, &function));
    if (function != NULL) {
      FER_TRY(fer_function_inline(function, node, finder));
      continue;
    }
    for (const fer_attribute* inner = fer_node_next_subgraph(node, NULL); inner != NULL;
         inner = fer_node_next_subgraph(node, inner)) {
      FER_TRY(fer_graph_inline_calls(inner->graph, finder));
    }
  }
  return FER_OK;
}
