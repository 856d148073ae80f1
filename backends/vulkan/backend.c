/* Finding the machine's Vulkan devices. */
#include "backends/vulkan/backend.h"

#include "backends/vulkan/device.h"

enum { MOST_DEVICES = 64 };

/* One instance lasts for the process. Destroying it would unload the drivers, which is slow to undo
 * and which some survive only so many times. fer_gpu_open() holds a lock around its use. */
static struct {
  VkInstance instance;
  fer_vulkan_functions vk;
  unsigned generation;
} shared;

static fer_status create_instance(PFN_vkGetInstanceProcAddr entry, VkInstance* out_instance) {
  const PFN_vkCreateInstance create = (PFN_vkCreateInstance)entry(NULL, "vkCreateInstance");
  if (create == NULL || entry(NULL, "vkEnumerateInstanceVersion") == NULL) {
    return fer_fail(FER_DEVICE_FAILED, "the Vulkan loader has version 1.0, and 1.1 is needed");
  }
  /* This is the newest version that may be used, not one that is required. */
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Ferrule",
                                         .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  const VkResult result = create(&info, NULL, out_instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    return fer_fail(FER_DEVICE_FAILED,
                    "the Vulkan loader found no driver; install the GPU's, or name its manifest in "
                    "VK_DRIVER_FILES");
  }
  return fer_vulkan_status(result, "vkCreateInstance");
}

static fer_status prepare_instance(void) {
  PFN_vkGetInstanceProcAddr entry = NULL;
  FER_TRY(fer_vulkan_find_loader(&entry));
  if (shared.instance == VK_NULL_HANDLE || shared.generation != fer_process_generation()) {
    VkInstance instance = VK_NULL_HANDLE;
    FER_TRY(create_instance(entry, &instance));
    shared.instance = instance;
    shared.generation = fer_process_generation();
  }
  return fer_vulkan_load_for_instance(entry, shared.instance, &shared.vk);
}

/* Devices are numbered by kind in this order, and within a kind as the loader lists them. */
static const VkPhysicalDeviceType kinds[] = {
    VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
    VK_PHYSICAL_DEVICE_TYPE_CPU};

static fer_status find_physical_device(int number, VkPhysicalDevice* out_physical) {
  VkPhysicalDevice listed[MOST_DEVICES];
  uint32_t count = MOST_DEVICES;
  const VkResult result = shared.vk.EnumeratePhysicalDevices(shared.instance, &count, listed);
  if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && count == 0)) {
    return fer_fail(FER_DEVICE_FAILED, "no Vulkan driver on this machine found a GPU of its own");
  }
  FER_TRY(fer_vulkan_status(result, "vkEnumeratePhysicalDevices"));
  int usable = 0;
  for (size_t kind = 0; kind < FER_COUNT_OF(kinds); kind++) {
    for (uint32_t index = 0; index < count; index++) {
      VkPhysicalDeviceProperties properties;
      shared.vk.GetPhysicalDeviceProperties(listed[index], &properties);
      if (properties.deviceType != kinds[kind] || properties.apiVersion < VK_API_VERSION_1_1) {
        continue;
      }
      if (usable == number) {
        *out_physical = listed[index];
        return FER_OK;
      }
      usable++;
    }
  }
  return fer_fail(FER_DEVICE_FAILED,
                  "there is no device \"vulkan:%d\"; this machine has %d with Vulkan 1.1 or later",
                  number, usable);
}

static fer_status create_device(fer_pool* pool, int number, fer_gpu** out_gpu) {
  FER_TRY(prepare_instance());
  fer_vulkan_handles handles = {.entry = shared.vk.GetInstanceProcAddr,
                                .instance = shared.instance};
  FER_TRY(find_physical_device(number, &handles.physical));
  return fer_vulkan_create(pool, number, &handles, out_gpu);
}

static fer_status open_device(fer_pool* pool, int number, fer_device** out_device) {
  return fer_gpu_open(&fer_vulkan_backend, number, pool, create_device, out_device);
}

const fer_backend fer_vulkan_backend = {
    .name = "vulkan",
    .open_device = open_device,
    .find_kernel = fer_gpu_find_kernel,
    .passes = fer_gpu_passes,
    .accelerator = &fer_gpu_accelerator,
};
