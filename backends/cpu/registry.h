/* Finds CPU kernels. */
#ifndef FERRULE_BACKENDS_CPU_REGISTRY_H_
#define FERRULE_BACKENDS_CPU_REGISTRY_H_

#include "core/runtime/backend.h"

const fer_kernel* fer_cpu_find_kernel(const fer_place* place, const fer_node* node);

#endif
