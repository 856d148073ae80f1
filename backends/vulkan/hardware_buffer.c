#include "backends/vulkan/hardware_buffer.h"

#include "backends/gpu/foreign.h"
#include "backends/vulkan/backend.h"
#include "backends/vulkan/memory.h"
#include "core/base/library.h"

/* The NDK's AHardwareBuffer_Desc and two of its constants. Only the NDK has their header. */
typedef struct description {
  uint32_t width; /* of a BLOB, in bytes */
  uint32_t height;
  uint32_t layers;
  uint32_t format;
  uint64_t usage;
  uint32_t stride;
  uint32_t reserved;
  uint64_t more_reserved;
} description;

enum { FORMAT_BLOB = 0x21, USAGE_GPU_DATA_BUFFER = 1 << 24 };

static fer_status read_size(const struct AHardwareBuffer* hardware, size_t* out_size) {
  static const char* const files[] = {"libnativewindow.so", "libandroid.so", NULL};
  void (*describe)(const struct AHardwareBuffer*, description*) = NULL;
  FER_TRY(fer_library_find_function(files, "AHardwareBuffer_describe", (void*)&describe));
  description found = {0};
  describe(hardware, &found);
  if (found.format != FORMAT_BLOB || (found.usage & USAGE_GPU_DATA_BUFFER) == 0) {
    return fer_fail(FER_UNSUPPORTED,
                    "the hardware buffer has the format 0x%x and the usage 0x%llx; allocate it as "
                    "a BLOB with GPU_DATA_BUFFER, or import it as a VkImage and wrap that",
                    found.format, (unsigned long long)found.usage);
  }
  *out_size = found.width;
  return FER_OK;
}

fer_status fer_vulkan_tensor_over_hardware_buffer(fer_pool* pool, struct AHardwareBuffer* hardware,
                                                  fer_dtype dtype, const fer_shape* shape,
                                                  fer_tensor** out_tensor) {
  fer_gpu* gpu = NULL;
  FER_TRY(fer_gpu_of_pool(pool, &fer_vulkan_backend, &gpu));
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(fer_vulkan_require(self, FER_VULKAN_HARDWARE_BUFFERS, "a hardware buffer"));
  FER_TRY(fer_vulkan_require(self, FER_VULKAN_FOREIGN_QUEUES, "a hardware buffer"));
  fer_gpu_range range = {0};
  FER_TRY(read_size(hardware, &range.size));
  VkAndroidHardwareBufferPropertiesANDROID properties = {
      .sType = VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_PROPERTIES_ANDROID};
  FER_TRY(FER_VULKAN_CALL(self, GetAndroidHardwareBufferPropertiesANDROID, self->handles.device,
                          hardware, &properties));
  fer_vulkan_block_request request = {.kind = FER_VULKAN_OF_HARDWARE_BUFFER,
                                      .size = range.size,
                                      .hardware_buffer = hardware,
                                      .allocation_size = properties.allocationSize,
                                      .barred_types = ~properties.memoryTypeBits};
  FER_TRY(fer_vulkan_buffer_new_alone(self, &request, &range.buffer));
  return fer_gpu_wrap(pool, &range, (uintptr_t)hardware, dtype, shape, out_tensor);
}
