#include "backends/vulkan/properties.h"

#include <string.h>

#include "backends/vulkan/memory.h"
#include "core/base/checked.h"

enum { MOST_MATRIX_SHAPES = 128, LEAST_ALIGNMENT = 16 };

#define TYPE(name) VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name

/* Those of an extension that the device lacks stay zero. */
typedef struct properties {
  VkPhysicalDeviceProperties2 head;
  VkPhysicalDeviceIDProperties identity;
  VkPhysicalDeviceMaintenance3Properties allocation;
  VkPhysicalDeviceSubgroupProperties subgroups;
  VkPhysicalDeviceSubgroupSizeControlProperties sizes;
  VkPhysicalDeviceCooperativeMatrixPropertiesKHR matrices;
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
  VkPhysicalDeviceShaderCorePropertiesAMD amd;
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm;
} properties;

fer_status fer_vulkan_require_version(const fer_vulkan_functions* vk, VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties basic;
  vk->GetPhysicalDeviceProperties(physical, &basic);
  if (basic.apiVersion < VK_API_VERSION_1_1) {
    return fer_fail(FER_DEVICE_FAILED, "%s has Vulkan 1.0, and 1.1 is needed", basic.deviceName);
  }
  return FER_OK;
}

static void query(const fer_vulkan* self, uint32_t supported, properties* all) {
  *all = (properties){.head.sType = TYPE(PROPERTIES_2)};
  const struct {
    void* structure;
    VkStructureType type;
    uint32_t needs;
  } parts[] = {
      {&all->identity, TYPE(ID_PROPERTIES), 0},
      {&all->allocation, TYPE(MAINTENANCE_3_PROPERTIES), 0},
      {&all->subgroups, TYPE(SUBGROUP_PROPERTIES), 0},
      {&all->sizes, TYPE(SUBGROUP_SIZE_CONTROL_PROPERTIES), FER_VULKAN_SIZE_CONTROL},
      {&all->matrices, TYPE(COOPERATIVE_MATRIX_PROPERTIES_KHR), FER_VULKAN_MATRICES},
      {&all->nvidia, TYPE(SHADER_SM_BUILTINS_PROPERTIES_NV), FER_VULKAN_NVIDIA_CORES},
      {&all->amd, TYPE(SHADER_CORE_PROPERTIES_AMD), FER_VULKAN_AMD_CORES},
      {&all->arm, TYPE(SHADER_CORE_BUILTINS_PROPERTIES_ARM), FER_VULKAN_ARM_CORES},
  };
  for (size_t index = 0; index < FER_COUNT_OF(parts); index++) {
    if (fer_vulkan_has(supported, parts[index].needs)) {
      ((VkBaseOutStructure*)parts[index].structure)->sType = parts[index].type;
      fer_vulkan_chain(&all->head, parts[index].structure);
    }
  }
  self->vk.GetPhysicalDeviceProperties2(self->handles.physical, &all->head);
}

