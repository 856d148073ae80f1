#include "capi/src/backends.h"

#include "backends/cpu/backend.h"

const fer_backend* const fer_backends[] = {&fer_cpu_backend, NULL};

fer_status fer_require_host(const fer_device* device, const char* what) {
  if (device != NULL && device->backend != fer_host_backend()) {
    return fer_fail(FER_UNSUPPORTED, "device \"%s\" has no %s", device->name, what);
  }
  return FER_OK;
}
