#include "backends/vulkan/memory.h"

#include "core/base/checked.h"

/* Tiny buffers have blocks apart from larger ones, so that they keep little memory from a trim. */
enum {
  TINY_BUFFER = 128 << 10,
  TINY_BUFFERS_BLOCK = 1 << 20,
  SMALL_BUFFER = 2 << 20,
  SMALL_BUFFERS_BLOCK = 8 << 20,
  LEAST_SPACING = 256, /* keeps rows on whole cache lines */
};

static size_t footprint(const fer_vulkan* self, const fer_vulkan_buffer* buffer) {
  return fer_round_up(buffer->base.size,
                      (size_t)fer_max((int64_t)self->gpu.limits.alignment, LEAST_SPACING));
}

static void place(fer_vulkan_buffer* buffer, fer_vulkan_block* block, size_t offset) {
  buffer->block = block;
  buffer->handle = block->buffer;
  buffer->offset = offset;
  buffer->base.mapped = block->mapped != NULL ? block->mapped + offset : NULL;
}

/* Takes the highest gap that is wide enough, which is most often the first that it looks at. */
static bool move_in(const fer_vulkan* self, fer_vulkan_block* block, fer_vulkan_buffer* buffer) {
  const size_t size = footprint(self, buffer);
  if (block->size - block->used < size) {
    return false;
  }
  size_t gap_end = block->size;
  for (fer_vulkan_buffer** link = &block->tenants;; link = &(*link)->next) {
    const size_t gap_start = *link != NULL ? (*link)->offset + footprint(self, *link) : 0;
    if (gap_end - gap_start >= size) {
      place(buffer, block, gap_start);
      buffer->shares_block = true;
      buffer->next = *link;
      *link = buffer;
      block->used += size;
      return true;
    }
    if (*link == NULL) {
      return false;
    }
    gap_end = (*link)->offset;
  }
}

static fer_status find_home(fer_vulkan* self, fer_vulkan_block_request* request,
                            fer_vulkan_buffer* buffer) {
  fer_mutex_lock(&self->lock);
  fer_vulkan_block* block = self->shared_blocks;
  while (block != NULL && !(block->kind == request->kind && block->size == request->size &&
                            move_in(self, block, buffer))) {
    block = block->next;
  }
  fer_mutex_unlock(&self->lock);
  if (block == NULL) {
    FER_TRY(fer_vulkan_block_new(self, request, &block));
    move_in(self, block, buffer);
    fer_mutex_lock(&self->lock);
    block->next = self->shared_blocks;
    self->shared_blocks = block;
    fer_mutex_unlock(&self->lock);
  }
  return FER_OK;
}

/* Returns whether the block is left empty, and is then no longer listed. */
static bool move_out(fer_vulkan* self, const fer_vulkan_buffer* buffer) {
  fer_vulkan_block* block = buffer->block;
  fer_mutex_lock(&self->lock);
  fer_vulkan_buffer** tenant = &block->tenants;
  while (*tenant != buffer) {
    tenant = &(*tenant)->next;
  }
  *tenant = buffer->next;
  block->used -= footprint(self, buffer);
  const bool is_empty = block->tenants == NULL;
  for (fer_vulkan_block** link = &self->shared_blocks; is_empty; link = &(*link)->next) {
    if (*link == block) {
      *link = block->next;
      break;
    }
  }
  fer_mutex_unlock(&self->lock);
  return is_empty;
}

fer_status fer_vulkan_buffer_new(fer_vulkan* self, size_t size, fer_vulkan_buffer** out_buffer) {
  FER_TRY(fer_vulkan_require_alive(self));
  FER_TRY(fer_allocate(self->gpu.host_pool, sizeof **out_buffer, FER_FOR_GRAPH, (void*)out_buffer));
  (*out_buffer)->base = (fer_gpu_buffer){.serial = fer_gpu_new_serial(), .size = size};
  return FER_OK;
}

fer_status fer_vulkan_buffer_new_alone(fer_vulkan* self, fer_vulkan_block_request* request,
                                       fer_gpu_buffer** out_buffer) {
  fer_vulkan_buffer* buffer = NULL;
  fer_vulkan_block* block = NULL;
  FER_TRY(fer_vulkan_buffer_new(self, request->size, &buffer));
  const fer_status status = fer_vulkan_block_new(self, request, &block);
  if (status != FER_OK) {
    fer_free(buffer);
    return status;
  }
  place(buffer, block, 0);
  *out_buffer = &buffer->base;
  return FER_OK;
}

fer_status fer_vulkan_create_buffer(fer_gpu* gpu, size_t size, bool staging,
                                    fer_gpu_buffer** out_buffer) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_block_request request = {
      .kind = staging ? FER_VULKAN_FOR_STAGING : FER_VULKAN_FOR_DEVICE, .size = size};
  if (size > (staging ? TINY_BUFFER : SMALL_BUFFER) || gpu->limits.alignment > TINY_BUFFER) {
    return fer_vulkan_buffer_new_alone(self, &request, out_buffer);
  }
  request.size = size <= TINY_BUFFER ? TINY_BUFFERS_BLOCK : SMALL_BUFFERS_BLOCK;
  fer_vulkan_buffer* buffer = NULL;
  FER_TRY(fer_vulkan_buffer_new(self, size, &buffer));
  const fer_status status = find_home(self, &request, buffer);
  if (status != FER_OK) {
    fer_free(buffer);
    return status;
  }
  *out_buffer = &buffer->base;
  return FER_OK;
}

void fer_vulkan_destroy_buffer(fer_gpu* gpu, fer_gpu_buffer* base) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_buffer* buffer = (fer_vulkan_buffer*)base;
  if (buffer->block != NULL && (!buffer->shares_block || move_out(self, buffer))) {
    fer_vulkan_block_free(self, buffer->block);
  }
  fer_free(buffer);
}
