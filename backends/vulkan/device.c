#include "backends/vulkan/device.h"

#include <string.h>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/external.h"
#include "backends/vulkan/memory.h"
#include "backends/vulkan/pipeline.h"
#include "backends/vulkan/properties.h"
#include "backends/vulkan/submit.h"

enum { MOST_QUEUE_FAMILIES = 32 };

fer_status fer_vulkan_check(fer_vulkan* self, VkResult result, const char* call, void* created) {
  const fer_status status = fer_vulkan_status(result, call);
  if (status == FER_OK) {
    return FER_OK;
  }
  if (created != NULL) {
    memset(created, 0, sizeof(uint64_t));
  }
  if (result == VK_ERROR_DEVICE_LOST) {
    atomic_store(&self->lost, true);
  }
  return fer_fail_within(status, "%s", self->gpu.device.name);
}

fer_status fer_vulkan_require_alive(const fer_vulkan* self) {
  if (atomic_load(&self->lost)) {
    return fer_fail(FER_DEVICE_FAILED,
                    "%s was lost; go on with the CPU, or release all that uses the device and open "
                    "it again",
                    self->gpu.device.name);
  }
  return FER_OK;
}

fer_status fer_vulkan_require(const fer_vulkan* self, uint32_t ability, const char* what) {
  if (!fer_vulkan_has(self->abilities, ability)) {
    return fer_fail(FER_UNSUPPORTED, "%s needs %s, which %s %s", what,
                    fer_vulkan_ability_name(ability), self->gpu.device.name,
                    self->gpu.number < 0 ? "lacks or was created without" : "lacks");
  }
  return fer_vulkan_require_alive(self);
}

void fer_vulkan_lock_queue(fer_vulkan* self) {
  if (self->guard.lock != NULL) {
    self->guard.lock(self->guard.context);
  }
  fer_mutex_lock(&self->queue_lock);
}

void fer_vulkan_unlock_queue(fer_vulkan* self) {
  fer_mutex_unlock(&self->queue_lock);
  if (self->guard.unlock != NULL) {
    self->guard.unlock(self->guard.context);
  }
}

static void close_device(fer_gpu* gpu) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_destroy_spares(self);
  fer_vulkan_destroy_layouts(self);
  if (gpu->number >= 0 && self->handles.device != VK_NULL_HANDLE) {
    self->vk.DestroyDevice(self->handles.device, NULL);
  }
  if (self->guard.destroy != NULL) {
    self->guard.destroy(self->guard.context);
  }
  fer_mutex_destroy(&self->queue_lock);
  fer_mutex_destroy(&self->lock);
}

const fer_gpu_driver fer_vulkan_driver = {
    .close = close_device,
    .create_buffer = fer_vulkan_create_buffer,
    .destroy_buffer = fer_vulkan_destroy_buffer,
    .create_pipeline = fer_vulkan_create_pipeline,
    .destroy_pipeline = fer_vulkan_destroy_pipeline,
    .record = fer_vulkan_record,
    .rebind = fer_vulkan_rebind,
    .submit = fer_vulkan_submit,
    .wait = fer_vulkan_wait,
    .enqueue = fer_vulkan_enqueue,
    .await = fer_vulkan_await,
    .read_times = fer_vulkan_read_times,
    .destroy_recording = fer_vulkan_destroy_recording,
    .create_exported = fer_vulkan_create_exported,
    .export_memory = fer_vulkan_export_memory,
    .import_memory = fer_vulkan_import_memory,
};

/* A device of our own takes the first family that computes: on every known driver the universal
 * one, which an application that borrows the device can also draw with. */
