#include "core/runtime/function_op.h"

#include "core/formats/onnx/function.h"

/* Calls within the body are left to analysis, which finds them among the session's operators. */
static fer_status expand_function(fer_node* node) {
  return fer_function_inline(node->op->detail, node, NULL);
}

/* The functions that there will be once `added` is registered. */
typedef struct prospect {
  const fer_function* added;
  fer_registry* snapshot;
} prospect;

static fer_status find_function(void* context, const char* type,
                                const fer_function** out_function) {
  const prospect* functions = context;
  const fer_op* op = fer_registry_find(functions->snapshot, type);
  if (fer_text_equal(type, functions->added->type)) {
    *out_function = functions->added;
  } else if (op != NULL && op->expand == expand_function) {
    *out_function = op->detail;
  }
  return FER_OK;
}

static fer_status check_calls(fer_registry* registry, const fer_function* function) {
  prospect functions = {function, fer_registry_snapshot(registry)};
  const fer_function_finder finder = {&functions, find_function};
  const fer_status status = fer_graph_check_calls(function->body, &finder);
  fer_release(functions.snapshot);
  return status;
}

static fer_status define(fer_registry* registry, fer_string bytes, fer_arena* arena) {
  fer_function* function = NULL;
  FER_TRY(fer_onnx_read_function(arena, bytes, &function));
  FER_TRY(check_calls(registry, function));
  fer_op* op = NULL;
  FER_TRY(fer_arena_new(arena, 1, &op));
  *op = (fer_op){.type = function->type,
                 .inputs = "value?...",
                 .outputs = "value...",
                 .expand = expand_function,
                 .detail = function};
  return fer_registry_insert(registry, op, arena);
}

fer_status fer_registry_insert_function(fer_registry* registry, fer_string bytes) {
  fer_arena arena = fer_registry_make_arena(registry);
  const fer_status status = define(registry, bytes, &arena);
  fer_arena_clear(&arena);
  return status;
}
