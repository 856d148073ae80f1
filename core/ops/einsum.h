/* The equation of an Einsum, resolved against its operands' shapes. */
#ifndef FERRULE_CORE_OPS_EINSUM_H_
#define FERRULE_CORE_OPS_EINSUM_H_

#include "core/graph/attribute.h"

/* An axis is labelled by a number. Those that "..." stands for come first, then the letters. */
enum { FER_EINSUM_LABELS = FER_MAX_RANK + 52, FER_EINSUM_MAX_OPERANDS = 32 };

typedef struct fer_einsum_term {
  int rank;
  uint8_t labels[FER_MAX_RANK];
} fer_einsum_term;

typedef struct fer_einsum {
  int operand_count;
  fer_einsum_term operands[FER_EINSUM_MAX_OPERANDS];
  fer_einsum_term result;
  fer_dim sizes[FER_EINSUM_LABELS]; /* after broadcasting; 1 for a label that is not used */
} fer_einsum;

/* `shapes` has one of known rank for each of the node's inputs, of which it reads at most
 * FER_EINSUM_MAX_OPERANDS. `symbols` may be NULL for concrete shapes. */
FER_MUST_CHECK fer_status fer_einsum_of(const fer_node* node, fer_symbols* symbols,
                                        const fer_shape* const* shapes, fer_einsum* out_einsum);

/* The first axis with `label`, or -1. */
int fer_einsum_find(const fer_einsum_term* term, int label);

/* Whether an analysed Einsum can be written with MatMul, Mul, Transpose and ReduceSum. */
bool fer_einsum_can_expand(const fer_node* node);
fer_status fer_einsum_expand(fer_node* node);

#endif
