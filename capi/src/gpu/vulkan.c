/* Sharing a Vulkan device, its buffers and its queue with the application. */
#include <inttypes.h>
#include <string.h>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/external.h"
#include "backends/vulkan/hardware_buffer.h"
#include "backends/vulkan/memory.h"
#include "backends/vulkan/properties.h"
#include "backends/vulkan/submit.h"
#include "backends/vulkan/wrap.h"
#include "bodies.h"
#include "capi/src/entry.h"
#include "core/runtime/run.h"

static fer_status as_vulkan(fer_device* device, const char* what, fer_vulkan** out_device) {
  if (device == NULL || device->backend != &fer_vulkan_backend) {
    return fer_fail(FER_INVALID_ARGUMENT, "expected a Vulkan %s, got one of \"%s\"", what,
                    device != NULL ? device->name : "cpu");
  }
  *out_device = (fer_vulkan*)device;
  return FER_OK;
}

/* ---- Devices ---- */

struct fer_vulkan_wishes {
  fer_object object;
  fer_vulkan_request request;
};

fer_status fer_api_vulkan_wishes_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                        VkInstance instance, VkPhysicalDevice physical_device,
                                        fer_vulkan_wishes** out_wishes) {
  fer_pool* pool = NULL;
  fer_vulkan_functions vk;
  fer_vulkan_wishes* wishes = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_vulkan_load_for_instance(get_instance_proc_addr, instance, &vk));
  FER_TRY(fer_vulkan_require_version(&vk, physical_device));
  FER_TRY(fer_allocate(pool, sizeof *wishes, FER_FOR_GRAPH, (void*)&wishes));
  fer_object_init(&wishes->object, fer_free);
  const fer_status status = fer_vulkan_make_request(&vk, physical_device, pool, &wishes->request);
  if (status != FER_OK) {
    fer_release(wishes);
    return status;
  }
  *out_wishes = wishes;
  return FER_OK;
}

fer_status fer_api_vulkan_wishes_get_info(fer_vulkan_wishes* wishes,
                                          fer_vulkan_wishes_info* out_info) {
  const fer_vulkan_request* request = &wishes->request;
  out_info->extensions = request->extensions;
  out_info->extensions_count = request->extension_count;
  out_info->features = request->feature_names;
  out_info->features_count = request->feature_count;
  out_info->feature_chain = &wishes->request.features;
  return FER_OK;
}

static uint32_t abilities_named(const char* words) {
  uint32_t found = 0;
  while (words != NULL && *words != '\0') {
    const size_t size = strcspn(words, " ");
    fer_text name = {""};
    fer_text_append(name.chars, sizeof name.chars, "%.*s", (int)size, words);
    found |= fer_vulkan_ability_named(name.chars);
    words += size + (words[size] == ' ');
  }
  return found;
}

fer_status fer_api_vulkan_adopt_device(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                       VkInstance instance, VkPhysicalDevice physical_device,
                                       VkDevice logical_device, int32_t queue_family, VkQueue queue,
                                       const VkDeviceCreateInfo* create_info, const char* enabled,
                                       fer_vulkan_lock_callback lock,
                                       fer_vulkan_lock_callback unlock,
                                       fer_release_callback release, void* context,
                                       fer_device** out_device) {
  if ((lock == NULL) != (unlock == NULL)) {
    return fer_entry_refuse("fer_vulkan_adopt_device", "give both lock and unlock, or neither");
  }
  const fer_vulkan_handles handles = {get_instance_proc_addr, instance, physical_device,
                                      logical_device,         queue,    (uint32_t)queue_family};
  const uint32_t abilities = abilities_named(enabled) |
                             (create_info != NULL ? fer_vulkan_abilities_enabled(create_info) : 0);
  fer_pool* pool = NULL;
  fer_gpu* gpu = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_vulkan_adopt(pool, &handles, abilities,
                           &(fer_vulkan_queue_guard){context, lock, unlock, release}, &gpu));
  *out_device = &gpu->device;
  return FER_OK;
}

