#include "backends/opencl/discovery.h"

#include <stdbool.h>
#include <string.h>

#include "core/base/platform.h"
#include "core/base/signals.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, LONGEST_VERSION = 1024 };

typedef enum rank { DISCRETE, INTEGRATED, SOFTWARE, UNUSABLE } rank;

typedef struct device_list {
  cl_device_id ids[MOST_DEVICES];
  cl_uint count;
} device_list;

/* A device that does not answer must not hide the others. */
static rank rank_of(const fer_opencl_functions* cl, cl_device_id id) {
  char version[LONGEST_VERSION] = "";
  cl_device_type type = 0;
  cl_bool compiles = CL_FALSE;
  cl_bool unified = CL_FALSE;
  if (cl->clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version - 1, version, NULL) != CL_SUCCESS ||
      cl->clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL) != CL_SUCCESS ||
      cl->clGetDeviceInfo(id, CL_DEVICE_COMPILER_AVAILABLE, sizeof compiles, &compiles, NULL) !=
          CL_SUCCESS ||
      cl->clGetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL) !=
          CL_SUCCESS ||
      compiles == CL_FALSE || strcmp(version, "OpenCL 1.2") < 0) {
    return UNUSABLE;
  }
  if ((type & CL_DEVICE_TYPE_CPU) != 0) {
    return SOFTWARE;
  }
  return unified != CL_FALSE ? INTEGRATED : DISCRETE;
}

static fer_status list_devices(const fer_opencl_functions* cl, device_list* list) {
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint count = 0;
  const cl_int code = cl->clGetPlatformIDs(MOST_PLATFORMS, platforms, &count);
  if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0)) {
    return fer_fail(FER_DEVICE_FAILED,
                    "the OpenCL loader knows of no driver; install the GPU's, or set "
                    "OCL_ICD_VENDORS to a folder with an .icd file that names it");
  }
  FER_TRY(fer_opencl_status("opencl", "clGetPlatformIDs", code));
  for (cl_uint index = 0; index < count && index < MOST_PLATFORMS; index++) {
    const cl_uint room = MOST_DEVICES - list->count;
    cl_uint found = 0;
    if (room > 0 && cl->clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_ALL, room,
                                       list->ids + list->count, &found) == CL_SUCCESS) {
      list->count += found < room ? found : room;
    }
  }
  return FER_OK;
}

static void list_devices_to_start_drivers(void) {
  const fer_opencl_functions* cl = NULL;
  device_list list = {0};
  if (fer_opencl_load(&cl) == FER_OK) {
    (void)list_devices(cl, &list);
  }
}

/* As it starts, PoCL has LLVM take over SIGSEGV and others, which a Java virtual machine needs. */
static void start_drivers(void) { fer_call_keeping_signals(list_devices_to_start_drivers); }

fer_status fer_opencl_find_device(int number, cl_device_id* out_id) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, start_drivers);
  const fer_opencl_functions* cl = NULL;
  device_list list = {0};
  rank ranks[MOST_DEVICES];
  FER_TRY(fer_opencl_load(&cl));
  FER_TRY(list_devices(cl, &list));
  for (cl_uint index = 0; index < list.count; index++) {
    ranks[index] = rank_of(cl, list.ids[index]);
  }
  int usable = 0;
  for (rank wanted = DISCRETE; wanted < UNUSABLE; wanted++) {
    for (cl_uint index = 0; index < list.count; index++) {
      if (ranks[index] == wanted && usable++ == number) {
        *out_id = list.ids[index];
        return FER_OK;
      }
    }
  }
  return fer_fail(FER_DEVICE_FAILED,
                  "there is no device opencl:%d: the drivers list %u, of which %d can compile "
                  "OpenCL 1.2",
                  number, list.count, usable);
}
