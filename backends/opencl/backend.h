/* GPUs through OpenCL 1.2. */
#ifndef FERRULE_BACKENDS_OPENCL_BACKEND_H_
#define FERRULE_BACKENDS_OPENCL_BACKEND_H_

#include "core/runtime/backend.h"

extern const fer_backend fer_opencl_backend;

#endif
