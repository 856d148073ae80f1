/* The extensions and features beyond Vulkan 1.1 that Ferrule can use, as sets of bits. */
#ifndef FERRULE_BACKENDS_VULKAN_ABILITIES_H_
#define FERRULE_BACKENDS_VULKAN_ABILITIES_H_

#include <stdbool.h>

#include "backends/vulkan/functions.h"
#include "core/base/pool.h"

enum {
  /* Features. */
  FER_VULKAN_INT64 = 1 << 0,
  FER_VULKAN_INT16 = 1 << 1,
  FER_VULKAN_STORAGE16 = 1 << 2,
  FER_VULKAN_STORAGE8 = 1 << 3,
  FER_VULKAN_FLOAT16 = 1 << 4,
  FER_VULKAN_INT8 = 1 << 5,
  FER_VULKAN_SUBGROUP_TYPES = 1 << 6,
  FER_VULKAN_SIZE_CONTROL = 1 << 7,
  FER_VULKAN_FULL_SUBGROUPS = 1 << 8,
  FER_VULKAN_MEMORY_MODEL = 1 << 9,
  FER_VULKAN_DEVICE_SCOPE = 1 << 10,
  FER_VULKAN_MATRICES = 1 << 11,
  FER_VULKAN_TIMELINES = 1 << 12,
  /* Extensions that have no feature. */
  FER_VULKAN_MEMORY_FD = 1 << 13,
  FER_VULKAN_SEMAPHORE_FD = 1 << 14,
  FER_VULKAN_FOREIGN_QUEUES = 1 << 15,
  FER_VULKAN_HARDWARE_BUFFERS = 1 << 16,
  /* Extensions whose properties are read, and which need not be enabled. */
  FER_VULKAN_NVIDIA_CORES = 1 << 17,
  FER_VULKAN_AMD_CORES = 1 << 18,
  FER_VULKAN_ARM_CORES = 1 << 19,

  FER_VULKAN_ABILITY_COUNT = 20,
};

/* What to create a device with. It points into itself, and cannot be moved. */
typedef struct fer_vulkan_request {
  uint32_t abilities;
  const char* extensions[FER_VULKAN_ABILITY_COUNT];
  uint32_t extension_count;
  const char* feature_names[FER_VULKAN_ABILITY_COUNT];
  uint32_t feature_count;

  VkPhysicalDeviceFeatures2 features; /* the head of a chain through those below that are needed */
  VkPhysicalDevice16BitStorageFeatures storage16;
  VkPhysicalDevice8BitStorageFeatures storage8;
  VkPhysicalDeviceShaderFloat16Int8Features narrow_arithmetic;
  VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types;
  VkPhysicalDeviceSubgroupSizeControlFeatures size_control;
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
  VkPhysicalDeviceTimelineSemaphoreFeatures timelines;
} fer_vulkan_request;

/* Asks for all of Ferrule's wishes that the device can grant. */
FER_MUST_CHECK fer_status fer_vulkan_make_request(const fer_vulkan_functions* vk,
                                                  VkPhysicalDevice physical, fer_pool* pool,
                                                  fer_vulkan_request* out_request);

/* What a device that was created from `info` has enabled. */
uint32_t fer_vulkan_abilities_enabled(const VkDeviceCreateInfo* info);

/* The ability that Vulkan calls `name`: a feature, or an extension that has none. Else 0. */
uint32_t fer_vulkan_ability_named(const char* name);

/* Vulkan's name for one ability. */
const char* fer_vulkan_ability_name(uint32_t ability);

static inline bool fer_vulkan_has(uint32_t abilities, uint32_t wanted) {
  return (abilities & wanted) == wanted;
}

/* Puts the structure `next` into the chain that starts at `head`. */
void fer_vulkan_chain(void* head, void* next);

#endif
