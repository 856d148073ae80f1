/* The nodes of one graph. They may come in any order, so all their outputs are named first, then
 * their inputs are resolved, and then they are sorted. */
#include "core/formats/onnx/loader.h"

typedef struct node_list {
  fer_string* messages; /* of the nodes that are not constants */
  fer_node** nodes;
  size_t count;
} node_list;

/* The node's own name, else that of its first output, which is unique in its graph. */
static fer_string name_of(fer_string message) {
  fer_string name = fer_message_bytes(message, ONNX_NODE_NAME);
  fer_string rest = message;
  while (name.size == 0) {
    if (!fer_message_next(&rest, ONNX_NODE_OUTPUT, &name)) {
      return fer_message_bytes(message, ONNX_NODE_OP_TYPE);
    }
  }
  return name;
}

/* Names the node in the current error, unless one inside its subgraphs is named already. */
static fer_status fail_in_node(fer_scope* scope, fer_status status, fer_string message) {
  if (scope->loader->node_is_named) {
    return status;
  }
  scope->loader->node_is_named = true;
  const fer_string name = name_of(message);
  const fer_string type = fer_message_bytes(message, ONNX_NODE_OP_TYPE);
  return fer_fail_within(status, "node \"%.*s\" (%.*s)", FER_NAME(name), FER_NAME(type));
}

static bool has_reference(fer_string message) {
  for (fer_string attribute; fer_message_next(&message, ONNX_NODE_ATTRIBUTE, &attribute);) {
    if (fer_message_bytes(attribute, ONNX_ATTRIBUTE_REFERENCE).size > 0) {
      return true;
    }
  }
  return false;
}

/* A Constant that takes its value from a function's caller stays a node until the call is known. */
static fer_status is_constant(fer_string message, bool* out_constant) {
  *out_constant = false;
  if (!fer_string_is(fer_message_bytes(message, ONNX_NODE_OP_TYPE), "Constant") ||
      fer_onnx_domain(fer_message_bytes(message, ONNX_NODE_DOMAIN)).size > 0) {
    return FER_OK;
  }
  if (fer_message_count(message, ONNX_NODE_INPUT) != 0 ||
      fer_message_count(message, ONNX_NODE_OUTPUT) != 1 ||
      fer_message_bytes(message, ONNX_NODE_OUTPUT).size == 0) {
    return fer_fail(FER_INVALID_MODEL, "it must have no inputs and one output");
  }
  *out_constant = !has_reference(message);
  return FER_OK;
}

static fer_status define_constant(fer_scope* scope, fer_string message) {
  fer_owner owner = {.scope = scope, .is_constant = true};
  fer_attribute* attributes = NULL;
  FER_TRY(fer_onnx_read_attributes(&owner, message, ONNX_NODE_ATTRIBUTE, &attributes));
  const fer_string name = fer_message_bytes(message, ONNX_NODE_OUTPUT);
  const char* text = NULL;
  FER_TRY(fer_onnx_copy_name(&scope->module->arena, name, &text));
  fer_edge* edge = NULL;
  FER_TRY(fer_onnx_constant_edge(scope->module, text, attributes, &edge));
  return fer_scope_define(scope, name, edge);
}

static fer_status require_arity(size_t count, const char* what) {
  if (count > FER_MAX_ARITY) {
    return fer_fail(FER_INVALID_MODEL, "its %zu %s pass the limit of %d", count, what,
                    FER_MAX_ARITY);
  }
  return FER_OK;
}

static fer_status define_outputs(fer_scope* scope, fer_string message, node_list* list) {
  FER_TRY(fer_message_check(message, "a node"));
  bool constant = false;
  FER_TRY(is_constant(message, &constant));
  if (constant) {
    return define_constant(scope, message);
  }
  list->messages[list->count++] = message;
  FER_TRY(require_arity(fer_message_count(message, ONNX_NODE_OUTPUT), "outputs"));
  for (fer_string name; fer_message_next(&message, ONNX_NODE_OUTPUT, &name);) {
    fer_edge* edge = NULL;
    if (name.size > 0) {
      FER_TRY(fer_scope_define_new(scope, name, NULL, &edge));
    }
  }
  return FER_OK;
}

