/* A node's attributes. Analysis checks their kinds against the operator's row, so a getter that
 * finds another kind may treat it as absent. */
#ifndef FERRULE_CORE_GRAPH_ATTRIBUTE_H_
#define FERRULE_CORE_GRAPH_ATTRIBUTE_H_

#include "core/graph/graph.h"

typedef enum fer_attribute_kind {
  FER_ATTRIBUTE_INT,
  FER_ATTRIBUTE_INTS,
  FER_ATTRIBUTE_FLOAT,
  FER_ATTRIBUTE_FLOATS,
  FER_ATTRIBUTE_STRING,
  FER_ATTRIBUTE_STRINGS,
  FER_ATTRIBUTE_TENSOR,
  FER_ATTRIBUTE_GRAPH,
  FER_ATTRIBUTE_TYPE,
  FER_ATTRIBUTE_REFERENCE, /* in a function's body: stands for the caller's `strings[0]` */
} fer_attribute_kind;

/* All that it points to lives as long as the module. */
typedef struct fer_attribute {
  const char* name;
  fer_attribute_kind kind;
  size_t count; /* 1 for the single kinds */
  const int64_t* integers;
  const float* floats;
  const fer_string* strings; /* each is followed by a NUL */
  fer_tensor* tensor;        /* dense and aligned */
  fer_graph* graph;
  const fer_type* type;
  struct fer_attribute* next;
} fer_attribute;

typedef struct fer_integers {
  const int64_t* items; /* NULL if absent */
  size_t count;
} fer_integers;

typedef struct fer_floats {
  const float* items;
  size_t count;
} fer_floats;

typedef struct fer_strings {
  const fer_string* items;
  size_t count;
} fer_strings;

/* NULL if absent. */
const fer_attribute* fer_node_attribute(const fer_node* node, const char* name);

int64_t fer_node_integer(const fer_node* node, const char* name, int64_t fallback);
float fer_node_float(const fer_node* node, const char* name, float fallback);
const char* fer_node_string(const fer_node* node, const char* name, const char* fallback);
fer_integers fer_node_integers(const fer_node* node, const char* name);
fer_floats fer_node_floats(const fer_node* node, const char* name);
fer_strings fer_node_strings(const fer_node* node, const char* name);
fer_tensor* fer_node_tensor(const fer_node* node, const char* name);
fer_graph* fer_node_subgraph(const fer_node* node, const char* name);

/* Gives the position of a string attribute in the NULL-terminated `choices`, of which the first is
 * the default. Anything else is an error that lists them. */
FER_MUST_CHECK fer_status fer_node_choice(const fer_node* node, const char* name,
                                          const char* const* choices, int* out_choice);

/* Adds a shallow copy of `attribute`, in place of any of the same name. Retains its tensor. */
FER_MUST_CHECK fer_status fer_node_put_attribute(fer_module* module, fer_node* node,
                                                 const fer_attribute* attribute);

void fer_node_remove_attribute(fer_node* node, const char* name);

/* Steps through a node's subgraphs: give NULL first, then the last result, until that is NULL. */
const fer_attribute* fer_node_next_subgraph(const fer_node* node, const fer_attribute* previous);

#endif
