#include "capi/src/backends.h"

#include "backends/cpu/backend.h"
#if FER_WITH_GPU
#include "backends/opencl/backend.h"
#include "backends/vulkan/backend.h"
#endif

const fer_backend* const fer_backends[] = {
    &fer_cpu_backend,
#if FER_WITH_GPU
    &fer_vulkan_backend,
    &fer_opencl_backend,
#endif
    NULL,
};
