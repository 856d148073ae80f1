/* One allocation of device memory, with one VkBuffer over all of it. */
#ifndef FERRULE_BACKENDS_VULKAN_BLOCK_H_
#define FERRULE_BACKENDS_VULKAN_BLOCK_H_

#include "backends/vulkan/device.h"

enum {
  FER_VULKAN_BUFFER_USAGE = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
      VK_BUFFER_USAGE_TRANSFER_DST_BIT,
};

typedef enum fer_vulkan_block_kind {
  FER_VULKAN_FOR_DEVICE,
  FER_VULKAN_FOR_STAGING,
  FER_VULKAN_FOR_EXPORT,
  FER_VULKAN_OF_DESCRIPTOR,
  FER_VULKAN_OF_HARDWARE_BUFFER,
} fer_vulkan_block_kind;

typedef struct fer_vulkan_block_request {
  fer_vulkan_block_kind kind;
  size_t size;

  /* For an import. The driver takes the descriptor over, and it is then set to -1. */
  int descriptor;
  struct AHardwareBuffer* hardware_buffer;
  uint64_t allocation_size;
  uint32_t barred_types; /* of memory, as bits */
} fer_vulkan_block_request;

typedef struct fer_vulkan_block {
  fer_vulkan_block_kind kind;
  VkDeviceMemory memory;
  VkBuffer buffer;
  size_t size;
  uint64_t allocation_size;
  char* mapped;

  /* For a block that small buffers share. */
  struct fer_vulkan_buffer* tenants; /* the highest offset first */
  size_t used;
  struct fer_vulkan_block* next;
} fer_vulkan_block;

/* Whether something outside the device may use it too. */
static inline bool fer_vulkan_block_is_external(const fer_vulkan_block* block) {
  return block != NULL && block->kind >= FER_VULKAN_FOR_EXPORT;
}

FER_MUST_CHECK fer_status fer_vulkan_block_new(fer_vulkan* self, fer_vulkan_block_request* request,
                                               fer_vulkan_block** out_block);

void fer_vulkan_block_free(fer_vulkan* self, fer_vulkan_block* block);

#endif
