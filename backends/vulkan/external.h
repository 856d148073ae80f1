/* Memory and semaphores that cross to another device, API or process as opaque file descriptors.
 * An import leaves the descriptor with the caller. */
#ifndef FERRULE_BACKENDS_VULKAN_EXTERNAL_H_
#define FERRULE_BACKENDS_VULKAN_EXTERNAL_H_

#include "backends/vulkan/device.h"

fer_status fer_vulkan_create_exported(fer_gpu* gpu, size_t size, fer_gpu_buffer** out_buffer);
fer_status fer_vulkan_export_memory(fer_gpu* gpu, fer_gpu_buffer* buffer,
                                    fer_shared_memory* out_memory);
fer_status fer_vulkan_import_memory(fer_gpu* gpu, const fer_shared_memory* memory, size_t size,
                                    fer_gpu_buffer** out_buffer);

/* It can be exported where the device allows that. */
FER_MUST_CHECK fer_status fer_vulkan_create_semaphore(fer_vulkan* self, bool timeline,
                                                      VkSemaphore* out_semaphore);
FER_MUST_CHECK fer_status fer_vulkan_export_semaphore(fer_vulkan* self, VkSemaphore semaphore,
                                                      bool timeline, int* out_descriptor);
/* Makes `semaphore` one with that of the descriptor, for good. */
FER_MUST_CHECK fer_status fer_vulkan_import_semaphore(fer_vulkan* self, VkSemaphore semaphore,
                                                      bool timeline, int descriptor);

#endif
