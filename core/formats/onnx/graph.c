/* Graphs: their initializers, inputs and outputs. */
#include "core/formats/onnx/loader.h"

static fer_status require_count(size_t count, const char* what) {
  if (count > FER_MAX_NODES) {
    return fer_fail(FER_INVALID_MODEL, "a graph's %zu %s pass the limit of %d", count, what,
                    FER_MAX_NODES);
  }
  return FER_OK;
}

fer_status fer_onnx_start_graph(fer_scope* scope, size_t input_count, size_t output_count) {
  FER_TRY(require_count(input_count, "inputs"));
  FER_TRY(require_count(output_count, "outputs"));
  return fer_graph_new(scope->module, (int)input_count, (int)output_count, &scope->graph);
}

fer_status fer_onnx_set_graph_output(fer_scope* scope, int index, fer_string name) {
  fer_edge* edge = NULL;
  const fer_status status = fer_scope_resolve(scope, name, &edge);
  if (status != FER_OK) {
    return fer_fail_within(status, "graph output %d", index);
  }
  fer_use_set(&scope->graph->outputs[index], edge);
  return FER_OK;
}

static fer_status define_initializer(fer_scope* scope, fer_string message, bool sparse) {
  const fer_string named = sparse ? fer_message_bytes(message, ONNX_SPARSE_VALUES) : message;
  const fer_string name = fer_message_bytes(named, ONNX_TENSOR_NAME);
  fer_tensor* tensor = NULL;
  fer_status status = sparse ? fer_onnx_read_sparse(scope->loader, message, &tensor)
                             : fer_onnx_read_tensor(scope->loader, message, true, &tensor);
  if (status != FER_OK) {
    return fer_fail_within(status, "initializer \"%.*s\"", FER_NAME(name));
  }
  fer_edge* edge = NULL;
  status = fer_scope_define_new(scope, name, tensor, &edge);
  fer_release(tensor);
  return status;
}

static fer_status define_initializers(fer_scope* scope, fer_string message, int number) {
  FER_TRY(require_count(fer_message_count(message, number), "initializers"));
  for (fer_string item; fer_message_next(&message, number, &item);) {
    FER_TRY(define_initializer(scope, item, number == ONNX_GRAPH_SPARSE_INITIALIZER));
  }
  return FER_OK;
}

/* The initializer that has an input's name, or NULL. */
static fer_tensor* initializer_of(const fer_scope* scope, fer_string input) {
  const fer_edge* edge = fer_scope_find(scope, fer_message_bytes(input, ONNX_VALUE_NAME));
  return edge != NULL ? edge->constant : NULL;
}

static size_t count_required_inputs(const fer_scope* scope, fer_string message) {
  size_t count = 0;
  for (fer_string input; fer_message_next(&message, ONNX_GRAPH_INPUT, &input);) {
    count += initializer_of(scope, input) == NULL;
  }
  return count;
}

static fer_status open_graph(fer_scope* scope, fer_string message) {
  FER_TRY(fer_message_check(message, "a graph"));
  FER_TRY(define_initializers(scope, message, ONNX_GRAPH_INITIALIZER));
  return define_initializers(scope, message, ONNX_GRAPH_SPARSE_INITIALIZER);
}

static fer_status read_port(fer_scope* scope, fer_string message, const char* what, bool required,
                            fer_port* out_port) {
  FER_TRY(fer_message_check(message, "an input or an output"));
  fer_arena* arena = &scope->module->arena;
  FER_TRY(fer_onnx_copy_name(arena, fer_message_bytes(message, ONNX_VALUE_NAME), &out_port->name));
  const fer_status status =
      fer_onnx_read_type(arena, fer_message_bytes(message, ONNX_VALUE_TYPE), required, out_port);
  return status == FER_OK ? FER_OK : fer_fail_within(status, "%s \"%.200s\"", what, out_port->name);
}

/* `out_ports` may be NULL. */
static fer_status read_body(fer_scope* scope, fer_string message, fer_port* out_ports) {
  FER_TRY(fer_onnx_read_nodes(scope, message, ONNX_GRAPH_NODE));
  fer_string output;
  for (int i = 0;
       i < scope->graph->output_count && fer_message_next(&message, ONNX_GRAPH_OUTPUT, &output);
       i++) {
    FER_TRY(fer_message_check(output, "an output"));
    if (out_ports != NULL) {
      FER_TRY(read_port(scope, output, "output", false, &out_ports[i]));
    }
    FER_TRY(fer_onnx_set_graph_output(scope, i, fer_message_bytes(output, ONNX_VALUE_NAME)));
  }
  return FER_OK;
}

static fer_status define_input(fer_scope* scope, fer_string message, int index,
                               fer_port* out_port) {
  FER_TRY(read_port(scope, message, "input", scope->owner == NULL, out_port));
  fer_edge* edge = NULL;
  FER_TRY(fer_scope_define_new(scope, fer_message_bytes(message, ONNX_VALUE_NAME), NULL, &edge));
  edge->fact.type = out_port->type;
  scope->graph->inputs[index] = edge;
  return FER_OK;
}

static bool shape_admits(const fer_shape* declared, const fer_shape* shape) {
  bool admits = declared->rank == FER_RANK_UNKNOWN || declared->rank == shape->rank;
  for (int axis = 0; admits && axis < declared->rank; axis++) {
    admits = !fer_dims_conflict(declared->dims[axis], shape->dims[axis]);
  }
  return admits;
}

