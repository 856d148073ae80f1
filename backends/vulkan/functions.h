/* The Vulkan functions that Ferrule calls. None is linked: all come from a vkGetInstanceProcAddr.
 */
#ifndef FERRULE_BACKENDS_VULKAN_FUNCTIONS_H_
#define FERRULE_BACKENDS_VULKAN_FUNCTIONS_H_

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>
/* It needs the header above. */
#include <vulkan/vulkan_android.h>

#include "core/base/status.h"

#define FER_VULKAN_INSTANCE_FUNCTIONS(X)          \
  X(CreateDevice)                                 \
  X(DestroyDevice)                                \
  X(EnumerateDeviceExtensionProperties)           \
  X(EnumeratePhysicalDevices)                     \
  X(GetDeviceProcAddr)                            \
  X(GetPhysicalDeviceExternalBufferProperties)    \
  X(GetPhysicalDeviceExternalSemaphoreProperties) \
  X(GetPhysicalDeviceFeatures2)                   \
  X(GetPhysicalDeviceMemoryProperties)            \
  X(GetPhysicalDeviceProperties)                  \
  X(GetPhysicalDeviceProperties2)                 \
  X(GetPhysicalDeviceQueueFamilyProperties)

#define FER_VULKAN_DEVICE_FUNCTIONS(X) \
  X(AllocateCommandBuffers)            \
  X(AllocateDescriptorSets)            \
  X(AllocateMemory)                    \
  X(BeginCommandBuffer)                \
  X(BindBufferMemory)                  \
  X(CmdBindDescriptorSets)             \
  X(CmdBindPipeline)                   \
  X(CmdCopyBuffer)                     \
  X(CmdCopyBufferToImage)              \
  X(CmdCopyImageToBuffer)              \
  X(CmdDispatch)                       \
  X(CmdPipelineBarrier)                \
  X(CmdPushConstants)                  \
  X(CmdResetQueryPool)                 \
  X(CmdWriteTimestamp)                 \
  X(CreateBuffer)                      \
  X(CreateCommandPool)                 \
  X(CreateComputePipelines)            \
  X(CreateDescriptorPool)              \
  X(CreateDescriptorSetLayout)         \
  X(CreateFence)                       \
  X(CreatePipelineCache)               \
  X(CreatePipelineLayout)              \
  X(CreateQueryPool)                   \
  X(CreateSemaphore)                   \
  X(CreateShaderModule)                \
  X(DestroyBuffer)                     \
  X(DestroyCommandPool)                \
  X(DestroyDescriptorPool)             \
  X(DestroyDescriptorSetLayout)        \
  X(DestroyFence)                      \
  X(DestroyPipeline)                   \
  X(DestroyPipelineCache)              \
  X(DestroyPipelineLayout)             \
  X(DestroyQueryPool)                  \
  X(DestroySemaphore)                  \
  X(DestroyShaderModule)               \
  X(EndCommandBuffer)                  \
  X(FreeMemory)                        \
  X(GetBufferMemoryRequirements)       \
  X(GetDeviceQueue)                    \
  X(GetFenceStatus)                    \
  X(GetImageMemoryRequirements)        \
  X(GetPipelineCacheData)              \
  X(GetQueryPoolResults)               \
  X(MapMemory)                         \
  X(QueueSubmit)                       \
  X(QueueWaitIdle)                     \
  X(ResetFences)                       \
  X(UpdateDescriptorSets)              \
  X(WaitForFences)

/* These are NULL without their extension. */
#define FER_VULKAN_OPTIONAL_DEVICE_FUNCTIONS(X) \
  X(GetAndroidHardwareBufferPropertiesANDROID)  \
  X(GetMemoryFdKHR)                             \
  X(GetSemaphoreFdKHR)                          \
  X(ImportSemaphoreFdKHR)

#define FER_VULKAN_MEMBER(name) PFN_vk##name name;

typedef struct fer_vulkan_functions {
  PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
  FER_VULKAN_INSTANCE_FUNCTIONS(FER_VULKAN_MEMBER)
  FER_VULKAN_MEMBER(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) /* optional */
  FER_VULKAN_DEVICE_FUNCTIONS(FER_VULKAN_MEMBER)
  FER_VULKAN_OPTIONAL_DEVICE_FUNCTIONS(FER_VULKAN_MEMBER)
} fer_vulkan_functions;

/* Gives the system loader's entry point. */
FER_MUST_CHECK fer_status fer_vulkan_find_loader(PFN_vkGetInstanceProcAddr* out_entry);

FER_MUST_CHECK fer_status fer_vulkan_load_for_instance(PFN_vkGetInstanceProcAddr entry,
                                                       VkInstance instance,
                                                       fer_vulkan_functions* out_functions);
FER_MUST_CHECK fer_status fer_vulkan_load_for_device(VkDevice device,
                                                     fer_vulkan_functions* functions);

/* FER_OK unless `result` is an error, which is then recorded as that of `call`. */
FER_MUST_CHECK fer_status fer_vulkan_status(VkResult result, const char* call);

#endif
