/* Finds the nodes that are computed on the host while planning, and not on each run. */
#ifndef FERRULE_CORE_PASSES_SHAPE_ARITHMETIC_H_
#define FERRULE_CORE_PASSES_SHAPE_ARITHMETIC_H_

#include "core/ops/op.h"

/* Sets `at_reshape` on them, throughout a module that is otherwise final. */
fer_status fer_mark_shape_arithmetic(fer_module* module);

/* Whether planning the node needs the contents of that input. */
bool fer_planning_reads(const fer_node* node, int input);

static inline bool fer_node_is_dynamic(const fer_node* node) {
  return (node->op->flags & FER_OP_DYNAMIC) != 0;
}

static inline bool fer_node_reads_contents(const fer_node* node) {
  return (node->op->flags & FER_OP_SHAPE_ONLY) == 0;
}

#endif
