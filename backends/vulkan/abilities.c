#include "backends/vulkan/abilities.h"

#include "core/base/text.h"

/* A VkBool32 in a structure of features. */
typedef struct flag_place {
  VkStructureType type;
  size_t offset;
} flag_place;

typedef struct ability_row {
  uint32_t ability;
  const char* extension; /* NULL if Vulkan 1.1 has it */
  const char* feature;   /* NULL if the extension is all that it takes */
  size_t member;         /* of fer_vulkan_request, which holds `own` */
  flag_place own;
  flag_place promoted; /* the same flag, among those of the Vulkan version that took it in */
} ability_row;

#define TYPE(name) VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name
#define OWN(holder, type, flag)                                     \
  .feature = #flag, .member = offsetof(fer_vulkan_request, holder), \
  .own = {TYPE(type), offsetof(__typeof__(((fer_vulkan_request*)0)->holder), flag)}
#define BASIC(flag)                                                   \
  .feature = #flag, .member = offsetof(fer_vulkan_request, features), \
  .own = {TYPE(FEATURES_2), offsetof(VkPhysicalDeviceFeatures2, features.flag)}
#define SINCE(minor, flag)                        \
  .promoted = {TYPE(VULKAN_1_##minor##_FEATURES), \
               offsetof(VkPhysicalDeviceVulkan1##minor##Features, flag)}
#define PROMOTED(minor, holder, type, flag) OWN(holder, type, flag), SINCE(minor, flag)

static const ability_row rows[FER_VULKAN_ABILITY_COUNT] = {
    {FER_VULKAN_INT64, NULL, BASIC(shaderInt64)},
    {FER_VULKAN_INT16, NULL, BASIC(shaderInt16)},
    {FER_VULKAN_STORAGE16, NULL,
     PROMOTED(1, storage16, 16BIT_STORAGE_FEATURES, storageBuffer16BitAccess)},
    {FER_VULKAN_STORAGE8, "VK_KHR_8bit_storage",
     PROMOTED(2, storage8, 8BIT_STORAGE_FEATURES, storageBuffer8BitAccess)},
    {FER_VULKAN_FLOAT16, "VK_KHR_shader_float16_int8",
     PROMOTED(2, narrow_arithmetic, SHADER_FLOAT16_INT8_FEATURES, shaderFloat16)},
    {FER_VULKAN_INT8, "VK_KHR_shader_float16_int8",
     PROMOTED(2, narrow_arithmetic, SHADER_FLOAT16_INT8_FEATURES, shaderInt8)},
    {FER_VULKAN_SUBGROUP_TYPES, "VK_KHR_shader_subgroup_extended_types",
     PROMOTED(2, subgroup_types, SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES,
              shaderSubgroupExtendedTypes)},
    {FER_VULKAN_SIZE_CONTROL, "VK_EXT_subgroup_size_control",
     PROMOTED(3, size_control, SUBGROUP_SIZE_CONTROL_FEATURES, subgroupSizeControl)},
    {FER_VULKAN_FULL_SUBGROUPS, "VK_EXT_subgroup_size_control",
     PROMOTED(3, size_control, SUBGROUP_SIZE_CONTROL_FEATURES, computeFullSubgroups)},
    {FER_VULKAN_MEMORY_MODEL, "VK_KHR_vulkan_memory_model",
     PROMOTED(2, memory_model, VULKAN_MEMORY_MODEL_FEATURES, vulkanMemoryModel)},
    {FER_VULKAN_DEVICE_SCOPE, "VK_KHR_vulkan_memory_model",
     PROMOTED(2, memory_model, VULKAN_MEMORY_MODEL_FEATURES, vulkanMemoryModelDeviceScope)},
    {FER_VULKAN_MATRICES, "VK_KHR_cooperative_matrix",
     OWN(matrices, COOPERATIVE_MATRIX_FEATURES_KHR, cooperativeMatrix)},
    {FER_VULKAN_TIMELINES, "VK_KHR_timeline_semaphore",
     PROMOTED(2, timelines, TIMELINE_SEMAPHORE_FEATURES, timelineSemaphore)},
    {FER_VULKAN_MEMORY_FD, .extension = "VK_KHR_external_memory_fd"},
    {FER_VULKAN_SEMAPHORE_FD, .extension = "VK_KHR_external_semaphore_fd"},
    {FER_VULKAN_FOREIGN_QUEUES, .extension = "VK_EXT_queue_family_foreign"},
    {FER_VULKAN_HARDWARE_BUFFERS,
     .extension = "VK_ANDROID_external_memory_android_hardware_buffer"},
    {FER_VULKAN_NVIDIA_CORES, .extension = "VK_NV_shader_sm_builtins"},
    {FER_VULKAN_AMD_CORES, .extension = "VK_AMD_shader_core_properties"},
    {FER_VULKAN_ARM_CORES, .extension = "VK_ARM_shader_core_builtins"},
};
static const ability_row* const rows_end = rows + FER_VULKAN_ABILITY_COUNT;

void fer_vulkan_chain(void* head, void* next) {
  VkBaseOutStructure* first = head;
  ((VkBaseOutStructure*)next)->pNext = first->pNext;
  first->pNext = next;
}

static const char* name_of(const ability_row* row) {
  return row->feature != NULL ? row->feature : row->extension;
}

uint32_t fer_vulkan_ability_named(const char* name) {
  for (const ability_row* row = rows; row < rows_end; row++) {
    if (fer_text_equal(name_of(row), name)) {
      return row->ability;
    }
  }
  return 0;
}

const char* fer_vulkan_ability_name(uint32_t ability) {
  return name_of(&rows[__builtin_ctz(ability)]);
}

static bool is_set(const VkBaseInStructure* structure, flag_place place) {
  return place.offset != 0 && structure->sType == place.type &&
         *(const VkBool32*)((const char*)structure + place.offset) != VK_FALSE;
}

static uint32_t features_in(const void* chain) {
  uint32_t found = 0;
  for (const VkBaseInStructure* link = chain; link != NULL; link = link->pNext) {
    for (const ability_row* row = rows; row < rows_end; row++) {
      found |= is_set(link, row->own) || is_set(link, row->promoted) ? row->ability : 0;
    }
  }
  return found;
}

uint32_t fer_vulkan_abilities_enabled(const VkDeviceCreateInfo* info) {
  uint32_t found = features_in(info->pNext);
  if (info->pEnabledFeatures != NULL) {
    found |= features_in(&(VkPhysicalDeviceFeatures2){.sType = TYPE(FEATURES_2),
                                                      .features = *info->pEnabledFeatures});
  }
  for (uint32_t index = 0; index < info->enabledExtensionCount; index++) {
    found |= fer_vulkan_ability_named(info->ppEnabledExtensionNames[index]);
  }
  return found;
}

/* The abilities whose extension the device has, or which need none. */
static fer_status list_candidates(const fer_vulkan_functions* vk, VkPhysicalDevice physical,
                                  fer_pool* pool, uint32_t* out_candidates) {
  const char* call = "vkEnumerateDeviceExtensionProperties";
  uint32_t count = 0;
  VkExtensionProperties* listed = NULL;
  FER_TRY(fer_vulkan_status(vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, NULL),
                            call));
  FER_TRY(fer_allocate(pool, count * sizeof *listed, FER_FOR_PLANS, (void*)&listed));
  const fer_status status = fer_vulkan_status(
      vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, listed), call);
  *out_candidates = 0;
  for (const ability_row* row = rows; row < rows_end && status == FER_OK; row++) {
    bool found = row->extension == NULL;
    for (uint32_t index = 0; index < count && !found; index++) {
      found = fer_text_equal(listed[index].extensionName, row->extension);
    }
    *out_candidates |= found ? row->ability : 0;
  }
  fer_free(listed);
  return status;
}

static void add_feature(fer_vulkan_request* request, const ability_row* row) {
  char* holder = (char*)request + row->member;
  VkBaseOutStructure* structure = (VkBaseOutStructure*)holder;
  if (structure->sType != row->own.type) {
    structure->sType = row->own.type;
    fer_vulkan_chain(&request->features, structure);
  }
  *(VkBool32*)(holder + row->own.offset) = VK_TRUE;
  request->feature_names[request->feature_count++] = row->feature;
}

/* Rows of one extension are neighbours. */
static void add_extension(fer_vulkan_request* request, const char* extension) {
  const uint32_t count = request->extension_count;
  if (count == 0 || !fer_text_equal(request->extensions[count - 1], extension)) {
    request->extensions[request->extension_count++] = extension;
  }
}

static void write_request(uint32_t abilities, fer_vulkan_request* request) {
  *request = (fer_vulkan_request){.abilities = abilities, .features.sType = TYPE(FEATURES_2)};
  for (const ability_row* row = rows; row->ability < FER_VULKAN_NVIDIA_CORES; row++) {
    if ((abilities & row->ability) != 0 && row->feature != NULL) {
      add_feature(request, row);
    }
    if ((abilities & row->ability) != 0 && row->extension != NULL) {
      add_extension(request, row->extension);
    }
  }
}

fer_status fer_vulkan_make_request(const fer_vulkan_functions* vk, VkPhysicalDevice physical,
                                   fer_pool* pool, fer_vulkan_request* out_request) {
  uint32_t candidates = 0;
  FER_TRY(list_candidates(vk, physical, pool, &candidates));
  write_request(candidates, out_request);
  vk->GetPhysicalDeviceFeatures2(physical, &out_request->features);
  const uint32_t without_feature = candidates & ~(FER_VULKAN_MEMORY_FD - 1U);
  write_request(features_in(&out_request->features) | without_feature, out_request);
  return FER_OK;
}
