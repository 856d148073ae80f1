/* Writes new nodes into a graph, for upgrades, expansions and rewrites.
 *
 * The first failure is kept in `status`; later calls then do nothing and return NULL. So build a
 * whole expression, and check once:
 *
 *   fer_builder builder = fer_builder_before(node);
 *   fer_edge* half = fer_build_scalar(&builder, dtype, 0.5);
 *   return fer_builder_replace(&builder, fer_build(&builder, "Mul", x, half));
 *
 * New edges have no type or shape until analysis next runs. */
#ifndef FERRULE_CORE_GRAPH_BUILDER_H_
#define FERRULE_CORE_GRAPH_BUILDER_H_

#include "core/graph/attribute.h"

typedef struct fer_builder {
  fer_node* anchor; /* new nodes go before it, and take its name and place */
  fer_status status;
} fer_builder;

fer_builder fer_builder_before(fer_node* anchor);

/* Adds a node with `output_count` new outputs. An input may be NULL. */
fer_node* fer_build_node(fer_builder* builder, const char* type, fer_edge* const* inputs,
                         int input_count, int output_count);

/* Adds a node with one output, and returns that. */
fer_edge* fer_build_single(fer_builder* builder, const char* type, fer_edge* const* inputs,
                           int input_count);

/* fer_build(&builder, "Add", a, b) */
#define fer_build(builder, type, ...)                             \
  fer_build_single((builder), (type), (fer_edge*[]){__VA_ARGS__}, \
                   (int)(sizeof((fer_edge*[]){__VA_ARGS__}) / sizeof(fer_edge*)))

/* The producer of a built edge, to set attributes on; NULL for NULL. */
static inline fer_node* fer_built(const fer_edge* edge) {
  return edge != NULL ? edge->producer : NULL;
}

/* Constants. The data is copied. */
fer_edge* fer_build_scalar(fer_builder* builder, fer_dtype dtype, double value);
fer_edge* fer_build_integers(fer_builder* builder, const int64_t* values, size_t count);
fer_edge* fer_build_constant(fer_builder* builder, fer_dtype dtype, const fer_shape* shape,
                             const void* data);

/* fer_build_list(&builder, 0, -1) is an int64 constant of rank 1. */
#define fer_build_list(builder, ...)                      \
  fer_build_integers((builder), (int64_t[]){__VA_ARGS__}, \
                     sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* A constant whose undefined contents the caller fills through `edge->constant->data`. */
fer_edge* fer_build_blank(fer_builder* builder, fer_dtype dtype, const fer_shape* shape);

/* Common nodes with their attribute. */
fer_edge* fer_build_cast(fer_builder* builder, fer_edge* input, fer_dtype dtype);
fer_edge* fer_build_transpose(fer_builder* builder, fer_edge* input, const int64_t* order,
                              size_t rank);

/* These edit any node of the graph, the anchor too. Values are copied; names are not. */
void fer_set_input(fer_builder* builder, fer_node* node, int index, fer_edge* edge);
void fer_set_integer(fer_builder* builder, fer_node* node, const char* name, int64_t value);
void fer_set_float(fer_builder* builder, fer_node* node, const char* name, float value);
void fer_set_string(fer_builder* builder, fer_node* node, const char* name, const char* value);
void fer_set_integers(fer_builder* builder, fer_node* node, const char* name, const int64_t* values,
                      size_t count);
void fer_set_floats(fer_builder* builder, fer_node* node, const char* name, const float* values,
                    size_t count);
void fer_copy_attributes(fer_builder* builder, fer_node* to, const fer_node* from);

/* For upgrades: turns the anchor's INTS attribute, if present, into its int64 input `index`. */
void fer_move_attribute_to_input(fer_builder* builder, const char* name, int index);

/* Makes the readers of the anchor's outputs read `results`, removes the anchor, and returns the
 * builder's status. An output that is read and has no result is an error. */
FER_MUST_CHECK fer_status fer_builder_replace_all(fer_builder* builder, fer_edge* const* results,
                                                  int count);
FER_MUST_CHECK fer_status fer_builder_replace(fer_builder* builder, fer_edge* result);

#endif
