/* The commands in [begin, end) of a recording, as Vulkan's. */
#ifndef FERRULE_BACKENDS_VULKAN_ENCODE_H_
#define FERRULE_BACKENDS_VULKAN_ENCODE_H_

#include "backends/vulkan/recording.h"

void fer_vulkan_write_descriptors(const fer_vulkan* self, const fer_vulkan_recording* recording,
                                  size_t begin, size_t end);

/* The first command comes after a barrier against all earlier work on the queue, and the last
 * before one against all later work and the host. */
void fer_vulkan_encode(const fer_vulkan* self, const fer_vulkan_recording* recording, size_t begin,
                       size_t end, VkCommandBuffer target);

#endif
