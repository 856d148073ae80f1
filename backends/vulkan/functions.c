#include "backends/vulkan/functions.h"

#include <stdbool.h>
#include <string.h>

#include "core/base/library.h"

typedef struct function_row {
  const char* name;
  size_t offset;
} function_row;

#define ROW(name) {"vk" #name, offsetof(fer_vulkan_functions, name)},
static const function_row of_instance[] = {FER_VULKAN_INSTANCE_FUNCTIONS(ROW)};
static const function_row of_device[] = {FER_VULKAN_DEVICE_FUNCTIONS(ROW)};
static const function_row optional[] = {FER_VULKAN_OPTIONAL_DEVICE_FUNCTIONS(ROW)};

fer_status fer_vulkan_find_loader(PFN_vkGetInstanceProcAddr* out_entry) {
  static const char* const files[] = {"libvulkan.so.1", "libvulkan.so", NULL};
  if (fer_library_find_function(files, "vkGetInstanceProcAddr", (void*)out_entry) != FER_OK) {
    return fer_fail_within(FER_DEVICE_FAILED,
                           "there is no Vulkan loader (Debian and Ubuntu call it libvulkan1)");
  }
  return FER_OK;
}

static bool store(fer_vulkan_functions* functions, const function_row* row,
                  PFN_vkVoidFunction function) {
  memcpy((char*)functions + row->offset, (const void*)&function, sizeof function);
  return function != NULL;
}

static fer_status fail_without(const function_row* row) {
  return fer_fail(FER_DEVICE_FAILED, "there is no %s; the instance and the device need Vulkan 1.1",
                  row->name);
}

fer_status fer_vulkan_load_for_instance(PFN_vkGetInstanceProcAddr entry, VkInstance instance,
                                        fer_vulkan_functions* out_functions) {
  *out_functions = (fer_vulkan_functions){.GetInstanceProcAddr = entry};
  for (const function_row* row = of_instance; row < of_instance + FER_COUNT_OF(of_instance);
       row++) {
    if (!store(out_functions, row, entry(instance, row->name))) {
      return fail_without(row);
    }
  }
  const function_row matrices[] = {ROW(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)};
  store(out_functions, matrices, entry(instance, matrices->name));
  return FER_OK;
}

fer_status fer_vulkan_load_for_device(VkDevice device, fer_vulkan_functions* functions) {
  for (const function_row* row = of_device; row < of_device + FER_COUNT_OF(of_device); row++) {
    if (!store(functions, row, functions->GetDeviceProcAddr(device, row->name))) {
      return fail_without(row);
    }
  }
  for (const function_row* row = optional; row < optional + FER_COUNT_OF(optional); row++) {
    store(functions, row, functions->GetDeviceProcAddr(device, row->name));
  }
  return FER_OK;
}

#define RESULT(result, status) {result, status, #result}
static const struct {
  VkResult result;
  fer_status status;
  const char* name;
} errors[] = {
    RESULT(VK_ERROR_OUT_OF_HOST_MEMORY, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_OUT_OF_DEVICE_MEMORY, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_MEMORY_MAP_FAILED, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_TOO_MANY_OBJECTS, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_FRAGMENTED_POOL, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_OUT_OF_POOL_MEMORY, FER_OUT_OF_MEMORY),
    RESULT(VK_ERROR_DEVICE_LOST, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_INITIALIZATION_FAILED, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_INCOMPATIBLE_DRIVER, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_LAYER_NOT_PRESENT, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_EXTENSION_NOT_PRESENT, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_FEATURE_NOT_PRESENT, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_INVALID_EXTERNAL_HANDLE, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_VALIDATION_FAILED_EXT, FER_DEVICE_FAILED),
    RESULT(VK_ERROR_UNKNOWN, FER_DEVICE_FAILED),
};

fer_status fer_vulkan_status(VkResult result, const char* call) {
  if (result >= VK_SUCCESS) {
    return FER_OK;
  }
  for (size_t index = 0; index < FER_COUNT_OF(errors); index++) {
    if (errors[index].result == result) {
      return fer_fail(errors[index].status, "%s failed with %s", call, errors[index].name);
    }
  }
  return fer_fail(FER_DEVICE_FAILED, "%s failed with the VkResult %d", call, (int)result);
}
