/* Buffers. Allocations are slow and may be limited to 4096, so small buffers share blocks. A block
 * goes back to the driver with its last buffer. */
#ifndef FERRULE_BACKENDS_VULKAN_MEMORY_H_
#define FERRULE_BACKENDS_VULKAN_MEMORY_H_

#include "backends/vulkan/block.h"

typedef struct fer_vulkan_buffer {
  fer_gpu_buffer base;
  VkBuffer handle;
  size_t offset;           /* of its first byte within `handle` */
  fer_vulkan_block* block; /* NULL if it is the application's */
  bool shares_block;
  struct fer_vulkan_buffer* next; /* in its block */

  /* In place of `handle`, if `base.opaque`: four bytes a pixel. */
  VkImage image;
  VkImageLayout layout;
  VkExtent3D extent;
} fer_vulkan_buffer;

/* Makes a buffer of `size` bytes with nothing behind it yet. */
FER_MUST_CHECK fer_status fer_vulkan_buffer_new(fer_vulkan* self, size_t size,
                                                fer_vulkan_buffer** out_buffer);

/* Makes a buffer with a block of its own. */
FER_MUST_CHECK fer_status fer_vulkan_buffer_new_alone(fer_vulkan* self,
                                                      fer_vulkan_block_request* request,
                                                      fer_gpu_buffer** out_buffer);

fer_status fer_vulkan_create_buffer(fer_gpu* gpu, size_t size, bool staging,
                                    fer_gpu_buffer** out_buffer);
void fer_vulkan_destroy_buffer(fer_gpu* gpu, fer_gpu_buffer* base);

#endif
