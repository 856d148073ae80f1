#include "backends/opencl/external.h"

#include <string.h>

#include "backends/opencl/buffer.h"
#include "core/base/file.h"

static bool find(const fer_opencl* self, const char* name, void* out_pointer) {
  void* address = self->cl->clGetExtensionFunctionAddressForPlatform(self->platform, name);
  memcpy(out_pointer, (const void*)&address, sizeof address);
  return address != NULL;
}

#define FIND(self, name) find((self), #name, (void*)&(self)->extensions.name)

void fer_opencl_enable_shared_memory(fer_opencl* self) {
  fer_gpu* gpu = &self->gpu;
  gpu->shares_memory =
      self->cl->clCreateBufferWithProperties != NULL &&
      FIND(self, clEnqueueAcquireExternalMemObjectsKHR) &&
      FIND(self, clEnqueueReleaseExternalMemObjectsKHR) &&
      self->cl->clGetDeviceInfo(self->id, CL_DEVICE_UUID_KHR, sizeof gpu->device_uuid,
                                gpu->device_uuid, NULL) == CL_SUCCESS;
}

void fer_opencl_enable_shared_semaphores(fer_opencl* self) {
  self->shares_semaphores =
      FIND(self, clCreateSemaphoreWithPropertiesKHR) && FIND(self, clReleaseSemaphoreKHR) &&
      FIND(self, clEnqueueWaitSemaphoresKHR) && FIND(self, clEnqueueSignalSemaphoresKHR);
}

/* The driver takes a descriptor over only if the import succeeds. */
static fer_status conclude_import(const fer_opencl* self, const char* call, cl_int code,
                                  int descriptor) {
  if (code != CL_SUCCESS) {
    fer_descriptor_close(descriptor);
  }
  return fer_opencl_check(self, call, code);
}

static fer_status open_memory(const fer_opencl* self, const fer_shared_memory* memory,
                              cl_mem* out_memory) {
  int descriptor = -1;
  FER_TRY(fer_descriptor_duplicate(memory->descriptor, &descriptor));
  const cl_mem_properties properties[] = {
      CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, (cl_mem_properties)descriptor,
      CL_MEM_DEVICE_HANDLE_LIST_KHR,           (uintptr_t)self->id,
      CL_MEM_DEVICE_HANDLE_LIST_END_KHR,       0};
  cl_int code = CL_SUCCESS;
  *out_memory = self->cl->clCreateBufferWithProperties(self->context, properties, CL_MEM_READ_WRITE,
                                                       (size_t)memory->size, NULL, &code);
  return conclude_import(self, "clCreateBufferWithProperties", code, descriptor);
}

fer_status fer_opencl_import_memory(fer_gpu* gpu, const fer_shared_memory* memory, size_t size,
                                    fer_gpu_buffer** out_buffer) {
  if (!gpu->shares_memory) {
    return fer_fail(FER_UNSUPPORTED,
                    "importing memory needs cl_khr_external_memory_opaque_fd and "
                    "cl_khr_device_uuid, which %s lacks; copy the tensor instead",
                    gpu->device.name);
  }
  fer_opencl_buffer* buffer = NULL;
  FER_TRY(fer_opencl_buffer_new(gpu, size, &buffer));
  buffer->imported = true;
  const fer_status status = open_memory(fer_opencl_of(gpu), memory, &buffer->memory);
  if (status != FER_OK) {
    fer_free(buffer);
    return status;
  }
  *out_buffer = &buffer->common;
  return FER_OK;
}

fer_status fer_opencl_import_semaphore(fer_opencl* self, int descriptor,
                                       cl_semaphore_khr* out_semaphore) {
  if (!self->shares_semaphores) {
    return fer_fail(FER_UNSUPPORTED,
                    "importing a semaphore needs cl_khr_external_semaphore_opaque_fd, which %s "
                    "lacks; wait on the host instead",
                    self->gpu.device.name);
  }
  int duplicate = -1;
  FER_TRY(fer_descriptor_duplicate(descriptor, &duplicate));
  const cl_semaphore_properties_khr properties[] = {
      CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR, CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR,
      (cl_semaphore_properties_khr)duplicate, 0};
  cl_int code = CL_SUCCESS;
  *out_semaphore =
      self->extensions.clCreateSemaphoreWithPropertiesKHR(self->context, properties, &code);
  return conclude_import(self, "clCreateSemaphoreWithPropertiesKHR", code, duplicate);
}

fer_status fer_opencl_enqueue_semaphore(fer_opencl* self, cl_semaphore_khr semaphore,
                                        bool signals) {
  FER_TRY(signals ? fer_opencl_call_extension(self, clEnqueueSignalSemaphoresKHR, self->queue, 1,
                                              &semaphore, NULL, 0, NULL, NULL)
                  : fer_opencl_call_extension(self, clEnqueueWaitSemaphoresKHR, self->queue, 1,
                                              &semaphore, NULL, 0, NULL, NULL));
  return fer_opencl_call(self, clFlush, self->queue);
}
