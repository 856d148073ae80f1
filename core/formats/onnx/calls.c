/* Measuring what calls of functions would expand to, before any is inlined. */
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/onnx/function.h"

/* Inputs, outputs and attributes take memory too, so this many of them count as one more node. */
enum { PARTS_IN_A_NODE = 8 };

typedef struct extent {
  int64_t nodes;
  int nesting; /* of subgraphs and calls together */
} extent;

typedef struct measurement {
  extent extent;
  bool finished;
} measurement;

typedef struct survey {
  const fer_function_finder* finder;
  fer_arena arena;
  fer_table measurements; /* by function type */
} survey;

static fer_status measure_graph(survey* state, const fer_graph* graph, int depth,
                                extent* out_extent);

static fer_status measure_function(survey* state, const fer_function* function, int depth,
                                   extent* out_extent) {
  const size_t size = strlen(function->type);
  measurement* known = fer_table_find(&state->measurements, function->type, size);
  if (known == NULL) {
    FER_TRY(fer_arena_new(&state->arena, 1, &known));
    FER_TRY(fer_table_put(&state->measurements, &state->arena, function->type, size, known));
    FER_TRY(measure_graph(state, function->body, depth, &known->extent));
    known->extent.nodes += (int64_t)function->body->module->edge_count / PARTS_IN_A_NODE;
    known->finished = true;
  }
  if (!known->finished) {
    return fer_fail(FER_INVALID_MODEL, "function %s is recursive, which ONNX does not allow",
                    function->type);
  }
  *out_extent = known->extent;
  return FER_OK;
}

static fer_status require_nesting(int depth) {
  if (depth > FER_MAX_NESTING) {
    return fer_fail(FER_INVALID_MODEL,
                    "the nesting of functions and subgraphs passes the limit of %d",
                    FER_MAX_NESTING);
  }
  return FER_OK;
}

static fer_status add_inner(extent* total, extent inner, int depth) {
  total->nodes += inner.nodes;
  total->nesting = (int)fer_max(total->nesting, inner.nesting + 1);
  if (total->nodes > FER_MAX_NODES) {
    return fer_fail(FER_INVALID_MODEL, "with its functions inlined, its nodes pass the limit of %d",
                    FER_MAX_NODES);
  }
  return require_nesting(depth + total->nesting);
}

static fer_status measure_node(survey* state, const fer_node* node, int depth, extent* total) {
  int64_t parts = node->input_count + node->output_count;
  extent inner = {0};
  for (const fer_attribute* item = node->attributes; item != NULL; item = item->next) {
    /* Binding a reference searches the attributes of the call, so it costs as a node does. */
    parts += item->kind == FER_ATTRIBUTE_REFERENCE ? PARTS_IN_A_NODE : 1;
    if (item->kind == FER_ATTRIBUTE_GRAPH) {
      FER_TRY(measure_graph(state, item->graph, depth + 1, &inner));
      FER_TRY(add_inner(total, inner, depth));
    }
  }
  total->nodes += 1 + (parts / PARTS_IN_A_NODE);
  const fer_function* function = NULL;
  FER_TRY(state->finder->find(state->finder->context, node->type, &function));
  if (function == NULL) {
    return FER_OK;
  }
  FER_TRY(measure_function(state, function, depth + 1, &inner));
  return add_inner(total, inner, depth);
}

static fer_status measure_graph(survey* state, const fer_graph* graph, int depth,
                                extent* out_extent) {
  FER_TRY(require_nesting(depth));
  *out_extent = (extent){.nodes = (graph->input_count + graph->output_count) / PARTS_IN_A_NODE};
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(measure_node(state, node, depth, out_extent));
  }
  return FER_OK;
}

fer_status fer_graph_check_calls(const fer_graph* graph, const fer_function_finder* finder) {
  survey state = {.finder = finder, .arena = fer_arena_make(graph->module->pool, FER_FOR_GRAPH)};
  extent total;
  const fer_status status = measure_graph(&state, graph, 0, &total);
  fer_arena_clear(&state.arena);
  return status;
}
