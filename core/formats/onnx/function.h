/* ONNX functions: operators that are defined as a graph of others. */
#ifndef FERRULE_CORE_FORMATS_ONNX_FUNCTION_H_
#define FERRULE_CORE_FORMATS_ONNX_FUNCTION_H_

#include "core/graph/attribute.h"

typedef struct fer_function {
  const char* type;  /* of the nodes that call it */
  fer_graph* body;   /* in a module of its own; its attributes may be references */
  fer_node defaults; /* only its attributes are set */
} fer_function;

/* Says which function a node calls, if any. `out_function` may be left NULL. */
typedef struct fer_function_finder {
  void* context;
  fer_status (*find)(void* context, const char* type, const fer_function** out_function);
} fer_function_finder;

/* Reads a serialised FunctionProto. The function lives until `arena` is cleared. */
fer_status fer_onnx_read_function(fer_arena* arena, fer_string bytes, fer_function** out_function);

/* Refuses a graph whose calls are recursive, or would pass the limits on nesting or nodes. Its time
 * is linear in the size of the graph and the functions, whatever they would expand to. */
fer_status fer_graph_check_calls(const fer_graph* graph, const fer_function_finder* finder);

/* Replaces `call` by the body of `function`, which must outlive the call's module. Calls within the
 * body are replaced too if `finder` is not NULL. */
fer_status fer_function_inline(const fer_function* function, fer_node* call,
                               const fer_function_finder* finder);

/* Replaces every call in a graph that fer_graph_check_calls() has accepted, and in its subgraphs.
 */
fer_status fer_graph_inline_calls(fer_graph* graph, const fer_function_finder* finder);

#endif