fer_status fer_api_vulkan_device_get_info(fer_device* device, fer_vulkan_device_info* out_info) {
  fer_vulkan* self = NULL;
  FER_TRY(as_vulkan(device, "device", &self));
  out_info->get_instance_proc_addr = self->handles.entry;
  out_info->instance = self->handles.instance;
  out_info->physical_device = self->handles.physical;
  out_info->device = self->handles.device;
  out_info->queue_family = (int32_t)self->handles.queue_family;
  out_info->queue = self->handles.queue;
  out_info->alignment = device->alignment;
  return FER_OK;
}

fer_status fer_api_vulkan_device_lock_queue(fer_device* device) {
  fer_vulkan* self = NULL;
  FER_TRY(as_vulkan(device, "device", &self));
  fer_vulkan_lock_queue(self);
  return FER_OK;
}

fer_status fer_api_vulkan_device_unlock_queue(fer_device* device) {
  fer_vulkan* self = NULL;
  FER_TRY(as_vulkan(device, "device", &self));
  fer_vulkan_unlock_queue(self);
  return FER_OK;
}

/* ---- Tensors ---- */

fer_status fer_api_vulkan_wrap_buffer(fer_allocator* allocator, VkBuffer buffer, uint64_t offset,
                                      uint64_t size, fer_dtype dtype, const int64_t* shape,
                                      uint64_t shape_count, fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  return fer_vulkan_tensor_over_buffer((fer_pool*)allocator,
                                       &(VkDescriptorBufferInfo){buffer, offset, size}, dtype,
                                       &checked, out_tensor);
}

fer_status fer_api_vulkan_wrap_image(fer_allocator* allocator, VkImage image, VkFormat format,
                                     uint64_t width, uint64_t height, VkImageLayout layout,
                                     fer_tensor** out_tensor) {
  return fer_vulkan_tensor_over_image(
      (fer_pool*)allocator, &(fer_vulkan_image){image, format, layout, width, height}, out_tensor);
}

fer_status fer_api_vulkan_import_hardware_buffer(fer_allocator* allocator,
                                                 struct AHardwareBuffer* hardware_buffer,
                                                 fer_dtype dtype, const int64_t* shape,
                                                 uint64_t shape_count, fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  return fer_vulkan_tensor_over_hardware_buffer((fer_pool*)allocator, hardware_buffer, dtype,
                                                &checked, out_tensor);
}

fer_status fer_api_vulkan_tensor_get_range(fer_tensor* tensor, fer_vulkan_range_info* out_range) {
  fer_vulkan* self = NULL;
  FER_TRY(as_vulkan(fer_tensor_device(tensor), "tensor", &self));
  const fer_vulkan_buffer* buffer = tensor->on_device.buffer;
  if (buffer->base.opaque) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor is a VkImage, and has no buffer");
  }
  out_range->buffer = buffer->handle;
  out_range->offset = buffer->offset + tensor->on_device.offset;
  out_range->size = fer_tensor_bytes(tensor);
  return FER_OK;
}

/* ---- Runs ---- */

static fer_status read_semaphores(const char* role, const VkSemaphore* handles, uint64_t count,
                                  const uint64_t* values, uint64_t value_count,
                                  fer_vulkan_semaphores* out_list) {
  if (count > FER_VULKAN_MOST_SEMAPHORES || (value_count != 0 && value_count != count)) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "a run can %s up to %d semaphores, with a value for each or for none; got "
                    "%" PRIu64 " with %" PRIu64 " values",
                    role, FER_VULKAN_MOST_SEMAPHORES, count, value_count);
  }
  out_list->count = (uint32_t)count;
  for (uint32_t index = 0; index < count; index++) {
    if (handles[index] == VK_NULL_HANDLE) {
      return fer_fail(FER_INVALID_ARGUMENT, "semaphore %u of those to %s is NULL", index, role);
    }
    out_list->handles[index] = handles[index];
    out_list->values[index] = value_count != 0 ? values[index] : 0;
  }
  return FER_OK;
}

