#include "gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFINE(name) PFN_##name name;
VULKAN_FUNCTIONS(DEFINE)

enum { MOST_QUEUE_FAMILIES = 16 };

static PFN_vkGetInstanceProcAddr find_function;

static _Noreturn void give_up(const char* reason) {
  fprintf(stderr, "%s\n", reason);
  exit(EXIT_FAILURE);
}

void check(fer_status status) {
  if (status != FER_OK) {
    give_up(fer_error_get_message());
  }
}

void check_vulkan(VkResult result) {
  if (result < VK_SUCCESS) {
    fprintf(stderr, "VkResult %d: ", result);
    give_up("a Vulkan call failed");
  }
}

static VkBool32 note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                               VkDebugUtilsMessageTypeFlagsEXT type,
                               const VkDebugUtilsMessengerCallbackDataEXT* data, void* context) {
  (void)severity;
  (void)type;
  fprintf(stderr, "%s\n", data->pMessage);
  ((gpu*)context)->complaints++;
  return VK_FALSE;
}

static VkResult try_to_create_instance(gpu* self, bool validated) {
  const VkValidationFeatureEnableEXT hazards =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                          .enabledValidationFeatureCount = 1,
                                          .pEnabledValidationFeatures = &hazards};
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_1};
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pNext = validated ? &checks : NULL,
                                     .pApplicationInfo = &application,
                                     .enabledLayerCount = validated ? 1 : 0,
                                     .ppEnabledLayerNames = &layer,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames = &extension};
  const PFN_vkCreateInstance create = (PFN_vkCreateInstance)find_function(NULL, "vkCreateInstance");
  return create(&info, NULL, &self->instance);
}

static void create_instance(gpu* self) {
  void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
  if (loader == NULL) {
    give_up("there is no Vulkan loader");
  }
  find_function = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
  self->validated = try_to_create_instance(self, true) == VK_SUCCESS;
  if (!self->validated) {
    check_vulkan(try_to_create_instance(self, false));
  }
#define FIND(name) name = (PFN_##name)find_function(self->instance, #name);
  VULKAN_FUNCTIONS(FIND)
  const VkDebugUtilsMessengerCreateInfoEXT listener = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = note_complaint,
      .pUserData = self};
  check_vulkan(vkCreateDebugUtilsMessengerEXT(self->instance, &listener, NULL, &self->messenger));
}

static void choose_queue(gpu* self) {
  uint32_t count = 1;
  check_vulkan(vkEnumeratePhysicalDevices(self->instance, &count, &self->physical));
  if (count == 0) {
    give_up("there is no Vulkan device");
  }
  VkQueueFamilyProperties families[MOST_QUEUE_FAMILIES];
  count = MOST_QUEUE_FAMILIES;
  vkGetPhysicalDeviceQueueFamilyProperties(self->physical, &count, families);
  while (self->queue_family + 1 < count &&
         (families[self->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    self->queue_family++;
  }
}

/* Ferrule says what it would like, and is then told what it got. */
static void create_device(gpu* self) {
  fer_vulkan_wishes* wishes = NULL;
  fer_vulkan_wishes_info wanted = {.struct_size = sizeof wanted};
  check(fer_vulkan_wishes_create(find_function, self->instance, self->physical, &wishes));
  check(fer_vulkan_wishes_get_info(wishes, &wanted));
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = self->queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = wanted.feature_chain,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = (uint32_t)wanted.extensions_count,
                                   .ppEnabledExtensionNames = wanted.extensions};
  check_vulkan(vkCreateDevice(self->physical, &info, NULL, &self->device));
  vkGetDeviceQueue(self->device, self->queue_family, 0, &self->queue);
  /* One thread does all the submitting, so the queue needs no lock. */
  check(fer_vulkan_adopt_device(find_function, self->instance, self->physical, self->device,
                                (int32_t)self->queue_family, self->queue, &info, NULL, NULL, NULL,
                                NULL, NULL, &self->adopted));
  fer_vulkan_wishes_release(wishes);
}

void gpu_open(gpu* self) {
  *self = (gpu){0};
  create_instance(self);
  choose_queue(self);
  create_device(self);
}

void gpu_close(gpu* self) {
  fer_device_release(self->adopted);
  vkDestroyDevice(self->device, NULL);
  vkDestroyDebugUtilsMessengerEXT(self->instance, self->messenger, NULL);
  vkDestroyInstance(self->instance, NULL);
}

static uint32_t find_memory_type(const gpu* self, uint32_t allowed, VkMemoryPropertyFlags wanted) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(self->physical, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; type++) {
    if ((allowed & (1U << type)) != 0 &&
        (memory.memoryTypes[type].propertyFlags & wanted) == wanted) {
      return type;
    }
  }
  give_up("the device has no memory for a buffer");
}

gpu_buffer gpu_create_buffer(const gpu* self, VkDeviceSize size, bool for_host) {
  gpu_buffer buffer = {0};
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = size,
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  check_vulkan(vkCreateBuffer(self->device, &info, NULL, &buffer.handle));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(self->device, buffer.handle, &needs);
  const VkMemoryPropertyFlags wanted =
      for_host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
               : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkMemoryAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex = find_memory_type(self, needs.memoryTypeBits, wanted)};
  check_vulkan(vkAllocateMemory(self->device, &allocation, NULL, &buffer.memory));
  check_vulkan(vkBindBufferMemory(self->device, buffer.handle, buffer.memory, 0));
  if (for_host) {
    check_vulkan(vkMapMemory(self->device, buffer.memory, 0, size, 0, &buffer.mapped));
  }
  return buffer;
}

void gpu_destroy_buffer(const gpu* self, const gpu_buffer* buffer) {
  vkDestroyBuffer(self->device, buffer->handle, NULL);
  vkFreeMemory(self->device, buffer->memory, NULL);
}
