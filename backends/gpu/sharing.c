#include "backends/gpu/sharing.h"

#include <inttypes.h>
#include <string.h>

#include "backends/gpu/foreign.h"
#include "backends/gpu/transfer.h"
#include "core/base/checked.h"
#include "core/base/file.h"

/* A bridge's size is a power of two between these, so that the pool's cache usually has one. Each
 * piece makes the GPU switch between the two APIs twice, which costs more than copying it. */
enum { SMALLEST_BRIDGE = 1 << 20, LARGEST_BRIDGE = 64 << 20 };

fer_status fer_gpu_require_export(const fer_gpu* gpu) {
  if (gpu->driver->create_exported == NULL) {
    return fer_fail(FER_UNSUPPORTED,
                    "%s cannot export memory; create the tensor with Vulkan, and import it here",
                    gpu->device.name);
  }
  return fer_gpu_check_process(gpu);
}

fer_status fer_gpu_export_tensor(const fer_tensor* tensor, fer_shared_memory* out_memory) {
  fer_gpu* gpu = (fer_gpu*)fer_tensor_device(tensor);
  FER_TRY(fer_gpu_require_export(gpu));
  return gpu->driver->export_memory(gpu, tensor->on_device.buffer, out_memory);
}

fer_status fer_gpu_import_tensor(fer_pool* pool, const fer_shared_memory* memory, uint64_t offset,
                                 fer_dtype dtype, const fer_shape* shape, fer_tensor** out_tensor) {
  fer_gpu* gpu = fer_pool_device(pool);
  FER_TRY(fer_gpu_check_process(gpu));
  const size_t size = fer_gpu_padded_size(dtype, shape);
  if (offset > memory->size || size > memory->size - offset || memory->size > SIZE_MAX / 2) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "%s%s at offset %" PRIu64 " does not lie within the %" PRIu64 " bytes given",
                    fer_dtype_name(dtype), fer_shape_text(shape).chars, offset, memory->size);
  }
  fer_gpu_range range = {.offset = (size_t)offset, .size = size};
  FER_TRY(gpu->driver->import_memory(gpu, memory, range.offset + size, &range.buffer));
  return fer_gpu_wrap(pool, &range, 0, dtype, shape, out_tensor);
}

/* ---- Copies ---- */

/* A block that one device has made, and that the other has opened. */
typedef struct bridge {
  fer_pool* pool; /* of the maker */
  fer_gpu* opener;
  fer_block block;
} bridge;

/* Two APIs need not have the same name for one driver. */
static bool can_bridge(const fer_gpu* maker, const fer_gpu* opener) {
  return maker->driver->create_exported != NULL && maker->shares_memory && opener->shares_memory &&
         memcmp(maker->device_uuid, opener->device_uuid, sizeof maker->device_uuid) == 0 &&
         (maker->driver != opener->driver ||
          memcmp(maker->driver_uuid, opener->driver_uuid, sizeof maker->driver_uuid) == 0);
}

void fer_gpu_drop_twin(fer_gpu_buffer* buffer) {
  if (buffer->twin != NULL) {
    buffer->peer->driver->destroy_buffer(buffer->peer, buffer->twin);
    fer_release(buffer->peer);
    buffer->twin = NULL;
    buffer->peer = NULL;
  }
}

static fer_status open_twin(fer_gpu* maker, fer_gpu_buffer* buffer, fer_gpu* opener) {
  if (buffer->peer == opener) {
    return FER_OK;
  }
  fer_gpu_drop_twin(buffer);
  fer_shared_memory memory;
  FER_TRY(fer_gpu_check_process(opener));
  FER_TRY(maker->driver->export_memory(maker, buffer, &memory));
  const fer_status status =
      opener->driver->import_memory(opener, &memory, buffer->size, &buffer->twin);
  fer_descriptor_close(memory.descriptor);
  FER_TRY(status);
  buffer->peer = fer_retain(opener);
  return FER_OK;
}

/* Where memory is short, a smaller block still does better than the host. */
static fer_status acquire_block(bridge* self, size_t wanted) {
  size_t size = SMALLEST_BRIDGE;
  while (size < wanted && size < LARGEST_BRIDGE) {
    size *= 2;
  }
  fer_status status = FER_OUT_OF_MEMORY;
  for (; status == FER_OUT_OF_MEMORY && size >= SMALLEST_BRIDGE; size /= 2) {
    status = fer_pool_acquire(self->pool, size, FER_FOR_SHARING, &self->block);
  }
  return status;
}

static fer_status raise_bridge(bridge* self, size_t wanted) {
  FER_TRY(acquire_block(self, wanted));
  const fer_status status =
      open_twin(fer_pool_device(self->pool), self->block.memory, self->opener);
  if (status != FER_OK) {
    fer_pool_discard(self->pool, &self->block);
  }
  return status;
}

/* The twin stays with the cached block, since opening it takes longer than a copy. But the cache of
 * one device must not keep another alive that the application may want to destroy. */
static void lower_bridge(bridge* self) {
  if (self->opener->number < 0 && self->opener->driver->create_exported != NULL) {
    fer_gpu_drop_twin(self->block.memory);
  }
  fer_pool_release(self->pool, &self->block);
}

static fer_gpu_range end_of(const bridge* self, const fer_gpu* gpu, size_t size) {
  fer_gpu_buffer* buffer = self->block.memory;
  return (fer_gpu_range){gpu == self->opener ? buffer->twin : buffer, 0, size};
}

static fer_status cross(const bridge* self, fer_tensor* to, const fer_tensor* from) {
  fer_gpu* sender = fer_pool_device(from->on_device.pool);
  fer_gpu* receiver = fer_pool_device(to->on_device.pool);
  const size_t total = fer_tensor_bytes(from);
  for (size_t done = 0; done < total; done += self->block.size) {
    const size_t size = (size_t)fer_min((int64_t)self->block.size, (int64_t)(total - done));
    const fer_gpu_range source = fer_gpu_part_of(from, done, size);
    const fer_gpu_range entrance = end_of(self, sender, size);
    const fer_gpu_range exit = end_of(self, receiver, size);
    const fer_gpu_range target = fer_gpu_part_of(to, done, size);
    FER_TRY(fer_gpu_copy_range(sender, &entrance, &source));
    FER_TRY(fer_gpu_copy_range(receiver, &target, &exit));
  }
  return FER_OK;
}

fer_status fer_gpu_copy_shared(fer_tensor* to, const fer_tensor* from, bool* out_copied) {
  fer_gpu* sender = fer_pool_device(from->on_device.pool);
  fer_gpu* receiver = fer_pool_device(to->on_device.pool);
  bridge way = {0};
  if (can_bridge(sender, receiver)) {
    way = (bridge){.pool = from->on_device.pool, .opener = receiver};
  } else if (can_bridge(receiver, sender)) {
    way = (bridge){.pool = to->on_device.pool, .opener = sender};
  }
  *out_copied = way.pool != NULL && raise_bridge(&way, fer_tensor_bytes(from)) == FER_OK;
  if (!*out_copied) {
    return FER_OK;
  }
  const fer_status status = cross(&way, to, from);
  lower_bridge(&way);
  return status;
}
