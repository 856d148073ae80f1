/* An OpenCL device, with a context and one in-order queue. */
#ifndef FERRULE_BACKENDS_OPENCL_DEVICE_H_
#define FERRULE_BACKENDS_OPENCL_DEVICE_H_

#include "backends/gpu/driver.h"
#include "backends/opencl/loader.h"

/* Set only if the device shares memory, or semaphores. */
typedef struct fer_opencl_extensions {
  clEnqueueAcquireExternalMemObjectsKHR_fn clEnqueueAcquireExternalMemObjectsKHR;
  clEnqueueReleaseExternalMemObjectsKHR_fn clEnqueueReleaseExternalMemObjectsKHR;
  clCreateSemaphoreWithPropertiesKHR_fn clCreateSemaphoreWithPropertiesKHR;
  clReleaseSemaphoreKHR_fn clReleaseSemaphoreKHR;
  clEnqueueWaitSemaphoresKHR_fn clEnqueueWaitSemaphoresKHR;
  clEnqueueSignalSemaphoresKHR_fn clEnqueueSignalSemaphoresKHR;
} fer_opencl_extensions;

typedef struct fer_opencl {
  fer_gpu gpu;
  const fer_opencl_functions* cl;
  cl_platform_id platform;
  cl_device_id id;
  cl_context context;
  cl_command_queue queue;
  /* Maps staging buffers, which must not wait for work that is itself waiting for the host. */
  cl_command_queue staging_queue;
  fer_opencl_extensions extensions;
  bool shares_semaphores;
  bool unified_memory;
  char identity[768]; /* the device and its driver, by name and version */
} fer_opencl;

extern const fer_gpu_driver fer_opencl_driver;

static inline fer_opencl* fer_opencl_of(fer_gpu* gpu) { return (fer_opencl*)gpu; }

FER_MUST_CHECK static inline fer_status fer_opencl_check(const fer_opencl* self, const char* call,
                                                         cl_int code) {
  return fer_opencl_status(self->gpu.device.name, call, code);
}

/* Calls a function that returns its error code, and evaluates to a status. */
#define fer_opencl_call(self, function, ...) \
  fer_opencl_check((self), #function, (self)->cl->function(__VA_ARGS__))
#define fer_opencl_call_extension(self, function, ...) \
  fer_opencl_check((self), #function, (self)->extensions.function(__VA_ARGS__))

/* Makes a device that is described, but has no context or queue yet. */
FER_MUST_CHECK fer_status fer_opencl_new(fer_pool* pool, int number, cl_device_id id,
                                         fer_opencl** out_self);

/* Makes a device of the application's queue and its context, and retains both. */
FER_MUST_CHECK fer_status fer_opencl_adopt(fer_pool* pool, cl_command_queue queue,
                                           fer_gpu** out_gpu);

#endif
