#include "backends/opencl/backend.h"

#include "backends/opencl/buffer.h"
#include "backends/opencl/discovery.h"
#include "backends/opencl/program.h"
#include "backends/opencl/recording.h"

static fer_status make_context_and_queue(fer_opencl* self) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              (cl_context_properties)self->platform, 0};
  cl_int code = CL_SUCCESS;
  self->context = self->cl->clCreateContext(properties, 1, &self->id, NULL, NULL, &code);
  FER_TRY(fer_opencl_check(self, "clCreateContext", code));
  self->queue = self->cl->clCreateCommandQueue(self->context, self->id, 0, &code);
  return fer_opencl_check(self, "clCreateCommandQueue", code);
}

static fer_status create_device(fer_pool* pool, int number, fer_gpu** out_gpu) {
  cl_device_id id = NULL;
  fer_opencl* self = NULL;
  FER_TRY(fer_opencl_find_device(number, &id));
  FER_TRY(fer_opencl_new(pool, number, id, &self));
  const fer_status status = make_context_and_queue(self);
  if (status != FER_OK) {
    fer_release(self);
    return status;
  }
  *out_gpu = &self->gpu;
  return FER_OK;
}

static fer_status open_device(fer_pool* pool, int index, fer_device** out_device) {
  return fer_gpu_open(&fer_opencl_backend, index, pool, create_device, out_device);
}

static void close_device(fer_gpu* gpu) {
  const fer_opencl* self = fer_opencl_of(gpu);
  if (self->queue != NULL) {
    /* Unmaps may be under way. An application's queue may also hold work that waits for it. */
    if (gpu->number >= 0) {
      self->cl->clFinish(self->queue);
    }
    self->cl->clReleaseCommandQueue(self->queue);
  }
  if (self->context != NULL) {
    self->cl->clReleaseContext(self->context);
  }
}

const fer_gpu_driver fer_opencl_driver = {
    .close = close_device,
    .create_buffer = fer_opencl_create_buffer,
    .destroy_buffer = fer_opencl_destroy_buffer,
    .create_pipeline = fer_opencl_create_pipeline,
    .destroy_pipeline = fer_opencl_destroy_pipeline,
    .record = fer_opencl_record,
    .rebind = fer_opencl_rebind,
    .submit = fer_opencl_submit,
    .wait = fer_opencl_wait,
    .read_times = fer_opencl_read_times,
    .destroy_recording = fer_opencl_destroy_recording,
};

const fer_backend fer_opencl_backend = {
    .name = "opencl",
    .open_device = open_device,
    .find_kernel = fer_gpu_find_kernel,
    .passes = fer_gpu_passes,
    .accelerator = &fer_gpu_accelerator,
};
