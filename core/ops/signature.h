/* Fits a node to its operator's signature. */
#ifndef FERRULE_CORE_OPS_SIGNATURE_H_
#define FERRULE_CORE_OPS_SIGNATURE_H_

#include "core/ops/op.h"

/* Drops omitted inputs and outputs past those that the operator has, so that no rule meets them. */
void fer_drop_spare_operands(fer_node* node);

#endif
