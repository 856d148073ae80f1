/* Readers turn every Constant node into a constant edge, so this row only lists the operator. */
#include "core/ops/families.h"

const fer_op fer_constant_ops[] = {
    {.type = "Constant", .inputs = "", .outputs = "tensor"},
    {0},
};
