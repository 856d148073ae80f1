/* Finding and describing devices. */
#include <string.h>

#include "backends/cpu/peak.h"
#include "bodies.h"
#include "capi/src/backends.h"
#include "capi/src/entry.h"
#include "core/base/platform.h"

enum { MAX_DEVICE_NUMBER = 1000 };

static fer_status open_device(const fer_backend* backend, int number, fer_device** out_device) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  return backend->open_device(pool, number, out_device);
}

/* A backend numbers its real GPUs first. */
static fer_status open_best(fer_device** out_device) {
  for (const fer_backend* const* backend = fer_backends + 1; *backend != NULL; backend++) {
    fer_device* device = NULL;
    const fer_status status = open_device(*backend, 0, &device);
    if (status == FER_OK && !device->software) {
      *out_device = device;
      return FER_OK;
    }
    fer_release(device);
    FER_TRY(status == FER_DEVICE_FAILED ? FER_OK : status);
  }
  return open_device(fer_host_backend(), 0, out_device);
}

static fer_text kind_list;

static void list_kinds(void) {
  for (const fer_backend* const* backend = fer_backends; *backend != NULL; backend++) {
    fer_text_append(kind_list.chars, sizeof(kind_list.chars), "%s%s",
                    backend > fer_backends ? " " : "", (*backend)->name);
  }
}

const char* fer_api_device_get_kinds(void) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, list_kinds);
  return kind_list.chars;
}

/* Reads what follows a device's kind: nothing, or a colon and a number. */
static bool read_number(const char* text, int* out_number) {
  *out_number = 0;
  if (*text == '\0') {
    return true;
  }
  const char* digit = text + 1;
  for (; *digit >= '0' && *digit <= '9' && *out_number < MAX_DEVICE_NUMBER; digit++) {
    *out_number = (*out_number * 10) + (*digit - '0');
  }
  return digit > text + 1 && *digit == '\0';
}

fer_status fer_api_device_open(const char* name, fer_device** out_device) {
  if (fer_text_equal(name, "auto")) {
    return open_best(out_device);
  }
  const size_t kind_size = strcspn(name, ":");
  fer_text kinds = {""};
  for (const fer_backend* const* backend = fer_backends; *backend != NULL; backend++) {
    const char* kind = (*backend)->name;
    int number = 0;
    if (strlen(kind) == kind_size && memcmp(kind, name, kind_size) == 0 &&
        read_number(name + kind_size, &number)) {
      return open_device(*backend, number, out_device);
    }
    fer_text_append(kinds.chars, sizeof(kinds.chars), "\"%s\", ", kind);
  }
  return fer_fail(FER_DEVICE_FAILED, "there is no device \"%s\"; this build has %sand \"auto\"",
                  name, kinds.chars);
}

/* Opens the devices in turn, until that at `index` or their end. `*out_count` is those passed. */
static fer_status walk_devices(uint64_t index, fer_device** out_device, uint64_t* out_count) {
  const fer_backend* const* backend = fer_backends;
  int number = 0;
  while (*backend != NULL) {
    fer_device* device = NULL;
    const fer_status status = open_device(*backend, number, &device);
    if (status == FER_DEVICE_FAILED) {
      backend++;
      number = 0;
      continue;
    }
    FER_TRY(status);
    if (*out_count == index) {
      *out_device = device;
      break;
    }
    fer_release(device);
    number++;
    ++*out_count;
  }
  return FER_OK;
}

fer_status fer_api_device_get_count(uint64_t* out_count) {
  fer_device* none = NULL;
  return walk_devices(UINT64_MAX, &none, out_count);
}

fer_status fer_api_device_open_at(uint64_t index, fer_device** out_device) {
  uint64_t passed = 0;
  FER_TRY(walk_devices(index, out_device, &passed));
  return *out_device != NULL ? FER_OK : fer_entry_check_index("device", index, passed);
}

fer_status fer_api_device_get_info(fer_device* device, fer_device_info* out_info) {
  out_info->name = device->name;
  out_info->description = device->description;
  out_info->features = device->features;
  out_info->memory = device->memory;
  out_info->software = device->software;
  out_info->bytes_uploaded = atomic_load(&device->bytes_uploaded);
  out_info->bytes_downloaded = atomic_load(&device->bytes_downloaded);
  return FER_OK;
}

fer_status fer_api_device_measure_peak(fer_device* device, int32_t threads, double* out_operations,
                                       double* out_bytes) {
  if (device->backend != fer_host_backend()) {
    return fer_fail(FER_UNSUPPORTED, "the peak of %s cannot be measured; that of \"cpu\" can",
                    device->name);
  }
  fer_pool* pool = NULL;
  fer_threads* workers = NULL;
  FER_TRY(fer_entry_retain_pool(NULL, &pool));
  fer_status status = fer_threads_new(pool, threads, &workers);
  if (status == FER_OK) {
    status = fer_cpu_measure_peak(pool, workers, out_operations, out_bytes);
  }
  fer_release(workers);
  fer_release(pool);
  return status;
}
