/* The three ways to register a custom operator. */
#include "core/runtime/registry.h"

#include <string.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/op_call.h"
#include "capi/src/options.h"
#include "core/base/library.h"
#include "core/runtime/function_op.h"

fer_status fer_api_registry_create(fer_registry** out_registry) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_retain_pool(NULL, &pool));
  const fer_status status = fer_registry_new(pool, out_registry);
  fer_release(pool);
  return status;
}

fer_status fer_api_registry_add_function(fer_registry* registry, const void* function,
                                         uint64_t function_size) {
  return fer_registry_insert_function(registry, (fer_string){function, (size_t)function_size});
}

static fer_status join_type(fer_arena* arena, const char* domain, const char* name,
                            char** out_type) {
  if (name[0] == '\0') {
    return fer_fail(FER_INVALID_ARGUMENT, "an operator needs a name");
  }
  const bool is_default = domain[0] == '\0' || fer_text_equal(domain, "ai.onnx");
  const size_t capacity = strlen(domain) + strlen(name) + 2;
  FER_TRY(fer_arena_new(arena, capacity, out_type));
  fer_text_append(*out_type, capacity, "%s%s%s", is_default ? "" : domain, is_default ? "" : ".",
                  name);
  return FER_OK;
}

static void release_context(void* self) {
  const fer_callbacks* callbacks = self;
  if (callbacks->release != NULL) {
    callbacks->release(callbacks->context);
  }
}

static fer_status insert_callbacks(fer_registry* registry, fer_arena* arena, const char* type,
                                   bool dynamic, const fer_callbacks* callbacks) {
  fer_callback_op* op = NULL;
  FER_TRY(fer_arena_new(arena, 1, &op));
  /* The callbacks are still zeros here, so a failure to defer releases nothing. */
  FER_TRY(fer_arena_defer(arena, release_context, &op->callbacks));
  fer_callback_op_init(op, type, dynamic, callbacks);
  const fer_status status = fer_registry_insert(registry, &op->op, arena);
  if (status != FER_OK) {
    op->callbacks.release = NULL;
  }
  return status;
}

fer_status fer_api_registry_add_operator(fer_registry* registry, const char* domain,
                                         const char* name, int32_t dynamic, fer_op_callback shape,
                                         fer_op_create_callback create, fer_op_callback reshape,
                                         fer_op_callback run, fer_release_callback destroy,
                                         fer_release_callback release, void* context) {
  const fer_callbacks callbacks = {shape, create, reshape, run, destroy, release, context};
  fer_arena arena = fer_registry_make_arena(registry);
  char* type = NULL;
  fer_status status = join_type(&arena, domain, name, &type);
  if (status == FER_OK) {
    status = insert_callbacks(registry, &arena, type, dynamic != 0, &callbacks);
  }
  fer_arena_clear(&arena);
  return status;
}

fer_status fer_api_registry_load_plugin(fer_registry* registry, const char* path) {
  fer_status (*entry)(const fer_plugin_api*, fer_registry*) = NULL;
  FER_TRY(fer_library_load_function(path, "ferrule_plugin_register", (void*)&entry));
  fer_error_current()->status = FER_OK;
  const fer_status status = entry(&fer_plugin_table, registry);
  if (status == FER_OK) {
    return FER_OK;
  }
  const fer_status failure = fer_callback_failure(status);
  return fer_fail_within(failure, "plug-in \"%s\"", path);
}

fer_status fer_api_options_set_registry(fer_options* options, fer_registry* registry) {
  FER_TRY(fer_options_hold(options, registry));
  options->config.registry = registry;
  return FER_OK;
}
