#include "backends/opencl/buffer.h"

/* Smaller buffers are left to be allocated by their first command. */
enum { SMALLEST_COMMITTED_BUFFER = 1 << 20 };

static fer_status allocate(const fer_opencl* self, fer_opencl_buffer* buffer, bool staging) {
  const size_t size = buffer->common.size;
  const cl_mem_flags flags =
      CL_MEM_READ_WRITE | (staging || self->unified_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
  cl_int code = CL_SUCCESS;
  buffer->memory = self->cl->clCreateBuffer(self->context, flags, size, NULL, &code);
  FER_TRY(fer_opencl_check(self, "clCreateBuffer", code));
  if (staging) {
    buffer->common.mapped =
        self->cl->clEnqueueMapBuffer(self->staging_queue, buffer->memory, CL_TRUE,
                                     CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    return fer_opencl_check(self, "clEnqueueMapBuffer", code);
  }
  if (size < SMALLEST_COMMITTED_BUFFER) {
    return FER_OK;
  }
  /* Makes a lazy driver allocate now, while the pool can still evict and try again. */
  return fer_opencl_call(self, clEnqueueMigrateMemObjects, self->queue, 1, &buffer->memory,
                         CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
}

fer_status fer_opencl_buffer_new(fer_gpu* gpu, size_t size, fer_opencl_buffer** out_buffer) {
  FER_TRY(fer_allocate(gpu->host_pool, sizeof **out_buffer, FER_FOR_GRAPH, (void*)out_buffer));
  (*out_buffer)->common = (fer_gpu_buffer){.serial = fer_gpu_new_serial(), .size = size};
  return FER_OK;
}

fer_status fer_opencl_create_buffer(fer_gpu* gpu, size_t size, bool staging,
                                    fer_gpu_buffer** out_buffer) {
  fer_opencl_buffer* buffer = NULL;
  FER_TRY(fer_opencl_buffer_new(gpu, size, &buffer));
  const fer_status status = allocate(fer_opencl_of(gpu), buffer, staging);
  if (status != FER_OK) {
    fer_opencl_destroy_buffer(gpu, &buffer->common);
    return status;
  }
  *out_buffer = &buffer->common;
  return FER_OK;
}

void fer_opencl_destroy_buffer(fer_gpu* gpu, fer_gpu_buffer* buffer) {
  const fer_opencl* self = fer_opencl_of(gpu);
  cl_mem memory = fer_opencl_memory(buffer);
  if (buffer->mapped != NULL) {
    self->cl->clEnqueueUnmapMemObject(self->staging_queue, memory, buffer->mapped, 0, NULL, NULL);
    self->cl->clFlush(self->staging_queue);
  }
  if (memory != NULL) {
    self->cl->clReleaseMemObject(memory);
  }
  fer_free(buffer);
}

fer_status fer_opencl_map(fer_gpu* gpu, const fer_gpu_range* range, void** out_address) {
  const fer_opencl* self = fer_opencl_of(gpu);
  const fer_opencl_buffer* buffer = (const fer_opencl_buffer*)range->buffer;
  *out_address = NULL;
  if (!self->unified_memory || buffer->imported) {
    return FER_OK;
  }
  cl_int code = CL_SUCCESS;
  *out_address =
      self->cl->clEnqueueMapBuffer(self->queue, buffer->memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                   range->offset, range->size, 0, NULL, NULL, &code);
  return fer_opencl_check(self, "clEnqueueMapBuffer", code);
}

void fer_opencl_unmap(fer_gpu* gpu, fer_gpu_buffer* buffer, void* address) {
  const fer_opencl* self = fer_opencl_of(gpu);
  self->cl->clEnqueueUnmapMemObject(self->queue, fer_opencl_memory(buffer), address, 0, NULL, NULL);
  self->cl->clFlush(self->queue);
}
