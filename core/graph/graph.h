/* The IR: graphs of nodes joined by edges. Nodes are kept in an order in which they can run.
 *
 * A subgraph never names an edge of another graph. What it uses from outside is passed in: the
 * owning node lists those edges as its last `capture_count` inputs, and each of the node's
 * subgraphs has as many extra inputs at the end of its own. Constants belong to no graph, and any
 * node of the module may use them. */
#ifndef FERRULE_CORE_GRAPH_GRAPH_H_
#define FERRULE_CORE_GRAPH_GRAPH_H_

#include "core/graph/value.h"

enum {
  FER_MAX_NESTING = 32,     /* subgraphs within subgraphs, or functions within functions */
  FER_MAX_NODES = 2000000,  /* in a module, after functions are inlined */
  FER_MAX_ARITY = 1 << 16,  /* inputs or outputs of one node */
  FER_MAX_TRACKED = 32,     /* elements of a tensor whose contents are followed symbolically */
  FER_SMALL_CONSTANT = 4096 /* bytes; constants up to this size are always aligned */
};

typedef struct fer_node fer_node;
typedef struct fer_edge fer_edge;
typedef struct fer_graph fer_graph;

/* What is known of a value before it is computed. */
typedef struct fer_fact {
  fer_type type;    /* dtype is FER_NO_DTYPE until analysis has found it */
  const void* data; /* its contents, or NULL; read with convert.h, as they may be misaligned */
  const fer_dim* elements; /* contents of a small integer tensor in terms of symbols, or NULL */
} fer_fact;

/* One place where an edge is read. */
typedef struct fer_use {
  fer_edge* edge; /* NULL for an omitted optional input */
  fer_node* node; /* NULL for a graph output */
  struct fer_use* previous;
  struct fer_use* next;
} fer_use;

struct fer_edge {
  const char* name; /* never NULL; not unique */
  fer_fact fact;
  fer_node* producer;   /* NULL for a graph input or a constant */
  fer_tensor* constant; /* owned */
  fer_use* uses;
  size_t use_count;       /* graph outputs count */
  const char* origin;     /* the name of a model input that this derives from, or NULL */
  size_t id;              /* below the module's edge_count: an index for a pass's own arrays */
  fer_edge* next_created; /* the module's list */
};

struct fer_node {
  const char* type;   /* with its domain: "Conv", "com.microsoft.Gelu", "ferrule.Convolution" */
  const char* domain; /* "" for the default one */
  const char* name;   /* never NULL */
  int opset;          /* the file's version of `domain`; 0 once the node has the IR's meaning */
  const struct fer_op* op; /* set by analysis */
  bool analysed;           /* cleared by every edit, so that analysis visits the node again */
  bool widened;            /* a Cast added around a kernel that lacks a narrow type */
  bool custom; /* `op` is the application's; `type` gets a prefix, so that no rewrite matches it */
  bool at_reshape;   /* shape arithmetic: computed while planning, not while running */
  size_t step_index; /* set by the runtime, once the graph is final */
  int input_count;
  int capture_count; /* how many of the inputs are captures */
  int output_count;
  fer_use* inputs;
  fer_edge** outputs; /* NULL for an omitted optional output */
  struct fer_attribute* attributes;
  const struct fer_place* place; /* set by placement; rewrites join only nodes with the same one */
  fer_graph* graph;              /* NULL once removed */
  fer_node* previous;
  fer_node* next;
};

/* Owns a graph, its subgraphs and all that they hold. */
typedef struct fer_module {
  fer_pool* pool;
  fer_arena arena;
  fer_symbols symbols;
  fer_graph* main;
  fer_edge* edges;
  size_t edge_count;
  size_t node_count;  /* ever created */
  size_t graph_count; /* ever created */
  size_t edit_count;  /* grows with each edit of a graph's nodes */
} fer_module;

struct fer_graph {
  fer_module* module;
  fer_node* first;
  fer_node* last;
  int input_count;
  int output_count;
  fer_edge** inputs;
  fer_use* outputs;
  const fer_shape* declared_shapes; /* of a subgraph's outputs, unchecked; or NULL */
};

FER_MUST_CHECK fer_status fer_module_new(fer_pool* pool, fer_module** out_module);
void fer_module_free(fer_module* module); /* NULL is ignored */

