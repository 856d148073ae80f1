#include "backends/opencl/loader.h"

#include "core/base/library.h"
#include "core/base/platform.h"
#include "core/base/text.h"

static const char* const library_names[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
#ifdef __ANDROID__
    /* Android has no loader: each vendor ships its driver under a name of its own choice. */
    "libGLES_mali.so",
    "libPVROCL.so",
    "/vendor/lib64/libOpenCL.so",
    "/system/vendor/lib64/libOpenCL.so",
    "/system/lib64/libOpenCL.so",
    "/vendor/lib64/egl/libGLES_mali.so",
    "/system/vendor/lib64/egl/libGLES_mali.so",
    "/vendor/lib64/libPVROCL.so",
#endif
    NULL,
};

#ifdef __ANDROID__
static const char way_out[] = "not every phone offers OpenCL to apps, so try \"vulkan\"";
#else
static const char way_out[] = "install one (ocl-icd-libopencl1 on Debian), and the GPU's driver";
#endif

static fer_opencl_functions functions;
static fer_text why_not_loaded;
static unsigned loading_generation;

static void find_required(const char* name, void* out_pointer) {
  if (why_not_loaded.chars[0] == '\0' &&
      fer_library_find_function(library_names, name, out_pointer) != FER_OK) {
    fer_text_append(why_not_loaded.chars, sizeof why_not_loaded.chars, "%s",
                    fer_error_current()->message);
  }
}

static void load(void) {
  loading_generation = fer_process_generation();
#define FER_FIND(name) find_required(#name, (void*)&functions.name);
  FER_OPENCL_FUNCTIONS(FER_FIND)
#undef FER_FIND
  if (fer_library_find_function(library_names, "clCreateBufferWithProperties",
                                (void*)&functions.clCreateBufferWithProperties) != FER_OK) {
    functions.clCreateBufferWithProperties = NULL;
  }
}

fer_status fer_opencl_load(const fer_opencl_functions** out_functions) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, load);
  if (why_not_loaded.chars[0] != '\0') {
    return fer_fail(FER_DEVICE_FAILED, "no OpenCL 1.2 loader: %s; %s", why_not_loaded.chars,
                    way_out);
  }
  if (loading_generation != fer_process_generation()) {
    return fer_fail(FER_DEVICE_FAILED,
                    "OpenCL was started before the process forked, and cannot be used in the "
                    "child; start workers with \"spawn\", or first use it after the fork");
  }
  *out_functions = &functions;
  return FER_OK;
}

static const char* code_name(cl_int code) {
#define NAMED(code) \
  {                 \
    code, #code     \
  }
  static const struct {
    cl_int code;
    const char* name;
  } names[] = {
      NAMED(CL_DEVICE_NOT_AVAILABLE),
      NAMED(CL_COMPILER_NOT_AVAILABLE),
      NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      NAMED(CL_OUT_OF_RESOURCES),
      NAMED(CL_OUT_OF_HOST_MEMORY),
      NAMED(CL_MEM_COPY_OVERLAP),
      NAMED(CL_BUILD_PROGRAM_FAILURE),
      NAMED(CL_MAP_FAILURE),
      NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      NAMED(CL_INVALID_VALUE),
      NAMED(CL_INVALID_DEVICE),
      NAMED(CL_INVALID_CONTEXT),
      NAMED(CL_INVALID_COMMAND_QUEUE),
      NAMED(CL_INVALID_MEM_OBJECT),
      NAMED(CL_INVALID_WORK_GROUP_SIZE),
      NAMED(CL_INVALID_EVENT_WAIT_LIST),
      NAMED(CL_INVALID_EVENT),
      NAMED(CL_INVALID_OPERATION),
      NAMED(CL_INVALID_BUFFER_SIZE),
      NAMED(CL_INVALID_PROPERTY),
  };
#undef NAMED
  for (size_t index = 0; index < FER_COUNT_OF(names); index++) {
    if (names[index].code == code) {
      return names[index].name;
    }
  }
  return "an error";
}

fer_status fer_opencl_status(const char* device, const char* call, cl_int code) {
  if (code == CL_SUCCESS) {
    return FER_OK;
  }
  /* Drivers allocate when a buffer is first used, so any call may be the one that runs short. */
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
      code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE) {
    return fer_fail(FER_OUT_OF_MEMORY,
                    "%s ran out of memory or resources: %s gave %s (%d); use smaller inputs, set a "
                    "memory limit, or run on the CPU",
                    device, call, code_name(code), code);
  }
  return fer_fail(FER_DEVICE_FAILED, "%s failed: %s gave %s (%d); the CPU can still be used",
                  device, call, code_name(code), code);
}
