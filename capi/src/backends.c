#include "capi/src/backends.h"

#include "backends/cpu/backend.h"

const fer_backend* const fer_backends[] = {&fer_cpu_backend, NULL};
