/* Looking a node up in a backend's tables of kernels. */
#ifndef FERRULE_CORE_RUNTIME_KERNEL_TABLE_H_
#define FERRULE_CORE_RUNTIME_KERNEL_TABLE_H_

#include "core/runtime/kernel.h"

/* The first row that accepts the node, or NULL. `families` ends with NULL. */
const fer_kernel* fer_kernel_among(const fer_kernel* const* families, const fer_node* node);

/* The element types that the rows for an operator list; 0 if it has none. */
fer_dtype_set fer_kernel_dtypes_among(const fer_kernel* const* families, const char* op);

#endif