static fer_status settle_queue_family(fer_vulkan* self) {
  VkQueueFamilyProperties families[MOST_QUEUE_FAMILIES];
  uint32_t count = MOST_QUEUE_FAMILIES;
  self->vk.GetPhysicalDeviceQueueFamilyProperties(self->handles.physical, &count, families);
  const bool is_own = self->gpu.number >= 0;
  for (uint32_t index = 0; index < count; index++) {
    if ((families[index].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 &&
        (is_own || index == self->handles.queue_family)) {
      self->handles.queue_family = index;
      self->timestamp_bits = families[index].timestampValidBits;
      return FER_OK;
    }
  }
  if (is_own) {
    return fer_fail(FER_DEVICE_FAILED, "%s has no queue that computes", self->gpu.device.name);
  }
  return fer_fail(FER_INVALID_ARGUMENT,
                  "queue family %u is not one of the device's %u that has VK_QUEUE_COMPUTE_BIT",
                  self->handles.queue_family, count);
}

static fer_status create_logical_device(fer_vulkan* self, const fer_vulkan_request* request) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = self->handles.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &request->features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = request->extension_count,
                                   .ppEnabledExtensionNames = request->extensions};
  VkDevice device = VK_NULL_HANDLE;
  FER_TRY(FER_VULKAN_CALL(self, CreateDevice, self->handles.physical, &info, NULL, &device));
  self->handles.device = device;
  return FER_OK;
}

/* An application may name an extension that it did not enable. */
static void drop_abilities_without_functions(fer_vulkan* self) {
  const fer_vulkan_functions* vk = &self->vk;
  const uint32_t absent =
      (vk->GetMemoryFdKHR == NULL ? FER_VULKAN_MEMORY_FD : 0) |
      (vk->GetSemaphoreFdKHR == NULL ? FER_VULKAN_SEMAPHORE_FD : 0) |
      (vk->GetAndroidHardwareBufferPropertiesANDROID == NULL ? FER_VULKAN_HARDWARE_BUFFERS : 0);
  self->abilities &= ~absent;
  self->gpu.shares_memory = fer_vulkan_has(self->abilities, FER_VULKAN_MEMORY_FD);
}

static fer_status set_up(fer_vulkan* self, uint32_t enabled) {
  fer_vulkan_handles* handles = &self->handles;
  FER_TRY(fer_vulkan_load_for_instance(handles->entry, handles->instance, &self->vk));
  FER_TRY(fer_vulkan_require_version(&self->vk, handles->physical));
  fer_vulkan_request request;
  FER_TRY(fer_vulkan_make_request(&self->vk, handles->physical, self->gpu.host_pool, &request));
  self->abilities = request.abilities & enabled;
  FER_TRY(settle_queue_family(self));
  FER_TRY(fer_vulkan_read_properties(self, request.abilities));
  if (self->gpu.number >= 0) {
    FER_TRY(create_logical_device(self, &request));
  }
  FER_TRY(fer_vulkan_load_for_device(handles->device, &self->vk));
  if (self->gpu.number >= 0) {
    self->vk.GetDeviceQueue(handles->device, handles->queue_family, 0, &handles->queue);
  }
  drop_abilities_without_functions(self);
  return fer_vulkan_create_layouts(self);
}

static fer_status new_device(fer_pool* pool, int number, const fer_vulkan_handles* handles,
                             uint32_t enabled, fer_gpu** out_gpu) {
  fer_gpu* gpu = NULL;
  FER_TRY(
      fer_gpu_new(&fer_vulkan_backend, &fer_vulkan_driver, number, pool, sizeof(fer_vulkan), &gpu));
  fer_vulkan* self = (fer_vulkan*)gpu;
  self->handles = *handles;
  fer_mutex_init(&self->lock);
  fer_mutex_init(&self->queue_lock);
  const fer_status status = set_up(self, enabled);
  if (status != FER_OK) {
    fer_release(gpu);
    return status;
  }
  *out_gpu = gpu;
  return FER_OK;
}

fer_status fer_vulkan_create(fer_pool* pool, int number, const fer_vulkan_handles* handles,
                             fer_gpu** out_gpu) {
  const fer_vulkan_handles start = {
      .entry = handles->entry, .instance = handles->instance, .physical = handles->physical};
  return new_device(pool, number, &start, ~0U, out_gpu);
}

fer_status fer_vulkan_adopt(fer_pool* pool, const fer_vulkan_handles* handles, uint32_t enabled,
                            const fer_vulkan_queue_guard* guard, fer_gpu** out_gpu) {
  FER_TRY(new_device(pool, -1, handles, enabled, out_gpu));
  ((fer_vulkan*)*out_gpu)->guard = *guard;
  return FER_OK;
}
