#include "backends/opencl/backend.h"

#include "backends/opencl/buffer.h"
#include "backends/opencl/discovery.h"
#include "backends/opencl/external.h"
#include "backends/opencl/program.h"
#include "backends/opencl/recording.h"

static fer_status make_queue(const fer_opencl* self, cl_command_queue* out_queue) {
  cl_int code = CL_SUCCESS;
  *out_queue = self->cl->clCreateCommandQueue(self->context, self->id, 0, &code);
  return fer_opencl_check(self, "clCreateCommandQueue", code);
}

/* Gives the device, or after a failure releases it. */
static fer_status conclude(fer_opencl* self, fer_status status, fer_gpu** out_gpu) {
  if (status != FER_OK) {
    fer_release(self);
    return status;
  }
  *out_gpu = &self->gpu;
  return FER_OK;
}

static fer_status make_context_and_queues(fer_opencl* self) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              (cl_context_properties)self->platform, 0};
  cl_int code = CL_SUCCESS;
  self->context = self->cl->clCreateContext(properties, 1, &self->id, NULL, NULL, &code);
  FER_TRY(fer_opencl_check(self, "clCreateContext", code));
  FER_TRY(make_queue(self, &self->queue));
  return make_queue(self, &self->staging_queue);
}

static fer_status create_device(fer_pool* pool, int number, fer_gpu** out_gpu) {
  cl_device_id id = NULL;
  fer_opencl* self = NULL;
  FER_TRY(fer_opencl_find_device(number, &id));
  FER_TRY(fer_opencl_new(pool, number, id, &self));
  return conclude(self, make_context_and_queues(self), out_gpu);
}

static fer_status query_queue(cl_command_queue queue, cl_command_queue_info what, size_t size,
                              void* out_value) {
  const fer_opencl_functions* cl = NULL;
  FER_TRY(fer_opencl_load(&cl));
  return fer_opencl_status("opencl", "clGetCommandQueueInfo",
                           cl->clGetCommandQueueInfo(queue, what, size, out_value, NULL));
}

fer_status fer_opencl_adopt(fer_pool* pool, cl_command_queue queue, fer_gpu** out_gpu) {
  cl_context context = NULL;
  cl_device_id id = NULL;
  cl_command_queue_properties properties = 0;
  FER_TRY(query_queue(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void*)&context));
  FER_TRY(query_queue(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void*)&id));
  FER_TRY(query_queue(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties));
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    return fer_fail(FER_UNSUPPORTED,
                    "the queue executes out of order; give Ferrule an in-order queue of the same "
                    "context, and join the two by events");
  }
  fer_opencl* self = NULL;
  FER_TRY(fer_opencl_new(pool, -1, id, &self));
  self->cl->clRetainContext(context);
  self->cl->clRetainCommandQueue(queue);
  self->context = context;
  self->queue = queue;
  return conclude(self, make_queue(self, &self->staging_queue), out_gpu);
}

static fer_status open_device(fer_pool* pool, int index, fer_device** out_device) {
  return fer_gpu_open(&fer_opencl_backend, index, pool, create_device, out_device);
}

static void close_device(fer_gpu* gpu) {
  const fer_opencl* self = fer_opencl_of(gpu);
  if (self->staging_queue != NULL) {
    self->cl->clFinish(self->staging_queue);
    self->cl->clReleaseCommandQueue(self->staging_queue);
  }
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
    .map = fer_opencl_map,
    .unmap = fer_opencl_unmap,
    .create_pipeline = fer_opencl_create_pipeline,
    .destroy_pipeline = fer_opencl_destroy_pipeline,
    .record = fer_opencl_record,
    .rebind = fer_opencl_rebind,
    .submit = fer_opencl_submit,
    .wait = fer_opencl_wait,
    .enqueue = fer_opencl_enqueue,
    .await = fer_opencl_await,
    .read_times = fer_opencl_read_times,
    .destroy_recording = fer_opencl_destroy_recording,
    .import_memory = fer_opencl_import_memory,
};

const fer_backend fer_opencl_backend = {
    .name = "opencl",
    .open_device = open_device,
    .find_kernel = fer_gpu_find_kernel,
    .passes = fer_gpu_passes,
    .accelerator = &fer_gpu_accelerator,
};
