#include "backends/gpu/transfer.h"

#include <string.h>

#include "backends/gpu/sharing.h"
#include "core/base/checked.h"
#include "core/runtime/transfer.h"

fer_status fer_gpu_check_process(const fer_gpu* gpu) {
  if (gpu->generation != fer_process_generation()) {
    return fer_fail(FER_DEVICE_FAILED,
                    "%s was opened before the process forked, and cannot be used in the child; "
                    "start workers with \"spawn\", or open the device after the fork",
                    gpu->device.name);
  }
  return FER_OK;
}

static fer_status allocate_buffer(void* context, size_t size, fer_purpose purpose,
                                  void** out_buffer) {
  fer_gpu* gpu = context;
  FER_TRY(fer_gpu_check_process(gpu));
  if (size > gpu->limits.buffer_size) {
    return fer_fail(FER_OUT_OF_MEMORY, "%s takes no buffer above %s", gpu->device.name,
                    fer_bytes_text(gpu->limits.buffer_size).chars);
  }
  fer_gpu_buffer* buffer = NULL;
  if (purpose == FER_FOR_SHARING) {
    FER_TRY(fer_gpu_require_export(gpu));
    FER_TRY(gpu->driver->create_exported(gpu, size, &buffer));
  } else {
    FER_TRY(gpu->driver->create_buffer(gpu, size, purpose == FER_FOR_STAGING, &buffer));
  }
  *out_buffer = buffer;
  return FER_OK;
}

static void free_buffer(void* context, void* buffer, size_t size) {
  (void)size;
  fer_gpu* gpu = context;
  if (gpu->generation == fer_process_generation()) {
    fer_gpu_drop_twin(buffer);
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

fer_status fer_gpu_copy_range(fer_gpu* gpu, const fer_gpu_range* to, const fer_gpu_range* from) {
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
    return fer_gpu_copy_range(gpu, piece, &staged);
  }
  FER_TRY(fer_gpu_copy_range(gpu, &staged, piece));
  memcpy(host, staging->mapped, piece->size);
  return FER_OK;
}

static fer_status acquire_staging(fer_pool* pool, size_t total, fer_block* out_block) {
  const fer_gpu* gpu = fer_pool_device(pool);
  const int64_t size =
      total <= FER_GPU_SMALL_STAGING ? FER_GPU_SMALL_STAGING : FER_GPU_LARGE_STAGING;
  return fer_pool_acquire(pool, (size_t)fer_min(size, (int64_t)gpu->limits.buffer_size),
                          FER_FOR_STAGING, out_block);
}

static fer_status stage(fer_pool* pool, const fer_gpu_range* range, char* host, bool writing) {
  fer_gpu* gpu = fer_pool_device(pool);
  atomic_fetch_add(writing ? &gpu->device.bytes_uploaded : &gpu->device.bytes_downloaded,
                   range->size);
  fer_block staging;
  FER_TRY(acquire_staging(pool, range->size, &staging));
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

fer_gpu_range fer_gpu_part_of(const fer_tensor* tensor, size_t offset, size_t size) {
  return (fer_gpu_range){tensor->on_device.buffer, tensor->on_device.offset + offset, size};
}

static fer_gpu_range range_of(const fer_tensor* tensor) {
  return fer_gpu_part_of(tensor, 0, fer_tensor_bytes(tensor));
}

static fer_status pass_piece(fer_tensor* to, const fer_tensor* from, const fer_gpu_range* staged,
                             size_t offset) {
  fer_gpu* sender = fer_pool_device(from->on_device.pool);
  const fer_gpu_range source = fer_gpu_part_of(from, offset, staged->size);
  const fer_gpu_range target = fer_gpu_part_of(to, offset, staged->size);
  atomic_fetch_add(&sender->device.bytes_downloaded, staged->size);
  FER_TRY(fer_gpu_copy_range(sender, staged, &source));
  return fer_gpu_write(to->on_device.pool, &target, staged->buffer->mapped);
}

static fer_status copy_through_host(fer_tensor* to, const fer_tensor* from) {
  const size_t total = fer_tensor_bytes(from);
  fer_block staging;
  FER_TRY(acquire_staging(from->on_device.pool, total, &staging));
  fer_status status = FER_OK;
  for (size_t done = 0; done < total && status == FER_OK; done += staging.size) {
    const size_t size = (size_t)fer_min((int64_t)staging.size, (int64_t)(total - done));
    status = pass_piece(to, from, &(fer_gpu_range){staging.memory, 0, size}, done);
  }
  fer_pool_release(from->on_device.pool, &staging);
  return status;
}

static fer_status copy_between_devices(fer_tensor* to, const fer_tensor* from,
                                       fer_route* out_route) {
  bool copied = false;
  FER_TRY(fer_gpu_copy_shared(to, from, &copied));
  *out_route = copied ? FER_ROUTE_SHARED : FER_ROUTE_STAGED;
  return copied ? FER_OK : copy_through_host(to, from);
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
  fer_status status = image == from ? fer_gpu_copy_range(gpu, &bytes, &pixels)
                                    : fer_gpu_copy_tensor(between, from, out_route);
  if (status == FER_OK) {
    status = image == from ? fer_gpu_copy_tensor(to, between, out_route)
                           : fer_gpu_copy_range(gpu, &pixels, &bytes);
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
    return copy_between_devices(to, from, out_route);
  }
  *out_route = FER_ROUTE_DIRECT;
  return fer_gpu_copy_range((fer_gpu*)fer_tensor_device(to), &target, &source);
}

void* fer_gpu_host_address(const fer_tensor* tensor) {
  const fer_gpu_buffer* buffer = tensor->on_device.buffer;
  return buffer->mapped != NULL ? (char*)buffer->mapped + tensor->on_device.offset : NULL;
}

typedef struct mapping {
  fer_gpu* gpu;
  fer_gpu_buffer* buffer;
  void* address;
} mapping;

static void end_mapping(void* owner) {
  mapping* self = owner;
  if (self->address != NULL && self->gpu->generation == fer_process_generation()) {
    self->gpu->driver->unmap(self->gpu, self->buffer, self->address);
  }
  fer_free(self);
}

fer_status fer_gpu_map(const fer_tensor* tensor, fer_tensor** out_view) {
  fer_gpu* gpu = (fer_gpu*)fer_tensor_device(tensor);
  *out_view = NULL;
  if (gpu->driver->map == NULL || tensor->count == 0 || is_image(tensor)) {
    return FER_OK;
  }
  const fer_gpu_range range = range_of(tensor);
  mapping* made = NULL;
  FER_TRY(fer_gpu_check_process(gpu));
  FER_TRY(fer_allocate(gpu->host_pool, sizeof *made, FER_FOR_GRAPH, (void*)&made));
  *made = (mapping){.gpu = gpu, .buffer = range.buffer};
  fer_status status = gpu->driver->map(gpu, &range, &made->address);
  if (status == FER_OK && made->address != NULL) {
    status = fer_tensor_new_over(gpu->host_pool, FER_FOR_TENSORS, tensor->dtype, &tensor->shape,
                                 NULL, made->address, out_view);
  }
  if (*out_view == NULL) {
    end_mapping(made);
    return status;
  }
  (*out_view)->release = end_mapping;
  (*out_view)->owner = made;
  return FER_OK;
}
