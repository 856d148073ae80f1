/* What kernels and rewrites share with the rules of the operators that rearrange elements. */
#ifndef FERRULE_CORE_OPS_MOVEMENT_H_
#define FERRULE_CORE_OPS_MOVEMENT_H_

#include "core/ops/lists.h"

/* For each output axis of a Transpose, the input axis that it takes. */
fer_status fer_transpose_order(const fer_node* node, int rank, fer_axis_list* out_order);

#endif
