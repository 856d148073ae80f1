/* Questions that rewrites ask about the operands of elementwise nodes. */
#ifndef FERRULE_CORE_PASSES_OPERANDS_H_
#define FERRULE_CORE_PASSES_OPERANDS_H_

#include "core/graph/builder.h"

/* Whether broadcasting with `operand` leaves the shape of `tensor` as it is, on every run. */
bool fer_never_enlarges(const fer_edge* operand, const fer_edge* tensor);

/* Whether `operand` is a constant of one element that does not enlarge `tensor`. */
bool fer_is_scalar_for(const fer_edge* operand, const fer_edge* tensor, double* out_value);

/* If `node`, which may be NULL, only scales a tensor by a constant, and `alpha` stays a normal
 * float when multiplied by that factor, does so and returns the tensor. */
fer_edge* fer_take_scale(const fer_node* node, float* alpha);

/* The other input of a node with two, one of which is `edge`. */
fer_edge* fer_other_operand(const fer_node* node, const fer_edge* edge);

/* The only reader of the output of `node`, if it is a `type` that joins it with a constant. */
fer_node* fer_reader_with_constant(const fer_node* node, const char* type, fer_edge** out_constant);

/* fer_builder_replace() for a new edge, which takes the old one's type so that the rest of the same
 * pass can match on it. */
FER_MUST_CHECK fer_status fer_builder_replace_typed(fer_builder* builder, fer_edge* result);

#endif
