/* Tensors over Android's hardware buffers. */
#ifndef FERRULE_BACKENDS_VULKAN_HARDWARE_BUFFER_H_
#define FERRULE_BACKENDS_VULKAN_HARDWARE_BUFFER_H_

#include "backends/vulkan/device.h"

/* `pool` is one of a Vulkan device. The memory holds a reference to the buffer. */
FER_MUST_CHECK fer_status fer_vulkan_tensor_over_hardware_buffer(fer_pool* pool,
                                                                 struct AHardwareBuffer* hardware,
                                                                 fer_dtype dtype,
                                                                 const fer_shape* shape,
                                                                 fer_tensor** out_tensor);

#endif
