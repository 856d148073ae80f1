/* Phrases that expansions share, on top of builder.h. A "size" is an int64 edge of shape [1], so
 * that all of these work whether or not shapes are known. */
#ifndef FERRULE_CORE_OPS_COMPOSE_H_
#define FERRULE_CORE_OPS_COMPOSE_H_

#include "core/ops/rules.h"

/* Sets an attribute of the node that produces `edge`, and returns `edge`. */
fer_edge* fer_with_integer(fer_builder* builder, fer_edge* edge, const char* name, int64_t value);
fer_edge* fer_with_float(fer_builder* builder, fer_edge* edge, const char* name, float value);

/* Gives the producer of `edge` the anchor's attributes of the NULL-terminated `names`. */
fer_edge* fer_with_attributes(fer_builder* builder, fer_edge* edge, const char* const* names);

/* The size of one axis, which may be negative. */
fer_edge* fer_compose_size(fer_builder* builder, fer_edge* input, int64_t axis);

/* 0, 1, ... up to a size, as int64. */
fer_edge* fer_compose_positions(fer_builder* builder, fer_edge* size);

/* The range between two sizes on one axis. */
fer_edge* fer_compose_slice(fer_builder* builder, fer_edge* input, int64_t axis, fer_edge* begin,
                            fer_edge* end);

/* One position on one axis, which is dropped. */
fer_edge* fer_compose_pick(fer_builder* builder, fer_edge* input, int64_t axis, int64_t position);

/* `input + term`, or just `input` if `term` is NULL. */
fer_edge* fer_compose_add(fer_builder* builder, fer_edge* input, fer_edge* term);

/* An input of the anchor as float32; NULL if it is omitted. */
fer_edge* fer_compose_float_input(fer_builder* builder, int index);

/* fer_compose_join(&builder, axis, a, b) */
#define fer_compose_join(builder, axis, ...) \
  fer_with_integer((builder), fer_build((builder), "Concat", __VA_ARGS__), "axis", (axis))

/* fer_compose_reshape(&builder, x, batch, width), from sizes or lists of them. */
#define fer_compose_reshape(builder, input, ...)                                             \
  fer_with_integer(                                                                          \
      (builder),                                                                             \
      fer_build((builder), "Reshape", (input), fer_compose_join((builder), 0, __VA_ARGS__)), \
      "allowzero", 1)

/* fer_compose_permute(&builder, x, 0, 2, 1) */
#define fer_compose_permute(builder, input, ...)                    \
  fer_build_transpose((builder), (input), (int64_t[]){__VA_ARGS__}, \
                      sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* [batch, length, heads * width] to [batch, heads, length, width], and back. */
fer_edge* fer_compose_split_heads(fer_builder* builder, fer_edge* input, int64_t heads);
fer_edge* fer_compose_merge_heads(fer_builder* builder, fer_edge* input);

/* The rank of an input of a node that is being expanded. Fails if it is not known. */
FER_MUST_CHECK fer_status fer_expansion_rank(const fer_node* node, int index, int* out_rank);

/* Reads an INT attribute that counts heads or the like, and fails unless it is at least 1. */
FER_MUST_CHECK fer_status fer_node_positive(const fer_node* node, const char* name,
                                            int64_t* out_value);

#endif
