#include "backends/gpu/transfer.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/runtime/transfer.h"

/* Staging comes in two sizes, so that the pool's cache usually has one. */
enum { SMALL_STAGING = 64 << 10, LARGE_STAGING = 2 << 20 };

fer_status fer_gpu_check_process(const fer_gpu* gpu) {
  if (gpu->generation != fer_process_generation()) {
    return fer_fail(FER_DEVICE_FAILED,
                    "%s was opened before the process forked, and cannot be used in the child; "
                    "start workers with \"spawn\", or open the device after the fork",
                    gpu->device.name);
  }
  return FER_OK;
}

static fer_status allocate_buffer(void* context, size_t size, bool staging, void** out_buffer) {
  fer_gpu* gpu = context;
  FER_TRY(fer_gpu_check_process(gpu));
  if (size > gpu->limits.buffer_size) {
    return fer_fail(FER_OUT_OF_MEMORY, "%s takes no buffer above %s", gpu->device.name,
                    fer_bytes_text(gpu->limits.buffer_size).chars);
  }
  fer_gpu_buffer* buffer = NULL;
  FER_TRY(gpu->driver->create_buffer(gpu, size, staging, &buffer));
  *out_buffer = buffer;
  return FER_OK;
}

static void free_buffer(void* context, void* buffer, size_t size) {
  (void)size;
  fer_gpu* gpu = context;
  if (gpu->generation == fer_process_generation()) {
    gpu->driver->destroy_buffer(gpu, buffer);
  }
}

fer_status fer_gpu_new_pool(fer_device* device, uint64_t limit, fer_pool** out_pool) {
  const fer_memory_source source = {.context = device,
                                    .allocate_on_device = allocate_buffer,
                                    .free = free_buffer,
                                    .destroy = fer_release};
  FER_TRY(fer_pool_new(&source, limit, out_pool));
  fer_retain(device);
  return FER_OK;
}

static fer_status copy_now(fer_gpu* gpu, const fer_gpu_range* to, const fer_gpu_range* from) {
  FER_TRY(fer_gpu_check_process(gpu));
  const fer_gpu_command command = {.range_count = 2, .ranges = {*from, *to}};
  fer_gpu_recording* recording = NULL;
  FER_TRY(gpu->driver->record(gpu, &command, 1, false, &recording));
  fer_status status = gpu->driver->submit(gpu, recording);
  if (status == FER_OK) {
    status = gpu->driver->wait(gpu, recording);
  }
  gpu->driver->destroy_recording(gpu, recording);
  return status;
}

static fer_status stage_piece(fer_gpu* gpu, const fer_gpu_range* piece, fer_gpu_buffer* staging,
                              char* host, bool writing) {
  const fer_gpu_range staged = {staging, 0, piece->size};
  if (writing) {
    memcpy(staging->mapped, host, piece->size);
    return copy_now(gpu, piece, &staged);
  }
  FER_TRY(copy_now(gpu, &staged, piece));
  memcpy(host, staging->mapped, piece->size);
  return FER_OK;
}

static fer_status stage(fer_pool* pool, const fer_gpu_range* range, char* host, bool writing) {
  fer_gpu* gpu = fer_pool_device(pool);
  atomic_fetch_add(writing ? &gpu->device.bytes_uploaded : &gpu->device.bytes_downloaded,
                   range->size);
  const size_t piece_size = range->size <= SMALL_STAGING ? SMALL_STAGING : LARGE_STAGING;
  fer_block staging;
  FER_TRY(fer_pool_acquire(pool,
                           (size_t)fer_min((int64_t)piece_size, (int64_t)gpu->limits.buffer_size),
                           FER_FOR_STAGING, &staging));
  fer_status status = FER_OK;
  for (size_t done = 0; done < range->size && status == FER_OK; done += staging.size) {
    const size_t size = (size_t)fer_min((int64_t)staging.size, (int64_t)(range->size - done));
    status = stage_piece(gpu, &(fer_gpu_range){range->buffer, range->offset + done, size},
                         staging.memory, host + done, writing);
  }
  fer_pool_release(pool, &staging);
  return status;
}

fer_status fer_gpu_write(fer_pool* pool, const fer_gpu_range* to, const void* from) {
  return to->size > 0 ? stage(pool, to, (char*)from, true) : FER_OK;
}

fer_status fer_gpu_read(fer_pool* pool, void* to, const fer_gpu_range* from) {
  return from->size > 0 ? stage(pool, from, to, false) : FER_OK;
}

static fer_gpu_range range_of(const fer_tensor* tensor) {
  return (fer_gpu_range){tensor->on_device.buffer, tensor->on_device.offset,
                         fer_tensor_bytes(tensor)};
}

static fer_status copy_through_host(fer_tensor* to, const fer_tensor* from) {
  const fer_gpu* gpu = fer_pool_device(from->on_device.pool);
  const fer_gpu_range source = range_of(from);
  const fer_gpu_range target = range_of(to);
  fer_block bytes;
  FER_TRY(fer_pool_acquire(gpu->host_pool, source.size, FER_FOR_PLANS, &bytes));
  fer_status status = fer_gpu_read(from->on_device.pool, bytes.memory, &source);
  if (status == FER_OK) {
    status = fer_gpu_write(to->on_device.pool, &target, bytes.memory);
  }
  fer_pool_release(gpu->host_pool, &bytes);
  return status;
}

static bool is_image(const fer_tensor* tensor) {
  const fer_gpu_buffer* buffer = tensor->on_device.buffer;
  return buffer != NULL && buffer->opaque;
}

/* An image only ever exchanges all of its bytes with a buffer of its own device. */
static fer_status copy_image(fer_tensor* to, const fer_tensor* from, fer_route* out_route) {
  const fer_tensor* image = is_image(from) ? from : to;
  fer_gpu* gpu = fer_pool_device(image->on_device.pool);
  fer_tensor* between = NULL;
  FER_TRY(fer_tensor_new_in(gpu->host_pool, image->on_device.pool, FER_FOR_SCRATCH, image->dtype,
                            &image->shape, &between));
  const fer_gpu_range pixels = range_of(image);
  const fer_gpu_range bytes = range_of(between);
  fer_status status = image == from ? copy_now(gpu, &bytes, &pixels)
                                    : fer_gpu_copy_tensor(between, from, out_route);
  if (status == FER_OK) {
    status = image == from ? fer_gpu_copy_tensor(to, between, out_route)
                           : copy_now(gpu, &pixels, &bytes);
  }
  fer_release(between);
  return status;
}

fer_status fer_gpu_copy_tensor(fer_tensor* to, const fer_tensor* from, fer_route* out_route) {
  if (is_image(from) || is_image(to)) {
    return copy_image(to, from, out_route);
  }
  const fer_gpu_range source = range_of(from);
  const fer_gpu_range target = range_of(to);
  *out_route = FER_ROUTE_STAGED;
  if (fer_tensor_device(from) == NULL) {
    return fer_gpu_write(to->on_device.pool, &target, from->data);
  }
  if (fer_tensor_device(to) == NULL) {
    return fer_gpu_read(from->on_device.pool, to->data, &source);
  }
  if (fer_tensor_device(to) != fer_tensor_device(from)) {
    return copy_through_host(to, from);
  }
  *out_route = FER_ROUTE_DIRECT;
  return copy_now((fer_gpu*)fer_tensor_device(to), &target, &source);
}

void* fer_gpu_host_address(const fer_tensor* tensor) {
  const fer_gpu_buffer* buffer = tensor->on_device.buffer;
  return buffer->mapped != NULL ? (char*)buffer->mapped + tensor->on_device.offset : NULL;
}
