#include "backends/vulkan/wrap.h"

#include <inttypes.h>

#include "backends/gpu/foreign.h"
#include "backends/vulkan/backend.h"
#include "backends/vulkan/memory.h"

enum { PIXEL_BYTES = 4, LONGEST_SIDE = 1 << 16 };

static fer_status device_of(const fer_pool* pool, fer_vulkan** out_device) {
  fer_gpu* gpu = NULL;
  FER_TRY(fer_gpu_of_pool(pool, &fer_vulkan_backend, &gpu));
  *out_device = (fer_vulkan*)gpu;
  return FER_OK;
}

fer_status fer_vulkan_tensor_over_buffer(fer_pool* pool, const VkDescriptorBufferInfo* range,
                                         fer_dtype dtype, const fer_shape* shape,
                                         fer_tensor** out_tensor) {
  fer_vulkan* self = NULL;
  FER_TRY(device_of(pool, &self));
  /* Vulkan does not tell a buffer's size, but this bounds it closely. */
  VkMemoryRequirements whole;
  self->vk.GetBufferMemoryRequirements(self->handles.device, range->buffer, &whole);
  if (range->offset > whole.size || range->range > whole.size - range->offset ||
      range->offset + range->range > SIZE_MAX / 2) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "%" PRIu64 " bytes from offset %" PRIu64
                    " do not lie within the buffer, which has at most %" PRIu64,
                    range->range, range->offset, whole.size);
  }
  fer_vulkan_buffer* buffer = NULL;
  FER_TRY(fer_vulkan_buffer_new(self, (size_t)(range->offset + range->range), &buffer));
  buffer->handle = range->buffer;
  const fer_gpu_range part = {&buffer->base, (size_t)range->offset, (size_t)range->range};
  return fer_gpu_wrap(pool, &part, (uint64_t)range->buffer, dtype, shape, out_tensor);
}

static fer_status check_image(const fer_vulkan* self, const fer_vulkan_image* image) {
  if (image->format < VK_FORMAT_R8G8B8A8_UNORM || image->format > VK_FORMAT_B8G8R8A8_SRGB) {
    return fer_fail(FER_UNSUPPORTED, "the VkFormat %d is neither an R8G8B8A8 nor a B8G8R8A8 one",
                    (int)image->format);
  }
  if (image->layout == VK_IMAGE_LAYOUT_UNDEFINED ||
      image->layout == VK_IMAGE_LAYOUT_PREINITIALIZED) {
    return fer_fail(
        FER_INVALID_ARGUMENT,
        "an image cannot be left in the VkImageLayout %d; name the one that it is used in",
        (int)image->layout);
  }
  VkMemoryRequirements whole;
  self->vk.GetImageMemoryRequirements(self->handles.device, image->handle, &whole);
  if (image->width == 0 || image->height == 0 || image->width > LONGEST_SIDE ||
      image->height > LONGEST_SIDE || image->width * image->height * PIXEL_BYTES > whole.size) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "%" PRIu64 " by %" PRIu64 " pixels is not the size of this image of %" PRIu64
                    " bytes",
                    image->width, image->height, whole.size);
  }
  return FER_OK;
}

fer_status fer_vulkan_tensor_over_image(fer_pool* pool, const fer_vulkan_image* image,
                                        fer_tensor** out_tensor) {
  fer_vulkan* self = NULL;
  FER_TRY(device_of(pool, &self));
  FER_TRY(check_image(self, image));
  const size_t size = (size_t)(image->width * image->height * PIXEL_BYTES);
  fer_vulkan_buffer* buffer = NULL;
  FER_TRY(fer_vulkan_buffer_new(self, size, &buffer));
  buffer->base.opaque = true;
  buffer->image = image->handle;
  buffer->layout = image->layout;
  buffer->extent = (VkExtent3D){(uint32_t)image->width, (uint32_t)image->height, 1};
  const fer_shape shape = {.rank = 3,
                           .dims = {(int64_t)image->height, (int64_t)image->width, PIXEL_BYTES}};
  /* An image and a buffer may have equal handles. */
  return fer_gpu_wrap(pool, &(fer_gpu_range){&buffer->base, 0, size}, ~(uint64_t)image->handle,
                      FER_UINT8, &shape, out_tensor);
}
