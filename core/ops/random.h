/* What the rule and the kernels of Dropout agree on. */
#ifndef FERRULE_CORE_OPS_RANDOM_H_
#define FERRULE_CORE_OPS_RANDOM_H_

#include "core/graph/graph.h"

/* Whether the node may drop anything. One that cannot is expanded into nothing. */
bool fer_dropout_may_train(const fer_node* node);

#endif
