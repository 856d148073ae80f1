/* Tensors over the application's buffers and images. `pool` is one of their device. */
#ifndef FERRULE_BACKENDS_VULKAN_WRAP_H_
#define FERRULE_BACKENDS_VULKAN_WRAP_H_

#include "backends/vulkan/device.h"

FER_MUST_CHECK fer_status fer_vulkan_tensor_over_buffer(fer_pool* pool,
                                                        const VkDescriptorBufferInfo* range,
                                                        fer_dtype dtype, const fer_shape* shape,
                                                        fer_tensor** out_tensor);

typedef struct fer_vulkan_image {
  VkImage handle;
  VkFormat format;
  VkImageLayout layout;
  uint64_t width;
  uint64_t height;
} fer_vulkan_image;

/* The tensor is uint8[height, width, 4]. */
FER_MUST_CHECK fer_status fer_vulkan_tensor_over_image(fer_pool* pool,
                                                       const fer_vulkan_image* image,
                                                       fer_tensor** out_tensor);

#endif
