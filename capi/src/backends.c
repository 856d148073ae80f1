#include "capi/src/backends.h"

#include "backends/cpu/backend.h"
#if FER_WITH_GPU
#include "backends/vulkan/backend.h"
#endif

const fer_backend* const fer_backends[] = {
    &fer_cpu_backend,
#if FER_WITH_GPU
    &fer_vulkan_backend,
#endif
    NULL,
};
