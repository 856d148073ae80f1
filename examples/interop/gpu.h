/* The application's own Vulkan device. Any failure ends the program. */
#ifndef INTEROP_GPU_H_
#define INTEROP_GPU_H_

#include <stdbool.h>

#define VK_NO_PROTOTYPES
#include "ferrule_vulkan.h"

/* The loader is opened at run time, so that the demo builds without one. */
#define VULKAN_FUNCTIONS(X)                   \
  X(vkAllocateCommandBuffers)                 \
  X(vkAllocateDescriptorSets)                 \
  X(vkAllocateMemory)                         \
  X(vkBeginCommandBuffer)                     \
  X(vkBindBufferMemory)                       \
  X(vkCmdBindDescriptorSets)                  \
  X(vkCmdBindPipeline)                        \
  X(vkCmdCopyBuffer)                          \
  X(vkCmdDispatch)                            \
  X(vkCmdPipelineBarrier)                     \
  X(vkCmdPushConstants)                       \
  X(vkCreateBuffer)                           \
  X(vkCreateCommandPool)                      \
  X(vkCreateComputePipelines)                 \
  X(vkCreateDebugUtilsMessengerEXT)           \
  X(vkCreateDescriptorPool)                   \
  X(vkCreateDescriptorSetLayout)              \
  X(vkCreateDevice)                           \
  X(vkCreateFence)                            \
  X(vkCreatePipelineLayout)                   \
  X(vkCreateSemaphore)                        \
  X(vkCreateShaderModule)                     \
  X(vkDestroyBuffer)                          \
  X(vkDestroyCommandPool)                     \
  X(vkDestroyDebugUtilsMessengerEXT)          \
  X(vkDestroyDescriptorPool)                  \
  X(vkDestroyDescriptorSetLayout)             \
  X(vkDestroyDevice)                          \
  X(vkDestroyFence)                           \
  X(vkDestroyInstance)                        \
  X(vkDestroyPipeline)                        \
  X(vkDestroyPipelineLayout)                  \
  X(vkDestroySemaphore)                       \
  X(vkDestroyShaderModule)                    \
  X(vkEndCommandBuffer)                       \
  X(vkEnumeratePhysicalDevices)               \
  X(vkFreeMemory)                             \
  X(vkGetBufferMemoryRequirements)            \
  X(vkGetDeviceQueue)                         \
  X(vkGetPhysicalDeviceMemoryProperties)      \
  X(vkGetPhysicalDeviceQueueFamilyProperties) \
  X(vkMapMemory)                              \
  X(vkQueueSubmit)                            \
  X(vkQueueWaitIdle)                          \
  X(vkResetFences)                            \
  X(vkUpdateDescriptorSets)                   \
  X(vkWaitForFences)

#define DECLARE(name) extern PFN_##name name;
VULKAN_FUNCTIONS(DECLARE)
#undef DECLARE

typedef struct gpu {
  VkInstance instance;
  VkDebugUtilsMessengerEXT messenger;
  VkPhysicalDevice physical;
  VkDevice device;
  uint32_t queue_family;
  VkQueue queue;
  fer_device* adopted; /* the same device, as Ferrule sees it */
  bool validated;
  unsigned complaints; /* of the validation layers */
} gpu;

typedef struct gpu_buffer {
  VkBuffer handle;
  VkDeviceMemory memory;
  void* mapped; /* NULL unless it was made for the host */
} gpu_buffer;

void check(fer_status status);
void check_vulkan(VkResult result);

void gpu_open(gpu* self);
void gpu_close(gpu* self);

gpu_buffer gpu_create_buffer(const gpu* self, VkDeviceSize size, bool for_host);
void gpu_destroy_buffer(const gpu* self, const gpu_buffer* buffer);

#endif
