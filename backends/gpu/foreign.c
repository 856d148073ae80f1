#include "backends/gpu/foreign.h"

#include "backends/gpu/transfer.h"
#include "core/base/checked.h"

fer_status fer_gpu_of_pool(const fer_pool* pool, const fer_backend* backend, fer_gpu** out_gpu) {
  fer_device* device = fer_pool_device(pool);
  if (device == NULL || device->backend != backend) {
    return fer_fail(FER_INVALID_ARGUMENT, "expected an allocator of a %s device, got one of %s",
                    backend->name, device != NULL ? device->name : "the CPU");
  }
  *out_gpu = (fer_gpu*)device;
  return fer_gpu_check_process(*out_gpu);
}

size_t fer_gpu_padded_size(fer_dtype dtype, const fer_shape* shape) {
  const size_t size = fer_dtype_bytes(dtype, fer_shape_count(shape));
  return fer_round_up(size > 0 ? size : 1, sizeof(uint32_t));
}

static fer_status check_range(const fer_gpu* gpu, const fer_gpu_range* range,
                              const fer_tensor* tensor) {
  if (range->offset % gpu->device.alignment != 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "the offset %zu is misaligned: %s takes multiples of %zu",
                    range->offset, gpu->device.name, gpu->device.alignment);
  }
  const size_t needed = fer_gpu_padded_size(tensor->dtype, &tensor->shape);
  if (range->size < needed && tensor->count > 0) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the range of %zu bytes is too small: %s%s takes %zu, in whole 4-byte words",
                    range->size, fer_dtype_name(tensor->dtype),
                    fer_shape_text(&tensor->shape).chars, needed);
  }
  return FER_OK;
}

static void release_buffer(void* owner) {
  const fer_tensor* tensor = owner;
  fer_gpu* gpu = fer_pool_device(tensor->on_device.pool);
  if (gpu->generation == fer_process_generation()) {
    gpu->driver->destroy_buffer(gpu, tensor->on_device.buffer);
  }
}

fer_status fer_gpu_wrap(fer_pool* pool, const fer_gpu_range* range, uint64_t handle,
                        fer_dtype dtype, const fer_shape* shape, fer_tensor** out_tensor) {
  fer_gpu* gpu = fer_pool_device(pool);
  fer_tensor* tensor = NULL;
  fer_status status = fer_tensor_new_on_device(gpu->host_pool, pool, dtype, shape, &tensor);
  if (status == FER_OK) {
    status = check_range(gpu, range, tensor);
  }
  if (status != FER_OK) {
    fer_release(tensor);
    gpu->driver->destroy_buffer(gpu, range->buffer);
    return status;
  }
  range->buffer->foreign = true;
  tensor->on_device.buffer = range->buffer;
  tensor->on_device.offset = range->offset;
  tensor->on_device.handle = handle;
  tensor->release = release_buffer;
  tensor->owner = tensor;
  *out_tensor = tensor;
  return FER_OK;
}
