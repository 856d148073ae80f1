#include "backends/vulkan/external.h"

#include "backends/vulkan/memory.h"
#include "core/base/file.h"

static fer_status require_shared_memory(const fer_vulkan* self, size_t size) {
  FER_TRY(fer_vulkan_require(self, FER_VULKAN_MEMORY_FD, "sharing memory"));
  if (size > self->gpu.limits.buffer_size) {
    return fer_fail(FER_OUT_OF_MEMORY, "%s takes no buffer above %s", self->gpu.device.name,
                    fer_bytes_text(self->gpu.limits.buffer_size).chars);
  }
  return FER_OK;
}

fer_status fer_vulkan_create_exported(fer_gpu* gpu, size_t size, fer_gpu_buffer** out_buffer) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(require_shared_memory(self, size));
  fer_vulkan_block_request request = {.kind = FER_VULKAN_FOR_EXPORT, .size = size};
  return fer_vulkan_buffer_new_alone(self, &request, out_buffer);
}

fer_status fer_vulkan_export_memory(fer_gpu* gpu, fer_gpu_buffer* buffer,
                                    fer_shared_memory* out_memory) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(require_shared_memory(self, 0));
  const fer_vulkan_block* block = ((const fer_vulkan_buffer*)buffer)->block;
  if (block == NULL || block->kind != FER_VULKAN_FOR_EXPORT) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the tensor was not created as exportable; copy it into one that was");
  }
  const VkMemoryGetFdInfoKHR info = {.sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
                                     .memory = block->memory,
                                     .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
  out_memory->size = block->allocation_size;
  return FER_VULKAN_CALL(self, GetMemoryFdKHR, self->handles.device, &info,
                         &out_memory->descriptor);
}

fer_status fer_vulkan_import_memory(fer_gpu* gpu, const fer_shared_memory* memory, size_t size,
                                    fer_gpu_buffer** out_buffer) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(require_shared_memory(self, size));
  fer_vulkan_block_request request = {
      .kind = FER_VULKAN_OF_DESCRIPTOR, .size = size, .allocation_size = memory->size};
  FER_TRY(fer_descriptor_duplicate(memory->descriptor, &request.descriptor));
  const fer_status status = fer_vulkan_buffer_new_alone(self, &request, out_buffer);
  fer_descriptor_close(request.descriptor);
  return status;
}

static const VkSemaphoreTypeCreateInfo as_timeline = {
    .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
    .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};

static bool can_share_semaphores(const fer_vulkan* self, bool timeline) {
  const VkPhysicalDeviceExternalSemaphoreInfo question = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
      .pNext = timeline ? &as_timeline : NULL,
      .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
  VkExternalSemaphoreProperties answer = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
  self->vk.GetPhysicalDeviceExternalSemaphoreProperties(self->handles.physical, &question, &answer);
  return fer_vulkan_has(self->abilities, FER_VULKAN_SEMAPHORE_FD) &&
         fer_vulkan_has(answer.externalSemaphoreFeatures,
                        VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT |
                            VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT);
}

static fer_status require_shared_semaphores(const fer_vulkan* self, bool timeline) {
  FER_TRY(fer_vulkan_require(self, FER_VULKAN_SEMAPHORE_FD, "sharing a semaphore"));
  if (!can_share_semaphores(self, timeline)) {
    return fer_fail(FER_UNSUPPORTED, "%s cannot share a %s semaphore as an opaque file descriptor",
                    self->gpu.device.name, timeline ? "timeline" : "binary");
  }
  return FER_OK;
}

fer_status fer_vulkan_create_semaphore(fer_vulkan* self, bool timeline,
                                       VkSemaphore* out_semaphore) {
  FER_TRY(fer_vulkan_require(self, timeline ? FER_VULKAN_TIMELINES : 0, "a timeline semaphore"));
  VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                .pNext = timeline ? &as_timeline : NULL};
  VkExportSemaphoreCreateInfo exported = {
      .sType = VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
      .handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
  if (can_share_semaphores(self, timeline)) {
    fer_vulkan_chain(&info, &exported);
  }
  return FER_VULKAN_CREATE(self, CreateSemaphore, &info, out_semaphore);
}

fer_status fer_vulkan_export_semaphore(fer_vulkan* self, VkSemaphore semaphore, bool timeline,
                                       int* out_descriptor) {
  FER_TRY(require_shared_semaphores(self, timeline));
  const VkSemaphoreGetFdInfoKHR info = {
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR,
      .semaphore = semaphore,
      .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
  return FER_VULKAN_CALL(self, GetSemaphoreFdKHR, self->handles.device, &info, out_descriptor);
}

fer_status fer_vulkan_import_semaphore(fer_vulkan* self, VkSemaphore semaphore, bool timeline,
                                       int descriptor) {
  FER_TRY(require_shared_semaphores(self, timeline));
  VkImportSemaphoreFdInfoKHR info = {.sType = VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR,
                                     .semaphore = semaphore,
                                     .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
  FER_TRY(fer_descriptor_duplicate(descriptor, &info.fd));
  const fer_status status =
      FER_VULKAN_CALL(self, ImportSemaphoreFdKHR, self->handles.device, &info);
  if (status != FER_OK) {
    fer_descriptor_close(info.fd);
  }
  return status;
}