/* Turns an initializer's constant edge into an input's, whose port takes over the tensor. */
static fer_status define_optional_input(fer_scope* scope, fer_string message, int index,
                                        fer_port* out_port) {
  FER_TRY(read_port(scope, message, "input", false, out_port));
  fer_edge* edge = fer_scope_find(scope, fer_message_bytes(message, ONNX_VALUE_NAME));
  fer_tensor* tensor = edge->constant;
  /* Converters change an initializer and forget its declaration; the data is what counts. */
  if (!fer_value_has_type(&tensor->value, &out_port->type) ||
      !shape_admits(&out_port->type.shape, &tensor->shape)) {
    *out_port = (fer_port){.name = out_port->name, .type = fer_value_type(&tensor->value)};
  }
  out_port->initializer = tensor;
  edge->constant = NULL;
  edge->fact = (fer_fact){.type = out_port->type};
  scope->graph->inputs[index] = edge;
  return fer_arena_defer(&scope->module->arena, fer_release, tensor);
}

static fer_status define_main_inputs(fer_scope* scope, fer_string message, fer_document* document) {
  int required = 0;
  int optional = document->required_input_count;
  for (fer_string input; fer_message_next(&message, ONNX_GRAPH_INPUT, &input);) {
    if (initializer_of(scope, input) != NULL && optional < document->input_count) {
      FER_TRY(define_optional_input(scope, input, optional, &document->inputs[optional]));
      optional++;
    } else if (required < document->required_input_count) {
      FER_TRY(define_input(scope, input, required, &document->inputs[required]));
      required++;
    } else {
      const fer_string name = fer_message_bytes(input, ONNX_VALUE_NAME);
      return fer_fail(FER_INVALID_MODEL, "input \"%.*s\" is declared twice", FER_NAME(name));
    }
  }
  return FER_OK;
}

fer_status fer_onnx_read_main_graph(fer_loader* loader, fer_string message,
                                    fer_document* document) {
  fer_scope scope = {.loader = loader, .module = document->module};
  fer_arena* arena = &scope.module->arena;
  FER_TRY(open_graph(&scope, message));
  FER_TRY(fer_onnx_start_graph(&scope, fer_message_count(message, ONNX_GRAPH_INPUT),
                               fer_message_count(message, ONNX_GRAPH_OUTPUT)));
  scope.module->main = scope.graph;
  document->input_count = scope.graph->input_count;
  document->required_input_count = (int)count_required_inputs(&scope, message);
  document->output_count = scope.graph->output_count;
  if (document->output_count == 0) {
    return fer_fail(FER_INVALID_MODEL, "the graph has no outputs");
  }
  FER_TRY(fer_arena_new(arena, document->input_count, &document->inputs));
  FER_TRY(fer_arena_new(arena, document->output_count, &document->outputs));
  FER_TRY(fer_onnx_copy_name(arena, fer_message_bytes(message, ONNX_GRAPH_NAME),
                             &document->graph_name));
  FER_TRY(fer_onnx_copy_name(arena, fer_message_bytes(message, ONNX_GRAPH_DOC_STRING),
                             &document->graph_description));
  FER_TRY(define_main_inputs(&scope, message, document));
  return read_body(&scope, message, document->outputs);
}

/* Old files list a subgraph's initializers among its inputs; nothing can feed those. */
static fer_status define_subgraph_inputs(fer_scope* scope, fer_string message) {
  int index = 0;
  for (fer_string input;
       index < scope->graph->input_count && fer_message_next(&message, ONNX_GRAPH_INPUT, &input);) {
    if (initializer_of(scope, input) == NULL) {
      fer_port port = {0};
      FER_TRY(define_input(scope, input, index++, &port));
    }
  }
  return FER_OK;
}

static fer_status read_declared_shapes(fer_scope* scope, fer_string message) {
  fer_shape* shapes = NULL;
  FER_TRY(fer_arena_new(&scope->module->arena, scope->graph->output_count, &shapes));
  scope->graph->declared_shapes = shapes;
  fer_string output;
  for (int i = 0;
       i < scope->graph->output_count && fer_message_next(&message, ONNX_GRAPH_OUTPUT, &output);
       i++) {
    fer_port port = {0};
    FER_TRY(read_port(scope, output, "output", false, &port));
    shapes[i] = port.type.shape;
  }
  return FER_OK;
}

fer_status fer_onnx_read_subgraph(fer_owner* owner, fer_string message, fer_graph** out_graph) {
  const fer_scope* outer = owner->scope;
  if (outer->depth == FER_MAX_NESTING) {
    return fer_fail(FER_INVALID_MODEL, "the nesting of subgraphs passes the limit of %d",
                    FER_MAX_NESTING);
  }
  if (owner->subgraph_count == FER_MAX_SUBGRAPHS) {
    return fer_fail(FER_INVALID_MODEL, "its subgraphs pass the limit of %d", FER_MAX_SUBGRAPHS);
  }
  if (owner->is_constant) {
    return fer_fail(FER_INVALID_MODEL, "it cannot have a subgraph");
  }
  fer_scope scope = {.loader = outer->loader,
                     .module = outer->module,
                     .function_opsets = outer->function_opsets,
                     .depth = outer->depth + 1,
                     .owner = owner};
  FER_TRY(open_graph(&scope, message));
  FER_TRY(fer_onnx_start_graph(&scope, count_required_inputs(&scope, message),
                               fer_message_count(message, ONNX_GRAPH_OUTPUT)));
  FER_TRY(define_subgraph_inputs(&scope, message));
  FER_TRY(read_body(&scope, message, NULL));
  FER_TRY(read_declared_shapes(&scope, message));
  owner->subgraphs[owner->subgraph_count++] = scope.graph;
  *out_graph = scope.graph;
  return FER_OK;
}
