/* Commands in command buffers that are submitted many times.
 *
 * They are cut into segments, one command buffer each, so that those which can be rebound stand
 * apart from the rest. All segments go into one submit. */
#ifndef FERRULE_BACKENDS_VULKAN_RECORDING_H_
#define FERRULE_BACKENDS_VULKAN_RECORDING_H_

#include "backends/vulkan/device.h"

typedef struct fer_vulkan_segment {
  size_t begin;
  size_t end;
  bool rebindable;
} fer_vulkan_segment;

typedef struct fer_vulkan_recording {
  fer_arena arena; /* holds the recording itself */
  const fer_gpu_command* commands;
  size_t count;
  VkDescriptorSet* sets; /* by command */
  fer_vulkan_segment* segments;
  VkCommandBuffer* buffers; /* by segment */
  uint32_t segment_count;

  VkCommandPool command_pool;
  VkDescriptorPool descriptor_pool;
  VkQueryPool timestamps; /* if it is timed: one at its start, and one after each command */
  VkFence fence;
  bool fence_used; /* it must be reset before the next submit */
  bool pending;    /* submitted, and not yet seen to be done */
  bool recyclable; /* a single copy, whose objects can serve another */
} fer_vulkan_recording;

fer_status fer_vulkan_record(fer_gpu* gpu, const fer_gpu_command* commands, size_t count,
                             bool timed, fer_gpu_recording** out_recording);
fer_status fer_vulkan_rebind(fer_gpu* gpu, fer_gpu_recording* handle);
fer_status fer_vulkan_read_times(fer_gpu* gpu, fer_gpu_recording* handle, int64_t* out_times);
void fer_vulkan_destroy_recording(fer_gpu* gpu, fer_gpu_recording* handle);
void fer_vulkan_destroy_spares(fer_vulkan* self);

#endif