/* Its inputs and outputs start as NULL: assign the former, and fer_use_set() the latter. */
FER_MUST_CHECK fer_status fer_graph_new(fer_module* module, int input_count, int output_count,
                                        fer_graph** out_graph);

/* Names and types are not copied, here or below: they must live as long as the module. */
FER_MUST_CHECK fer_status fer_edge_new(fer_module* module, const char* name, fer_edge** out_edge);

/* Retains `tensor`, which must be dense. */
FER_MUST_CHECK fer_status fer_edge_new_constant(fer_module* module, const char* name,
                                                fer_tensor* tensor, fer_edge** out_edge);

/* Turns an edge that is not a constant into one, and retains `tensor`. Remove its producer. */
void fer_edge_make_constant(fer_edge* edge, fer_tensor* tensor);

/* Makes every reader of `edge`, graph outputs too, read `replacement`. */
void fer_edge_replace(fer_edge* edge, fer_edge* replacement);

/* The node that is the only reader of `edge`, and reads it once; else NULL. */
fer_node* fer_edge_only_reader(const fer_edge* edge);

/* The producer of `edge` if its type is `type`; else NULL. `edge` may be NULL. */
fer_node* fer_edge_producer_of_type(const fer_edge* edge, const char* type);

static inline const fer_shape* fer_edge_shape(const fer_edge* edge) {
  return &edge->fact.type.shape;
}

static inline fer_dtype fer_edge_dtype(const fer_edge* edge) { return edge->fact.type.dtype; }

/* Points a node's input or a graph's output at `edge`, which may be NULL. */
void fer_use_set(fer_use* use, fer_edge* edge);

/* A node in no graph yet, with NULL inputs and outputs. Its domain is `type` up to the last dot. */
FER_MUST_CHECK fer_status fer_node_new(fer_module* module, const char* type, const char* name,
                                       int input_count, int output_count, fer_node** out_node);

/* Has analysis visit `node` again. */
void fer_node_touch(fer_node* node);

/* Inserts `node` before `before`, or at the end if that is NULL. */
void fer_graph_insert(fer_graph* graph, fer_node* before, fer_node* node);

/* Takes `node` out of its graph's list, and keeps its inputs, so that it can be inserted again. */
void fer_node_unlink(fer_node* node);

/* Takes `node` out for good and clears its inputs. Its memory stays valid, `next` included. */
void fer_node_remove(fer_node* node);

/* Sets an input, adding omitted ones before it if `index` is past the end. For a node in a graph.
 */
FER_MUST_CHECK fer_status fer_node_set_input(fer_node* node, int index, fer_edge* edge);

/* Makes `node` the producer of `edge`, which may be NULL. */
void fer_node_set_output(fer_node* node, int index, fer_edge* edge);

/* Each gives NULL for one that is omitted or past the end. */
static inline fer_edge* fer_node_input(const fer_node* node, int index) {
  return index < node->input_count ? node->inputs[index].edge : NULL;
}

static inline fer_edge* fer_node_output(const fer_node* node, int index) {
  return index < node->output_count ? node->outputs[index] : NULL;
}

/* Counts through the inputs, and then the outputs. */
static inline fer_edge* fer_node_edge(const fer_node* node, int position) {
  return position < node->input_count ? node->inputs[position].edge
                                      : node->outputs[position - node->input_count];
}

/* The input's tensor if it is a constant; else NULL. */
static inline fer_tensor* fer_node_constant(const fer_node* node, int index) {
  const fer_edge* edge = fer_node_input(node, index);
  return edge != NULL ? edge->constant : NULL;
}

/* `node` may be NULL. */
bool fer_node_is(const fer_node* node, const char* type);

#define FER_CUSTOM_PREFIX "custom "

/* The type as the file spells it, for people to read: without a custom node's prefix. */
static inline const char* fer_node_plain_type(const fer_node* node) {
  return node->type + (node->custom ? sizeof FER_CUSTOM_PREFIX - 1 : 0);
}

/* `node "name" (Type)`. */
fer_text fer_node_text(const fer_node* node);

void fer_node_set_error(const fer_node* node, fer_status status, const char* format, ...)
    FER_PRINTF(3);

/* fer_fail(), with the node's name and type in front. */
#define fer_node_fail(node, status, ...) \
  (fer_node_set_error((node), (status), __VA_ARGS__), (fer_status)(status))

#endif
