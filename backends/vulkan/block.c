#include "backends/vulkan/block.h"

enum {
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  /* Any other property needs a feature, or serves images only. */
  ORDINARY = LOCAL | MAPPABLE | CACHED,
  OPAQUE_FD = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
  HARDWARE_BUFFER = VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID,
};

/* Among types that have the wanted properties, drivers list the plainest first. So a discrete GPU's
 * small mappable window is not used up. */
static fer_status choose_type(const fer_vulkan* self, const fer_vulkan_block* block,
                              uint32_t allowed, uint32_t* out_type) {
  static const uint32_t for_staging[] = {MAPPABLE | CACHED, MAPPABLE, MAPPABLE};
  static const uint32_t for_unified[] = {LOCAL | MAPPABLE | CACHED, LOCAL | MAPPABLE, LOCAL};
  static const uint32_t for_discrete[] = {LOCAL, 0, 0};
  const uint32_t* wishes =
      self->unified && !fer_vulkan_block_is_external(block) ? for_unified : for_discrete;
  wishes = block->kind == FER_VULKAN_FOR_STAGING ? for_staging : wishes;
  for (size_t wish = 0; wish < FER_COUNT_OF(for_staging); wish++) {
    for (uint32_t type = 0; type < self->memory.memoryTypeCount; type++) {
      const uint32_t flags = self->memory.memoryTypes[type].propertyFlags;
      if ((allowed & (1U << type)) != 0 && fer_vulkan_has(flags, wishes[wish]) &&
          fer_vulkan_has(ORDINARY, flags)) {
        *out_type = type;
        return FER_OK;
      }
    }
  }
  return fer_fail(FER_DEVICE_FAILED, "%s has no kind of memory for a buffer",
                  self->gpu.device.name);
}

static fer_status create_buffer(fer_vulkan* self, fer_vulkan_block* block) {
  const VkExternalMemoryBufferCreateInfo external = {
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
      .handleTypes = block->kind == FER_VULKAN_OF_HARDWARE_BUFFER ? HARDWARE_BUFFER : OPAQUE_FD};
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .pNext = fer_vulkan_block_is_external(block) ? &external : NULL,
                                   .size = block->size,
                                   .usage = FER_VULKAN_BUFFER_USAGE};
  return FER_VULKAN_CREATE(self, CreateBuffer, &info, &block->buffer);
}

static fer_status allocate(fer_vulkan* self, fer_vulkan_block* block, uint32_t type,
                           const fer_vulkan_block_request* request) {
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               .allocationSize = block->allocation_size,
                               .memoryTypeIndex = type};
  VkExportMemoryAllocateInfo exported = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                         .handleTypes = OPAQUE_FD};
  VkImportMemoryFdInfoKHR imported = {.sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR,
                                      .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
                                      .fd = request->descriptor};
  VkImportAndroidHardwareBufferInfoANDROID hardware = {
      .sType = VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID,
      .buffer = request->hardware_buffer};
  VkMemoryDedicatedAllocateInfo dedicated = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, .buffer = block->buffer};
  void* const origins[] = {[FER_VULKAN_FOR_EXPORT] = &exported,
                           [FER_VULKAN_OF_DESCRIPTOR] = &imported,
                           [FER_VULKAN_OF_HARDWARE_BUFFER] = &hardware};
  if (origins[block->kind] != NULL) {
    fer_vulkan_chain(&info, origins[block->kind]);
  }
  if (fer_vulkan_block_is_external(block) && self->export_dedicated) {
    fer_vulkan_chain(&info, &dedicated);
  }
  return FER_VULKAN_CREATE(self, AllocateMemory, &info, &block->memory);
}

static fer_status fill(fer_vulkan* self, fer_vulkan_block_request* request,
                       fer_vulkan_block* block) {
  VkDevice device = self->handles.device;
  FER_TRY(create_buffer(self, block));
  VkMemoryRequirements needs;
  self->vk.GetBufferMemoryRequirements(device, block->buffer, &needs);
  block->allocation_size =
      block->kind >= FER_VULKAN_OF_DESCRIPTOR ? request->allocation_size : needs.size;
  if (block->allocation_size < needs.size) {
    return fer_fail(FER_INVALID_ARGUMENT, "the memory has %llu bytes, and the buffer needs %llu",
                    (unsigned long long)block->allocation_size, (unsigned long long)needs.size);
  }
  uint32_t type = 0;
  FER_TRY(choose_type(self, block, needs.memoryTypeBits & ~request->barred_types, &type));
  FER_TRY(allocate(self, block, type, request));
  request->descriptor = -1;
  FER_TRY(FER_VULKAN_CALL(self, BindBufferMemory, device, block->buffer, block->memory, 0));
  if (!fer_vulkan_has(self->memory.memoryTypes[type].propertyFlags, MAPPABLE)) {
    return FER_OK;
  }
  return FER_VULKAN_CALL(self, MapMemory, device, block->memory, 0, VK_WHOLE_SIZE, 0,
                         (void**)&block->mapped);
}

fer_status fer_vulkan_block_new(fer_vulkan* self, fer_vulkan_block_request* request,
                                fer_vulkan_block** out_block) {
  fer_vulkan_block* block = NULL;
  FER_TRY(fer_allocate(self->gpu.host_pool, sizeof *block, FER_FOR_GRAPH, (void*)&block));
  block->kind = request->kind;
  block->size = request->size;
  const fer_status status = fill(self, request, block);
  if (status != FER_OK) {
    fer_vulkan_block_free(self, block);
    return status;
  }
  *out_block = block;
  return FER_OK;
}

void fer_vulkan_block_free(fer_vulkan* self, fer_vulkan_block* block) {
  self->vk.DestroyBuffer(self->handles.device, block->buffer, NULL);
  self->vk.FreeMemory(self->handles.device, block->memory, NULL);
  fer_free(block);
}
