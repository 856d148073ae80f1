/* What a physical device is like, in the terms of the shared GPU layer. */
#ifndef FERRULE_BACKENDS_VULKAN_PROPERTIES_H_
#define FERRULE_BACKENDS_VULKAN_PROPERTIES_H_

#include "backends/vulkan/device.h"

FER_MUST_CHECK fer_status fer_vulkan_require_version(const fer_vulkan_functions* vk,
                                                     VkPhysicalDevice physical);

/* Sets the device's description and limits. `supported` may hold more abilities than are enabled.
 */
FER_MUST_CHECK fer_status fer_vulkan_read_properties(fer_vulkan* self, uint32_t supported);

#endif
