/* Which nodes go to oneDNN rather than to the built-in kernels. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_CHOICE_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_CHOICE_H_

#include "core/graph/graph.h"

/* For a fused convolution or MatMul. */
bool fer_onednn_is_chosen(const fer_node* node);

#endif
