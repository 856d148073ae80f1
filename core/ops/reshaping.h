/* What kernels share with the rules of the operators that read or change only a shape. */
#ifndef FERRULE_CORE_OPS_RESHAPING_H_
#define FERRULE_CORE_OPS_RESHAPING_H_

#include "core/ops/op.h"

/* The axes [begin, end) that a Shape node reports of an input of `rank`. */
void fer_shape_node_range(const fer_node* node, int rank, int* out_begin, int* out_end);

#endif