static fer_status create_node(fer_scope* scope, fer_string message, size_t capture_count,
                              fer_node** out_node) {
  const fer_string op_type = fer_message_bytes(message, ONNX_NODE_OP_TYPE);
  if (op_type.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "it has no operator type");
  }
  const fer_string none = {0};
  const fer_string domain = fer_onnx_domain(fer_message_bytes(message, ONNX_NODE_DOMAIN));
  const char* type = NULL;
  FER_TRY(fer_onnx_type_name(scope->loader, domain, op_type,
                             fer_message_bytes(message, ONNX_NODE_OVERLOAD), &type));
  const char* name = NULL;
  FER_TRY(fer_onnx_copy_name(&scope->module->arena, name_of(message), &name));
  const size_t input_count = fer_message_count(message, ONNX_NODE_INPUT) + capture_count;
  FER_TRY(require_arity(input_count, "inputs"));
  FER_TRY(fer_node_new(scope->module, type, name, (int)input_count,
                       (int)fer_message_count(message, ONNX_NODE_OUTPUT), out_node));

  /* An operator's name may hold dots, so the domain cannot be told from the type. */
  fer_node* node = *out_node;
  FER_TRY(fer_onnx_type_name(scope->loader, none, domain, none, &node->domain));
  node->opset = fer_onnx_opset_of(scope, node->domain);
  return FER_OK;
}

static fer_status read_node(fer_scope* scope, fer_string message, fer_node** out_node) {
  fer_owner owner = {.scope = scope};
  fer_attribute* attributes = NULL;
  FER_TRY(fer_onnx_read_attributes(&owner, message, ONNX_NODE_ATTRIBUTE, &attributes));
  FER_TRY(create_node(scope, message, owner.capture_count, out_node));
  fer_node* node = *out_node;
  node->attributes = attributes;
  FER_TRY(fer_owner_attach_captures(&owner, node));

  fer_string rest = message;
  fer_string name;
  for (int i = 0; i < node->input_count && fer_message_next(&rest, ONNX_NODE_INPUT, &name); i++) {
    fer_edge* edge = NULL;
    if (name.size > 0) {
      FER_TRY(fer_scope_resolve(scope, name, &edge));
    }
    fer_use_set(&node->inputs[i], edge);
  }
  rest = message;
  for (int i = 0; i < node->output_count && fer_message_next(&rest, ONNX_NODE_OUTPUT, &name); i++) {
    fer_node_set_output(node, i, fer_scope_find(scope, name));
  }
  return FER_OK;
}

typedef struct visit {
  fer_node* node;
  int next_input;
} visit;

/* Appends `root` to the graph after all that it depends on. A node that waits on the stack is in no
 * list yet, and is marked by pointing `next` at itself. */
static fer_status place_with_producers(fer_graph* graph, fer_node* root, visit* stack) {
  size_t depth = 0;
  stack[depth++] = (visit){root, 0};
  root->next = root;
  while (depth > 0) {
    visit* top = &stack[depth - 1];
    if (top->next_input == top->node->input_count) {
      top->node->next = NULL;
      fer_graph_insert(graph, NULL, top->node);
      depth--;
      continue;
    }
    const fer_edge* input = top->node->inputs[top->next_input++].edge;
    fer_node* producer = input != NULL ? input->producer : NULL;
    if (producer == NULL || producer->graph != NULL) {
      continue;
    }
    if (producer->next == producer) {
      return fer_node_fail(top->node, FER_INVALID_MODEL,
                           "the graph has a cycle: its input \"%.200s\" depends on its own output",
                           input->name);
    }
    producer->next = producer;
    stack[depth++] = (visit){producer, 0};
  }
  return FER_OK;
}

/* Keeps the file's order wherever that can run. */
static fer_status sort_into_graph(fer_scope* scope, const node_list* list) {
  visit* stack = NULL;
  FER_TRY(fer_arena_new(&scope->loader->scratch, list->count, &stack));
  for (size_t i = 0; i < list->count; i++) {
    if (list->nodes[i]->graph == NULL) {
      FER_TRY(place_with_producers(scope->graph, list->nodes[i], stack));
    }
  }
  return FER_OK;
}

fer_status fer_onnx_read_nodes(fer_scope* scope, fer_string message, int number) {
  fer_loader* loader = scope->loader;
  const size_t count = fer_message_count(message, number);
  loader->node_count += count;
  if (loader->node_count > FER_MAX_NODES) {
    return fer_fail(FER_INVALID_MODEL, "the model's nodes pass the limit of %d", FER_MAX_NODES);
  }
  node_list list = {0};
  FER_TRY(fer_arena_new(&loader->scratch, count, &list.messages));
  FER_TRY(fer_arena_new(&loader->scratch, count, &list.nodes));
  fer_string node;
  for (size_t i = 0; i < count && fer_message_next(&message, number, &node); i++) {
    const fer_status status = define_outputs(scope, node, &list);
    if (status != FER_OK) {
      return fail_in_node(scope, status, node);
    }
  }
  for (size_t i = 0; i < list.count; i++) {
    const fer_status status = read_node(scope, list.messages[i], &list.nodes[i]);
    if (status != FER_OK) {
      return fail_in_node(scope, status, list.messages[i]);
    }
  }
  return sort_into_graph(scope, &list);
}