/* Without size control, some drivers run narrower subgroups than they report. */
static bool has_certain_subgroups(const fer_vulkan* self, const properties* all) {
  const VkSubgroupFeatureFlags operations =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const bool can_choose =
      fer_vulkan_has(self->abilities, FER_VULKAN_SIZE_CONTROL) &&
      (all->sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  return fer_vulkan_has(self->abilities, FER_VULKAN_FULL_SUBGROUPS) &&
         all->sizes.minSubgroupSize > 1 && (!self->subgroups_vary || can_choose) &&
         (all->subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
         (all->subgroups.supportedOperations & operations) == operations;
}

static bool multiplies_halves(const VkCooperativeMatrixPropertiesKHR* shape) {
  return shape->scope == VK_SCOPE_SUBGROUP_KHR && shape->AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
         shape->BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
         shape->CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
         shape->ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR && !shape->saturatingAccumulation;
}

/* The largest, and of those the first. */
static fer_status choose_matrix_size(fer_vulkan* self, fer_gpu_limits* limits) {
  VkCooperativeMatrixPropertiesKHR shapes[MOST_MATRIX_SHAPES];
  uint32_t count = MOST_MATRIX_SHAPES;
  for (uint32_t index = 0; index < count; index++) {
    shapes[index] = (VkCooperativeMatrixPropertiesKHR){
        .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_DEVICE_KHR};
  }
  FER_TRY(FER_VULKAN_CALL(self, GetPhysicalDeviceCooperativeMatrixPropertiesKHR,
                          self->handles.physical, &count, shapes));
  uint64_t* size = limits->matrix_size;
  for (const VkCooperativeMatrixPropertiesKHR* shape = shapes; shape < shapes + count; shape++) {
    if (multiplies_halves(shape) &&
        (uint64_t)shape->MSize * shape->NSize * shape->KSize > size[0] * size[1] * size[2]) {
      size[0] = shape->MSize;
      size[1] = shape->NSize;
      size[2] = shape->KSize;
      limits->features |= FER_GPU_MATRICES;
    }
  }
  return FER_OK;
}

static fer_status find_features(fer_vulkan* self, const properties* all, fer_gpu_limits* limits) {
  const uint32_t abilities = self->abilities;
  if (fer_vulkan_has(abilities, FER_VULKAN_STORAGE8 | FER_VULKAN_STORAGE16)) {
    limits->features |= FER_GPU_NARROW_STORAGE;
  }
  limits->features |= fer_vulkan_has(abilities, FER_VULKAN_FLOAT16) ? FER_GPU_HALF_ARITHMETIC : 0;
  limits->features |= fer_vulkan_has(abilities, FER_VULKAN_INT64) ? FER_GPU_INT64 : 0;
  limits->features |= has_certain_subgroups(self, all) ? FER_GPU_SUBGROUPS : 0;
  const uint32_t for_matrices =
      FER_VULKAN_MATRICES | FER_VULKAN_MEMORY_MODEL | FER_VULKAN_FLOAT16 | FER_VULKAN_STORAGE16;
  if (fer_vulkan_has(abilities, for_matrices) && (limits->features & FER_GPU_SUBGROUPS) != 0 &&
      (all->matrices.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      self->vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR != NULL) {
    return choose_matrix_size(self, limits);
  }
  return FER_OK;
}

static fer_gpu_limits plain_limits(const properties* all) {
  const VkPhysicalDeviceLimits* given = &all->head.properties.limits;
  const uint32_t* counts = given->maxComputeWorkGroupCount;
  const uint32_t* sizes = given->maxComputeWorkGroupSize;
  return (fer_gpu_limits){
      /* Many drivers allocate more than they can address in one buffer. */
      .buffer_size = all->allocation.maxMemoryAllocationSize < (uint64_t)INT32_MAX + 1
                         ? all->allocation.maxMemoryAllocationSize
                         : (uint64_t)INT32_MAX + 1,
      .binding_size = given->maxStorageBufferRange,
      .alignment = fer_max((int64_t)given->minStorageBufferOffsetAlignment, LEAST_ALIGNMENT),
      .bindings = fer_min(given->maxPerStageDescriptorStorageBuffers, FER_GPU_MAX_BINDINGS),
      .group_size = fer_min(given->maxComputeWorkGroupInvocations, fer_min(sizes[0], sizes[1])),
      .group_count = fer_min(counts[0], fer_min(counts[1], counts[2])),
      .shared_memory = given->maxComputeSharedMemorySize,
      .subgroup_size = all->subgroups.subgroupSize,
      .compute_units = all->nvidia.shaderSMCount + all->arm.shaderCoreCount +
                       (all->amd.shaderEngineCount * all->amd.shaderArraysPerEngineCount *
                        all->amd.computeUnitsPerShaderArray),
  };
}

static void describe(fer_vulkan* self, const VkPhysicalDeviceProperties* basic) {
  fer_device* device = &self->gpu.device;
  fer_text_append(device->description, sizeof device->description, "%s", basic->deviceName);
  fer_text_make_utf8(device->description);
  device->software = basic->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  self->unified = device->software || basic->deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  self->timestamp_period = basic->limits.timestampPeriod;

  self->vk.GetPhysicalDeviceMemoryProperties(self->handles.physical, &self->memory);
  for (uint32_t index = 0; index < self->memory.memoryHeapCount; index++) {
    const VkMemoryHeap* heap = &self->memory.memoryHeaps[index];
    if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 && heap->size > device->memory) {
      device->memory = heap->size;
    }
  }

  const uint32_t numbers[] = {basic->vendorID, basic->deviceID, basic->driverVersion,
                              self->abilities, sizeof(void*)};
  fer_gpu_cache_key_add(&self->identity, numbers, sizeof numbers);
  fer_gpu_cache_key_add(&self->identity, basic->pipelineCacheUUID, VK_UUID_SIZE);
}

static void check_memory_sharing(fer_vulkan* self, const properties* all) {
  const VkPhysicalDeviceExternalBufferInfo question = {
      .sType = TYPE(EXTERNAL_BUFFER_INFO),
      .usage = FER_VULKAN_BUFFER_USAGE,
      .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
  VkExternalBufferProperties answer = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  self->vk.GetPhysicalDeviceExternalBufferProperties(self->handles.physical, &question, &answer);
  const uint32_t flags = answer.externalMemoryProperties.externalMemoryFeatures;
  if (!fer_vulkan_has(flags, VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT |
                                 VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)) {
    self->abilities &= ~(uint32_t)FER_VULKAN_MEMORY_FD;
    return;
  }
  self->export_dedicated = (flags & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT) != 0;
  memcpy(self->gpu.device_uuid, all->identity.deviceUUID, VK_UUID_SIZE);
  memcpy(self->gpu.driver_uuid, all->identity.driverUUID, VK_UUID_SIZE);
}

fer_status fer_vulkan_read_properties(fer_vulkan* self, uint32_t supported) {
  properties all;
  query(self, supported, &all);
  describe(self, &all.head.properties);
  if (fer_vulkan_has(self->abilities, FER_VULKAN_MEMORY_FD)) {
    check_memory_sharing(self, &all);
  }
  self->subgroups_vary = all.sizes.minSubgroupSize != all.sizes.maxSubgroupSize;
  fer_gpu_limits limits = plain_limits(&all);
  FER_TRY(find_features(self, &all, &limits));
  if (self->subgroups_vary && (limits.features & FER_GPU_SUBGROUPS) != 0) {
    limits.group_size =
        fer_min((int64_t)limits.group_size,
                (int64_t)limits.subgroup_size * all.sizes.maxComputeWorkgroupSubgroups);
  }
  return fer_gpu_set_limits(&self->gpu, &limits);
}
