/* Ferrule's C interface for Vulkan.
 *
 * Generated from capi/description by capi/generate.py. Edit the description, not this file. */

#ifndef FERRULE_VULKAN_H_
#define FERRULE_VULKAN_H_

/* clang-format off */

#include <vulkan/vulkan_core.h>
#include <vulkan/vulkan_android.h>

#include "ferrule.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ==== Vulkan ================================================================================== */

/* Declared in `ferrule_vulkan.h`. These calls run models on the application's own device,
 * buffers and images, in the order of its own queue. Ferrule destroys nothing that it did not
 * create. */

/* The extensions and features that Ferrule would like and that one physical device has. */
typedef struct fer_vulkan_wishes fer_vulkan_wishes;
FER_API void fer_vulkan_wishes_retain(fer_vulkan_wishes* vulkan_wishes);
FER_API void fer_vulkan_wishes_release(fer_vulkan_wishes* vulkan_wishes);

/* A VkSemaphore that can be shared by file descriptor. Release it once no queue uses it. */
typedef struct fer_vulkan_semaphore fer_vulkan_semaphore;
FER_API void fer_vulkan_semaphore_retain(fer_vulkan_semaphore* vulkan_semaphore);
FER_API void fer_vulkan_semaphore_release(fer_vulkan_semaphore* vulkan_semaphore);

/* What to enable. None of it is required; each makes something faster or possible. */
typedef struct fer_vulkan_wishes_info {
  uint64_t struct_size;
  /* Device extensions. */
  const char* const* extensions;
  uint64_t extensions_count;
  /* Features by the names of their members, such as "shaderFloat16". */
  const char* const* features;
  uint64_t features_count;
  /* The same as a chain for `VkDeviceCreateInfo::pNext`. The caller may set more features in it. */
  VkPhysicalDeviceFeatures2* feature_chain;
} fer_vulkan_wishes_info;

/* A device's handles, which are valid while it lives. */
typedef struct fer_vulkan_device_info {
  uint64_t struct_size;
  /* Where its functions come from. */
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  /* Its instance. */
  VkInstance instance;
  /* Its physical device. */
  VkPhysicalDevice physical_device;
  /* One that Ferrule created has all of its wishes enabled. */
  VkDevice device;
  /* The queue that Ferrule submits to. */
  VkQueue queue;
  /* The family of that queue. */
  int32_t queue_family;
  /* What the offset of a wrapped range must be a multiple of. */
  uint64_t alignment;
} fer_vulkan_device_info;

/* Where a tensor lies. Other tensors may lie in the same buffer. */
typedef struct fer_vulkan_range_info {
  uint64_t struct_size;
  /* A buffer for storage, and for transfers in both directions. */
  VkBuffer buffer;
  /* Of the first element, in bytes. */
  uint64_t offset;
  /* Of the elements, in bytes. */
  uint64_t size;
} fer_vulkan_range_info;

/* Takes or gives up the application's lock on the queue. Called from any thread. */
typedef void (*fer_vulkan_lock_callback)(void* context);

/* Finds what Ferrule would like enabled on a device that is yet to be created. The caller
 * releases `*out_wishes`. */
FER_API fer_status fer_vulkan_wishes_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                            VkInstance instance, VkPhysicalDevice physical_device,
                                            fer_vulkan_wishes** out_wishes);

/* Lists the wishes. */
FER_API fer_status fer_vulkan_wishes_get_info(fer_vulkan_wishes* wishes,
                                              fer_vulkan_wishes_info* out_info);

/* Makes a device of the application's own, whose instance asked for Vulkan 1.1 or later. Ferrule
 * uses only the extensions and features that are enabled in `create_info`, or named between
 * spaces in `enabled`. It calls `lock` and `unlock` around each use of `queue`. `release` is
 * called once the device and all that was made on it are gone; the handles must be valid until
 * then. `create_info` may be NULL. `enabled` may be NULL. `lock` may be NULL. `unlock` may be
 * NULL. `release` may be NULL. The caller releases `*out_device`. */
FER_API fer_status fer_vulkan_adopt_device(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                           VkInstance instance, VkPhysicalDevice physical_device,
                                           VkDevice logical_device, int32_t queue_family,
                                           VkQueue queue, const VkDeviceCreateInfo* create_info,
                                           const char* enabled, fer_vulkan_lock_callback lock,
                                           fer_vulkan_lock_callback unlock,
                                           fer_release_callback release, void* context,
                                           fer_device** out_device);

/* Gives the handles of any Vulkan device. */
FER_API fer_status fer_vulkan_device_get_info(fer_device* device, fer_vulkan_device_info* out_info);

/* Keeps Ferrule from using the device's queue, so that the caller can. Call nothing else of
 * Ferrule's on this thread until the queue is unlocked. May block. */
FER_API fer_status fer_vulkan_device_lock_queue(fer_device* device);

/* Gives the queue back, on the thread that locked it. */
FER_API fer_status fer_vulkan_device_unlock_queue(fer_device* device);

