/* Sharing an OpenCL context, its buffers and its queue with the application. */
#include <inttypes.h>

#include "backends/gpu/transfer.h"
#include "backends/opencl/backend.h"
#include "backends/opencl/buffer.h"
#include "backends/opencl/external.h"
#include "backends/opencl/recording.h"
#include "backends/opencl/wrap.h"
#include "bodies.h"
#include "capi/src/entry.h"
#include "core/runtime/run.h"

static fer_status as_opencl(fer_device* device, const char* what, fer_opencl** out_device) {
  if (device == NULL || device->backend != &fer_opencl_backend) {
    return fer_fail(FER_INVALID_ARGUMENT, "expected an OpenCL %s, got one of \"%s\"", what,
                    device != NULL ? device->name : "cpu");
  }
  *out_device = (fer_opencl*)device;
  return fer_gpu_check_process(&(*out_device)->gpu);
}

/* ---- Devices ---- */

fer_status fer_api_opencl_adopt_device(cl_command_queue queue, fer_device** out_device) {
  fer_pool* pool = NULL;
  fer_gpu* gpu = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_opencl_adopt(pool, queue, &gpu));
  *out_device = &gpu->device;
  return FER_OK;
}

fer_status fer_api_opencl_device_get_info(fer_device* device, fer_opencl_device_info* out_info) {
  fer_opencl* self = NULL;
  FER_TRY(as_opencl(device, "device", &self));
  out_info->platform = self->platform;
  out_info->device = self->id;
  out_info->context = self->context;
  out_info->queue = self->queue;
  out_info->alignment = device->alignment;
  return FER_OK;
}

/* ---- Tensors ---- */

fer_status fer_api_opencl_wrap_buffer(fer_allocator* allocator, cl_mem buffer, uint64_t offset,
                                      fer_dtype dtype, const int64_t* shape, uint64_t shape_count,
                                      fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  return fer_opencl_tensor_over_buffer((fer_pool*)allocator, buffer, offset, dtype, &checked,
                                       out_tensor);
}

fer_status fer_api_opencl_wrap_image(fer_allocator* allocator, cl_mem image,
                                     fer_tensor** out_tensor) {
  return fer_opencl_tensor_over_image((fer_pool*)allocator, image, out_tensor);
}

fer_status fer_api_opencl_tensor_get_range(fer_tensor* tensor, fer_opencl_range_info* out_range) {
  fer_opencl* self = NULL;
  FER_TRY(as_opencl(fer_tensor_device(tensor), "tensor", &self));
  const fer_opencl_buffer* buffer = tensor->on_device.buffer;
  if (buffer->common.opaque) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor is an image, and has no buffer");
  }
  out_range->buffer = buffer->memory;
  out_range->offset = tensor->on_device.offset;
  out_range->size = fer_tensor_bytes(tensor);
  return FER_OK;
}

/* ---- Runs ---- */

fer_status fer_api_opencl_run_enqueue(fer_run* run, const cl_event* waits, uint64_t waits_count,
                                      cl_event* out_done) {
  if (waits_count > CL_UINT_MAX) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRIu64 " events are too many", waits_count);
  }
  for (uint64_t index = 0; index < waits_count; index++) {
    if (waits[index] == NULL) {
      return fer_fail(FER_INVALID_ARGUMENT, "event %" PRIu64 " of those to wait for is NULL",
                      index);
    }
  }
  fer_opencl_sync sync = {.waits = waits, .wait_count = (cl_uint)waits_count};
  FER_TRY(fer_run_enqueue(run, &fer_opencl_backend, &sync));
  *out_done = sync.done;
  return FER_OK;
}

fer_status fer_api_opencl_release_event(cl_event event) {
  const fer_opencl_functions* cl = NULL;
  FER_TRY(fer_opencl_load(&cl));
  return fer_opencl_status("opencl", "clReleaseEvent", cl->clReleaseEvent(event));
}

/* ---- Semaphores ---- */

struct fer_opencl_semaphore {
  fer_object object;
  fer_opencl* device;
  cl_semaphore_khr handle;
};

static void destroy_semaphore(void* argument) {
  fer_opencl_semaphore* semaphore = argument;
  fer_opencl* device = semaphore->device;
  if (semaphore->handle != NULL && device->gpu.generation == fer_process_generation()) {
    device->extensions.clReleaseSemaphoreKHR(semaphore->handle);
  }
  fer_free(semaphore);
  fer_release(device);
}

fer_status fer_api_opencl_semaphore_import(fer_device* device, int32_t descriptor,
                                           fer_opencl_semaphore** out_semaphore) {
  fer_opencl* self = NULL;
  fer_opencl_semaphore* semaphore = NULL;
  FER_TRY(as_opencl(device, "device", &self));
  FER_TRY(fer_allocate(self->gpu.host_pool, sizeof *semaphore, FER_FOR_GRAPH, (void*)&semaphore));
  fer_object_init(&semaphore->object, destroy_semaphore);
  semaphore->device = fer_retain(self);
  const fer_status status = fer_opencl_import_semaphore(self, descriptor, &semaphore->handle);
  if (status != FER_OK) {
    fer_release(semaphore);
    return status;
  }
  *out_semaphore = semaphore;
  return FER_OK;
}

fer_status fer_api_opencl_semaphore_enqueue_wait(fer_opencl_semaphore* semaphore) {
  FER_TRY(fer_gpu_check_process(&semaphore->device->gpu));
  return fer_opencl_enqueue_semaphore(semaphore->device, semaphore->handle, false);
}

fer_status fer_api_opencl_semaphore_enqueue_signal(fer_opencl_semaphore* semaphore) {
  FER_TRY(fer_gpu_check_process(&semaphore->device->gpu));
  return fer_opencl_enqueue_semaphore(semaphore->device, semaphore->handle, true);
}
