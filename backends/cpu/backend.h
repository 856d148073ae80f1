/* The CPU backend. It runs every operator, so any placement can fall back to it. */
#ifndef FERRULE_BACKENDS_CPU_BACKEND_H_
#define FERRULE_BACKENDS_CPU_BACKEND_H_

#include "core/runtime/backend.h"

extern const fer_backend fer_cpu_backend;

/* Whether some kernel is registered for the operator, and the dtypes that its kernels take. */
bool fer_cpu_kernel_dtypes(const char* op, fer_dtype_set* out_dtypes);

#endif