/* Creates a row-major tensor over `size` bytes from `offset` of the caller's buffer, without a
 * copy. The buffer is one of the allocator's device, with `VK_BUFFER_USAGE_STORAGE_BUFFER_BIT`;
 * to be copied or mapped it also needs the transfer bits. The range must hold the elements,
 * rounded up to 4 bytes. The buffer must be valid while a run or a copy uses the tensor, and
 * need not be in between. The caller releases `*out_tensor`. */
FER_API fer_status fer_vulkan_wrap_buffer(fer_allocator* allocator, VkBuffer buffer,
                                          uint64_t offset, uint64_t size, fer_dtype dtype,
                                          const int64_t* shape, uint64_t shape_count,
                                          fer_tensor** out_tensor);

/* Creates a uint8[height, width, 4] tensor over the first level and layer of the caller's 2D
 * image, which has one sample and an R8G8B8A8 or B8G8R8A8 format. To be read it needs
 * `VK_IMAGE_USAGE_TRANSFER_SRC_BIT`, and must be in `layout`. To be written it needs
 * `VK_IMAGE_USAGE_TRANSFER_DST_BIT`, and may be in any. Either way it is left in `layout`. The
 * caller releases `*out_tensor`. */
FER_API fer_status fer_vulkan_wrap_image(fer_allocator* allocator, VkImage image, VkFormat format,
                                         uint64_t width, uint64_t height, VkImageLayout layout,
                                         fer_tensor** out_tensor);

/* Creates a row-major tensor over an Android hardware buffer, which it keeps alive. That has the
 * format `BLOB` and the usage `GPU_DATA_BUFFER`. No device has run this yet. The caller releases
 * `*out_tensor`. */
FER_API fer_status fer_vulkan_import_hardware_buffer(fer_allocator* allocator,
                                                     struct AHardwareBuffer* hardware_buffer,
                                                     fer_dtype dtype, const int64_t* shape,
                                                     uint64_t shape_count, fer_tensor** out_tensor);

/* Tells where a tensor on a Vulkan device lies. That holds while the tensor lives. */
FER_API fer_status fer_vulkan_tensor_get_range(fer_tensor* tensor,
                                               fer_vulkan_range_info* out_range);

/* Submits the run to the device's queue, and returns without waiting for it. It starts once
 * `waits` are signalled, and signals `signals` at its end. Each list has up to 16 semaphores,
 * and either no values or one each, which for a binary semaphore is 0.
 *
 * Outputs that are not bound are created on the device, and can be fetched at once. The run
 * keeps its working memory and its tensors until `fer_run_wait` or `fer_run_poll` sees it done.
 * Starting it again, or releasing it, first waits for that, so use one run for each frame in
 * flight. It can be bound anew at any time.
 *
 * A run that needs the host midway fails with `FER_UNSUPPORTED`, naming the node. After any
 * failure, nothing has been submitted. May block. */
FER_API fer_status fer_vulkan_run_enqueue(fer_run* run, const VkSemaphore* waits,
                                          uint64_t waits_count, const uint64_t* wait_values,
                                          uint64_t wait_values_count, const VkSemaphore* signals,
                                          uint64_t signals_count, const uint64_t* signal_values,
                                          uint64_t signal_values_count);

/* As `fer_vulkan_run_enqueue`, but records the run into the caller's command buffer, which is of
 * the device's queue family and outside a render pass. The compute pipeline, its descriptor sets
 * and the push constants are disturbed.
 *
 * Ferrule cannot see when these commands end. The caller must not wait for, poll, start or
 * release the run until they have, nor submit them again after that. May block. */
FER_API fer_status fer_vulkan_run_record(fer_run* run, VkCommandBuffer command_buffer);

/* Creates a binary semaphore that is not signalled, or a timeline one at 0. The caller releases
 * `*out_semaphore`. */
FER_API fer_status fer_vulkan_semaphore_create(fer_device* device, int32_t timeline,
                                               fer_vulkan_semaphore** out_semaphore);

/* Opens a semaphore of that kind which was exported as an opaque file descriptor on the same GPU
 * and driver. The descriptor stays the caller's. The caller releases `*out_semaphore`. */
FER_API fer_status fer_vulkan_semaphore_import(fer_device* device, int32_t timeline,
                                               int32_t descriptor,
                                               fer_vulkan_semaphore** out_semaphore);

/* Gives a new opaque file descriptor of the semaphore, which the caller closes. */
FER_API fer_status fer_vulkan_semaphore_export(fer_vulkan_semaphore* semaphore,
                                               int32_t* out_descriptor);

/* Gives the handle, which is valid while the semaphore lives. */
FER_API fer_status fer_vulkan_semaphore_get_handle(fer_vulkan_semaphore* semaphore,
                                                   VkSemaphore* out_handle);

#ifdef __cplusplus
}
#endif

/* clang-format on */

#endif /* FERRULE_VULKAN_H_ */
