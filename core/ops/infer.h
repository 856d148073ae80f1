/* Applies an operator's shape rule, in the same way to symbolic and to concrete shapes. */
#ifndef FERRULE_CORE_OPS_INFER_H_
#define FERRULE_CORE_OPS_INFER_H_

#include "core/ops/op.h"

/* Leaves the output shapes unknown if the rule cannot be called. Checks them against the limits.
 * An error names the model inputs that the node's inputs come from. */
fer_status fer_infer_shapes(const fer_inference* inference);

#endif
