#include "backends/opencl/wrap.h"

#include <inttypes.h>

#include "backends/gpu/foreign.h"
#include "backends/opencl/backend.h"
#include "backends/opencl/buffer.h"

enum { PIXEL_BYTES = 4 };

/* What the driver says of the application's object. */
typedef struct facts {
  fer_opencl* device;
  cl_mem memory;
  cl_mem_flags flags;
  size_t size;
} facts;

static fer_status query(const facts* self, cl_mem_info what, size_t size, void* out_value) {
  return fer_opencl_call(self->device, clGetMemObjectInfo, self->memory, what, size, out_value,
                         NULL);
}

static fer_status inspect(fer_pool* pool, cl_mem memory, cl_mem_object_type wanted,
                          facts* out_facts) {
  fer_gpu* gpu = NULL;
  FER_TRY(fer_gpu_of_pool(pool, &fer_opencl_backend, &gpu));
  *out_facts = (facts){.device = fer_opencl_of(gpu), .memory = memory};
  cl_context context = NULL;
  cl_mem_object_type type = 0;
  FER_TRY(query(out_facts, CL_MEM_CONTEXT, sizeof(cl_context), (void*)&context));
  FER_TRY(query(out_facts, CL_MEM_TYPE, sizeof type, &type));
  if (context != out_facts->device->context) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the cl_mem is of another context than %s; adopt a queue of its own context",
                    gpu->device.name);
  }
  if (type != wanted) {
    return fer_fail(FER_INVALID_ARGUMENT, "the cl_mem has the type 0x%x, and is no %s", type,
                    wanted == CL_MEM_OBJECT_BUFFER ? "buffer" : "2D image");
  }
  FER_TRY(query(out_facts, CL_MEM_FLAGS, sizeof out_facts->flags, &out_facts->flags));
  return query(out_facts, CL_MEM_SIZE, sizeof out_facts->size, &out_facts->size);
}

static fer_status retain(const facts* self, size_t size, fer_opencl_buffer** out_buffer) {
  FER_TRY(fer_opencl_buffer_new(&self->device->gpu, size, out_buffer));
  self->device->cl->clRetainMemObject(self->memory);
  (*out_buffer)->memory = self->memory;
  return FER_OK;
}

fer_status fer_opencl_tensor_over_buffer(fer_pool* pool, cl_mem memory, uint64_t offset,
                                         fer_dtype dtype, const fer_shape* shape,
                                         fer_tensor** out_tensor) {
  facts found;
  FER_TRY(inspect(pool, memory, CL_MEM_OBJECT_BUFFER, &found));
  if ((found.flags & CL_MEM_WRITE_ONLY) != 0) {
    return fer_fail(
        FER_INVALID_ARGUMENT,
        "the buffer is CL_MEM_WRITE_ONLY, and kernels read their outputs too; create it "
        "with CL_MEM_READ_WRITE");
  }
  if (offset > found.size) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the offset %" PRIu64 " does not lie within the buffer, which has %zu bytes",
                    offset, found.size);
  }
  fer_opencl_buffer* buffer = NULL;
  FER_TRY(retain(&found, found.size, &buffer));
  const fer_gpu_range rest = {&buffer->common, (size_t)offset, found.size - (size_t)offset};
  FER_TRY(fer_gpu_wrap(pool, &rest, (uintptr_t)memory, dtype, shape, out_tensor));
  (*out_tensor)->read_only = (found.flags & CL_MEM_READ_ONLY) != 0;
  return FER_OK;
}

static fer_status query_image(const facts* self, cl_image_info what, size_t size, void* out_value) {
  return fer_opencl_call(self->device, clGetImageInfo, self->memory, what, size, out_value, NULL);
}

static fer_status check_format(const facts* self) {
  cl_image_format format = {0};
  FER_TRY(query_image(self, CL_IMAGE_FORMAT, sizeof format, &format));
  const cl_channel_order order = format.image_channel_order;
  const cl_channel_type type = format.image_channel_data_type;
  if ((order != CL_RGBA && order != CL_BGRA && order != CL_sRGBA && order != CL_sBGRA) ||
      (type != CL_UNORM_INT8 && type != CL_UNSIGNED_INT8)) {
    return fer_fail(FER_UNSUPPORTED,
                    "the image has the channel order 0x%x and type 0x%x, and is neither RGBA nor "
                    "BGRA in unsigned bytes",
                    order, type);
  }
  return FER_OK;
}

fer_status fer_opencl_tensor_over_image(fer_pool* pool, cl_mem memory, fer_tensor** out_tensor) {
  facts found;
  size_t width = 0;
  size_t height = 0;
  FER_TRY(inspect(pool, memory, CL_MEM_OBJECT_IMAGE2D, &found));
  FER_TRY(check_format(&found));
  FER_TRY(query_image(&found, CL_IMAGE_WIDTH, sizeof width, &width));
  FER_TRY(query_image(&found, CL_IMAGE_HEIGHT, sizeof height, &height));
  fer_opencl_buffer* buffer = NULL;
  FER_TRY(retain(&found, width * height * PIXEL_BYTES, &buffer));
  buffer->common.opaque = true;
  buffer->extent[0] = width;
  buffer->extent[1] = height;
  buffer->extent[2] = 1;
  const fer_shape shape = {.rank = 3, .dims = {(int64_t)height, (int64_t)width, PIXEL_BYTES}};
  return fer_gpu_wrap(pool, &(fer_gpu_range){&buffer->common, 0, buffer->common.size},
                      (uintptr_t)memory, FER_UINT8, &shape, out_tensor);
}
