/* Helpers for writing operators' rules. */
#ifndef FERRULE_CORE_OPS_RULES_H_
#define FERRULE_CORE_OPS_RULES_H_

#include "core/graph/builder.h"
#include "core/ops/op.h"

/* Fails the node that is being inferred with FER_INVALID_MODEL. */
#define fer_reject(inference, ...) fer_node_fail((inference)->node, FER_INVALID_MODEL, __VA_ARGS__)

/* NULL for an input that is omitted or past the end. */
static inline const fer_fact* fer_input(const fer_inference* inference, int index) {
  return index < inference->node->input_count ? inference->inputs[index] : NULL;
}

/* These two are for an input that is present. */
static inline const fer_shape* fer_input_shape(const fer_inference* inference, int index) {
  return &inference->inputs[index]->type.shape;
}

static inline fer_dtype fer_input_dtype(const fer_inference* inference, int index) {
  return inference->inputs[index]->type.dtype;
}

/* Each does nothing for an output past the end. */
void fer_set_output_shape(const fer_inference* inference, int index, const fer_shape* shape);
void fer_set_output_dtype(const fer_inference* inference, int index, fer_dtype dtype);

/* The number of elements of an input that is present; -1 if that is not known. */
int64_t fer_input_count(const fer_inference* inference, int index);

/* An element of an integer input, at a position below its count: a number, an expression, or
 * FER_DIM_UNKNOWN. */
fer_dim fer_input_element(const fer_inference* inference, int index, int64_t position);

/* A short integer input, such as axes, pads or a shape. */
typedef struct fer_list {
  int count;  /* 0 if omitted, -1 if not known */
  bool known; /* whether the count and every item are */
  fer_dim items[2 * FER_MAX_RANK];
} fer_list;

/* Fails if the input has a rank above 1, or is too long. */
fer_status fer_input_list(const fer_inference* inference, int index, fer_list* out_list);

/* Each fails unless the input, which `what` names in the message, is omitted or as required. */
fer_status fer_require_rank(const fer_inference* inference, int index, const char* what, int rank);
fer_status fer_require_scalar(const fer_inference* inference, int index, const char* what);
fer_status fer_require_shape(const fer_inference* inference, int index, const char* what,
                             const fer_shape* shape);

/* Turns an axis in [-rank, rank) into one in [0, rank), or fails. */
fer_status fer_resolve_axis(const fer_node* node, int64_t axis, int rank, int* out_axis);

/* Reads a dtype from an INT attribute, and fails on an invalid one. */
fer_status fer_node_dtype(const fer_node* node, const char* name, fer_dtype fallback,
                          fer_dtype* out_dtype);

/* The product of the dimensions in [begin, end). */
fer_dim fer_dims_product(const fer_inference* inference, const fer_shape* shape, int begin,
                         int end);

/* NumPy's broadcasting. `out_shape` may be one of the operands. */
fer_status fer_broadcast(const fer_inference* inference, const fer_shape* a, const fer_shape* b,
                         fer_shape* out_shape);

/* Fails unless the input is omitted, or broadcasts to `shape` without enlarging it. */
fer_status fer_require_broadcast_to(const fer_inference* inference, int index, const char* what,
                                    const fer_shape* shape);

/* Whole rules: output 0 has input 0's shape; or that of all inputs broadcast together. */
fer_status fer_shape_like_input(const fer_inference* inference);
fer_status fer_shape_of_broadcast(const fer_inference* inference);

#endif