fer_status fer_api_vulkan_run_enqueue(fer_run* run, const VkSemaphore* waits, uint64_t waits_count,
                                      const uint64_t* wait_values, uint64_t wait_values_count,
                                      const VkSemaphore* signals, uint64_t signals_count,
                                      const uint64_t* signal_values, uint64_t signal_values_count) {
  fer_vulkan_sync sync = {0};
  FER_TRY(
      read_semaphores("wait on", waits, waits_count, wait_values, wait_values_count, &sync.waits));
  FER_TRY(read_semaphores("signal", signals, signals_count, signal_values, signal_values_count,
                          &sync.signals));
  return fer_run_enqueue(run, &fer_vulkan_backend, &sync);
}

fer_status fer_api_vulkan_run_record(fer_run* run, VkCommandBuffer command_buffer) {
  return fer_run_enqueue(run, &fer_vulkan_backend, &(fer_vulkan_sync){.target = command_buffer});
}

/* ---- Semaphores ---- */

struct fer_vulkan_semaphore {
  fer_object object;
  fer_vulkan* device;
  VkSemaphore handle;
  bool timeline;
};

static void destroy_semaphore(void* argument) {
  fer_vulkan_semaphore* semaphore = argument;
  fer_vulkan* device = semaphore->device;
  if (device->gpu.generation == fer_process_generation()) {
    device->vk.DestroySemaphore(device->handles.device, semaphore->handle, NULL);
  }
  fer_free(semaphore);
  fer_release(device);
}

/* `descriptor` is NULL for a semaphore of its own. */
static fer_status new_semaphore(fer_device* device, bool timeline, const int32_t* descriptor,
                                fer_vulkan_semaphore** out_semaphore) {
  fer_vulkan* self = NULL;
  fer_vulkan_semaphore* semaphore = NULL;
  FER_TRY(as_vulkan(device, "device", &self));
  FER_TRY(fer_allocate(self->gpu.host_pool, sizeof *semaphore, FER_FOR_GRAPH, (void*)&semaphore));
  fer_object_init(&semaphore->object, destroy_semaphore);
  semaphore->device = fer_retain(self);
  semaphore->timeline = timeline;
  fer_status status = fer_vulkan_create_semaphore(self, timeline, &semaphore->handle);
  if (status == FER_OK && descriptor != NULL) {
    status = fer_vulkan_import_semaphore(self, semaphore->handle, timeline, *descriptor);
  }
  if (status != FER_OK) {
    fer_release(semaphore);
    return status;
  }
  *out_semaphore = semaphore;
  return FER_OK;
}

fer_status fer_api_vulkan_semaphore_create(fer_device* device, int32_t timeline,
                                           fer_vulkan_semaphore** out_semaphore) {
  return new_semaphore(device, timeline != 0, NULL, out_semaphore);
}

fer_status fer_api_vulkan_semaphore_import(fer_device* device, int32_t timeline, int32_t descriptor,
                                           fer_vulkan_semaphore** out_semaphore) {
  return new_semaphore(device, timeline != 0, &descriptor, out_semaphore);
}

fer_status fer_api_vulkan_semaphore_export(fer_vulkan_semaphore* semaphore,
                                           int32_t* out_descriptor) {
  *out_descriptor = -1;
  return fer_vulkan_export_semaphore(semaphore->device, semaphore->handle, semaphore->timeline,
                                     out_descriptor);
}

fer_status fer_api_vulkan_semaphore_get_handle(fer_vulkan_semaphore* semaphore,
                                               VkSemaphore* out_handle) {
  *out_handle = semaphore->handle;
  return FER_OK;
}
