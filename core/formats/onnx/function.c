/* Reading functions. Each of a model's own is read when it is first called. */
#include "core/formats/onnx/function.h"

#include <string.h>

#include "core/formats/onnx/loader.h"

static void free_module(void* module) { fer_module_free(module); }

static fer_status read_type(fer_loader* loader, fer_string message, const char** out_type) {
  FER_TRY(fer_message_check(message, "a function"));
  const fer_string name = fer_message_bytes(message, ONNX_FUNCTION_NAME);
  if (name.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "a function has no name, or is not an ONNX FunctionProto");
  }
  return fer_onnx_type_name(loader, fer_message_bytes(message, ONNX_FUNCTION_DOMAIN), name,
                            fer_message_bytes(message, ONNX_FUNCTION_OVERLOAD), out_type);
}

static fer_status read_body(fer_scope* scope, fer_string message) {
  FER_TRY(fer_onnx_start_graph(scope, fer_message_count(message, ONNX_FUNCTION_INPUT),
                               fer_message_count(message, ONNX_FUNCTION_OUTPUT)));
  fer_graph* graph = scope->graph;
  fer_string rest = message;
  fer_string name;
  for (int i = 0; i < graph->input_count && fer_message_next(&rest, ONNX_FUNCTION_INPUT, &name);
       i++) {
    FER_TRY(fer_scope_define_new(scope, name, NULL, &graph->inputs[i]));
  }
  FER_TRY(fer_onnx_read_nodes(scope, message, ONNX_FUNCTION_NODE));
  rest = message;
  for (int i = 0; i < graph->output_count && fer_message_next(&rest, ONNX_FUNCTION_OUTPUT, &name);
       i++) {
    FER_TRY(fer_onnx_set_graph_output(scope, i, name));
  }
  return FER_OK;
}

static fer_status read_definition(fer_loader* loader, fer_string message, fer_function* function) {
  fer_table opsets = {0};
  fer_opset* imports = NULL;
  size_t import_count = 0;
  FER_TRY(fer_onnx_read_opsets(loader, message, ONNX_FUNCTION_OPSET_IMPORT, &opsets, &imports,
                               &import_count));
  fer_scope scope = {.loader = loader};
  FER_TRY(fer_module_new(loader->pool, &scope.module));
  FER_TRY(fer_arena_defer(loader->names, free_module, scope.module));

  /* The defaults come first, while there is no name to capture and no attribute to refer to. */
  fer_owner owner = {.scope = &scope};
  FER_TRY(fer_onnx_read_attributes(&owner, message, ONNX_FUNCTION_DEFAULT,
                                   &function->defaults.attributes));
  scope.function_opsets = &opsets;
  FER_TRY(read_body(&scope, message));
  scope.module->main = scope.graph;
  function->body = scope.graph;
  return FER_OK;
}

static fer_status read_function(fer_loader* loader, fer_string message,
                                fer_function** out_function) {
  fer_function* function = NULL;
  FER_TRY(fer_arena_new(loader->names, 1, &function));
  FER_TRY(read_type(loader, message, &function->type));
  const fer_status status = read_definition(loader, message, function);
  if (status != FER_OK) {
    return fer_fail_within(status, "function %s", function->type);
  }
  *out_function = function;
  return FER_OK;
}

fer_status fer_onnx_read_function(fer_arena* arena, fer_string bytes, fer_function** out_function) {
  const fer_source source = {.kind = FER_SOURCE_BYTES};
  fer_loader loader = {.pool = arena->pool,
                       .source = &source,
                       .scratch = fer_arena_make(arena->pool, FER_FOR_GRAPH),
                       .names = arena};
  const fer_status status = read_function(&loader, bytes, out_function);
  fer_arena_clear(&loader.scratch);
  return status;
}

typedef struct local_function {
  fer_string message;
  fer_function* function; /* NULL until it is read */
} local_function;

typedef struct local_functions {
  fer_loader* loader;
  fer_table by_type;
} local_functions;

static fer_status find_local(void* context, const char* type, const fer_function** out_function) {
  local_functions* locals = context;
  local_function* local = fer_table_find(&locals->by_type, type, strlen(type));
  if (local == NULL) {
    return FER_OK;
  }
  if (local->function == NULL) {
    FER_TRY(read_function(locals->loader, local->message, &local->function));
  }
  *out_function = local->function;
  return FER_OK;
}

fer_status fer_onnx_inline_functions(fer_loader* loader, fer_string model, fer_module* module) {
  local_functions locals = {.loader = loader};
  for (fer_string message; fer_message_next(&model, ONNX_MODEL_FUNCTION, &message);) {
    const char* type = NULL;
    FER_TRY(read_type(loader, message, &type));
    if (fer_table_find(&locals.by_type, type, strlen(type)) != NULL) {
      return fer_fail(FER_INVALID_MODEL, "function %s is defined twice", type);
    }
    local_function* local = NULL;
    FER_TRY(fer_arena_new(&loader->scratch, 1, &local));
    local->message = message;
    FER_TRY(fer_table_put(&locals.by_type, &loader->scratch, type, strlen(type), local));
  }
  if (locals.by_type.count == 0) {
    return FER_OK;
  }
  const fer_function_finder finder = {&locals, find_local};
  FER_TRY(fer_graph_check_calls(module->main, &finder));
  return fer_graph_inline_calls(module->main, &finder);
}
