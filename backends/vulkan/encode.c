#include "backends/vulkan/encode.h"

#include "backends/vulkan/memory.h"
#include "backends/vulkan/pipeline.h"

/* Work on one side of a barrier. */
typedef struct scope {
  VkPipelineStageFlags stages;
  VkAccessFlags reads;
  VkAccessFlags writes;
} scope;

static const scope computing = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                                VK_ACCESS_SHADER_WRITE_BIT};
static const scope copying = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                              VK_ACCESS_TRANSFER_WRITE_BIT};
static const scope the_queue = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_READ_BIT,
                                VK_ACCESS_MEMORY_WRITE_BIT};
static const scope the_host = {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, 0};

static const fer_vulkan_buffer* buffer_of(const fer_gpu_range* range) {
  return (const fer_vulkan_buffer*)range->buffer;
}

static VkDeviceSize offset_of(const fer_gpu_range* range) {
  return buffer_of(range)->offset + range->offset;
}

void fer_vulkan_write_descriptors(const fer_vulkan* self, const fer_vulkan_recording* recording,
                                  size_t begin, size_t end) {
  for (size_t index = begin; index < end; index++) {
    const fer_gpu_command* command = &recording->commands[index];
    if (command->pipeline == NULL || command->range_count == 0) {
      continue;
    }
    VkDescriptorBufferInfo buffers[FER_GPU_MAX_BINDINGS];
    VkWriteDescriptorSet writes[FER_GPU_MAX_BINDINGS];
    for (int binding = 0; binding < command->range_count; binding++) {
      const fer_gpu_range* range = &command->ranges[binding];
      buffers[binding] =
          (VkDescriptorBufferInfo){buffer_of(range)->handle, offset_of(range), range->size};
      writes[binding] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                               .dstSet = recording->sets[index],
                                               .dstBinding = (uint32_t)binding,
                                               .descriptorCount = 1,
                                               .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                               .pBufferInfo = &buffers[binding]};
    }
    self->vk.UpdateDescriptorSets(self->handles.device, (uint32_t)command->range_count, writes, 0,
                                  NULL);
  }
}

/* ---- Barriers ---- */

static scope joined(scope a, scope b) {
  return (scope){a.stages | b.stages, a.reads | b.reads, a.writes | b.writes};
}

static scope scope_of(const fer_gpu_command* command) {
  return command->pipeline != NULL ? computing : copying;
}

/* Timed commands run one at a time, so that each has a time of its own. */
static bool starts_group(const fer_vulkan_recording* recording, size_t index) {
  return index == 0 || recording->commands[index].after_barrier ||
         recording->timestamps != VK_NULL_HANDLE;
}

/* A barrier names only the groups on its two sides: with those further away, barriers chain. One
 * between dispatches then does not involve the copy engine. */
static scope group_from(const fer_vulkan_recording* recording, size_t first) {
  scope group = scope_of(&recording->commands[first]);
  for (size_t index = first + 1; index < recording->count && !starts_group(recording, index);
       index++) {
    group = joined(group, scope_of(&recording->commands[index]));
  }
  return group;
}

static scope group_before(const fer_vulkan_recording* recording, size_t end) {
  if (end == 0) {
    return the_queue;
  }
  size_t first = end - 1;
  while (!starts_group(recording, first)) {
    first--;
  }
  return group_from(recording, first);
}

static void encode_barrier(const fer_vulkan* self, VkCommandBuffer target, scope before,
                           scope after) {
  const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                   .srcAccessMask = before.writes,
                                   .dstAccessMask = after.reads | after.writes};
  self->vk.CmdPipelineBarrier(target, before.stages, after.stages, 0, 1, &barrier, 0, NULL, 0,
                              NULL);
}

static bool is_first_use(const fer_gpu_command* command, int index) {
  for (int earlier = 0; earlier < index; earlier++) {
    if (command->ranges[earlier].buffer == command->ranges[index].buffer) {
      return false;
    }
  }
  return true;
}

/* Shared memory belongs to the outside, and is borrowed for one command at a time. */
static void change_owners(const fer_vulkan* self, VkCommandBuffer target,
                          const fer_gpu_command* command, bool acquires) {
  for (int index = 0; index < command->range_count; index++) {
    const fer_vulkan_block* block = buffer_of(&command->ranges[index])->block;
    if (!fer_vulkan_block_is_external(block) || !is_first_use(command, index)) {
      continue;
    }
    const uint32_t outside = block->kind == FER_VULKAN_OF_HARDWARE_BUFFER
                                 ? VK_QUEUE_FAMILY_FOREIGN_EXT
                                 : VK_QUEUE_FAMILY_EXTERNAL;
    const VkBufferMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = the_queue.writes,
        .dstAccessMask = the_queue.reads | the_queue.writes,
        .srcQueueFamilyIndex = acquires ? outside : self->handles.queue_family,
        .dstQueueFamilyIndex = acquires ? self->handles.queue_family : outside,
        .buffer = block->buffer,
        .size = VK_WHOLE_SIZE};
    self->vk.CmdPipelineBarrier(target, the_queue.stages, the_queue.stages, 0, 0, NULL, 1, &barrier,
                                0, NULL);
  }
}

/* ---- Copies ---- */

static void change_layout(const fer_vulkan* self, VkCommandBuffer target, VkImage image,
                          VkImageLayout from, VkImageLayout to) {
  const VkImageMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = the_queue.writes,
      .dstAccessMask = the_queue.reads | the_queue.writes,
      .oldLayout = from,
      .newLayout = to,
      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .image = image,
      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
  if (from != to) {
    self->vk.CmdPipelineBarrier(target, the_queue.stages, the_queue.stages, 0, 0, NULL, 0, NULL, 1,
                                &barrier);
  }
}

/* An image is left in the layout that it has. One that is written need not be in it yet. */
static void encode_image_copy(const fer_vulkan* self, VkCommandBuffer target,
                              const fer_vulkan_buffer* image, const fer_gpu_range* range,
                              bool writes_image) {
  const VkBufferImageCopy region = {.bufferOffset = offset_of(range),
                                    .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                    .imageExtent = image->extent};
  VkImageLayout during =
      writes_image ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
  during = image->layout == VK_IMAGE_LAYOUT_GENERAL ? image->layout : during;
  VkBuffer buffer = buffer_of(range)->handle;
  change_layout(self, target, image->image,
                writes_image ? VK_IMAGE_LAYOUT_UNDEFINED : image->layout, during);
  if (writes_image) {
    self->vk.CmdCopyBufferToImage(target, buffer, image->image, during, 1, &region);
  } else {
    self->vk.CmdCopyImageToBuffer(target, image->image, during, buffer, 1, &region);
  }
  change_layout(self, target, image->image, during, image->layout);
}

static void encode_copy(const fer_vulkan* self, VkCommandBuffer target, const fer_gpu_range* from,
                        const fer_gpu_range* to) {
  if (from->buffer->opaque) {
    encode_image_copy(self, target, buffer_of(from), to, false);
  } else if (to->buffer->opaque) {
    encode_image_copy(self, target, buffer_of(to), from, true);
  } else {
    const VkBufferCopy region = {offset_of(from), offset_of(to), from->size};
    self->vk.CmdCopyBuffer(target, buffer_of(from)->handle, buffer_of(to)->handle, 1, &region);
  }
}

/* ---- Commands ---- */

static void encode_dispatch(const fer_vulkan* self, VkCommandBuffer target,
                            const fer_gpu_command* command, VkDescriptorSet set, bool is_bound) {
  VkPipelineLayout layout = self->layouts[command->range_count];
  if (!is_bound) {
    self->vk.CmdBindPipeline(target, VK_PIPELINE_BIND_POINT_COMPUTE,
                             ((const fer_vulkan_pipeline*)command->pipeline)->handle);
  }
  if (command->range_count > 0) {
    self->vk.CmdBindDescriptorSets(target, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0,
                                   NULL);
  }
  self->vk.CmdPushConstants(target, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            sizeof command->parameters, command->parameters);
  self->vk.CmdDispatch(target, command->groups[0], command->groups[1], command->groups[2]);
}

static void encode_timestamp(const fer_vulkan* self, const fer_vulkan_recording* recording,
                             VkCommandBuffer target, size_t query) {
  if (recording->timestamps == VK_NULL_HANDLE) {
    return;
  }
  if (query == 0) {
    self->vk.CmdResetQueryPool(target, recording->timestamps, 0, (uint32_t)recording->count + 1);
  }
  self->vk.CmdWriteTimestamp(target, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, recording->timestamps,
                             (uint32_t)query);
}

void fer_vulkan_encode(const fer_vulkan* self, const fer_vulkan_recording* recording, size_t begin,
                       size_t end, VkCommandBuffer target) {
  if (begin == 0) {
    encode_timestamp(self, recording, target, 0);
  }
  for (size_t index = begin; index < end; index++) {
    const fer_gpu_command* command = &recording->commands[index];
    if (starts_group(recording, index)) {
      encode_barrier(self, target, group_before(recording, index), group_from(recording, index));
    }
    change_owners(self, target, command, true);
    if (command->pipeline != NULL) {
      const bool is_bound = index > begin && command[-1].pipeline == command->pipeline;
      encode_dispatch(self, target, command, recording->sets[index], is_bound);
    } else {
      encode_copy(self, target, &command->ranges[0], &command->ranges[1]);
    }
    change_owners(self, target, command, false);
    encode_timestamp(self, recording, target, index + 1);
  }
  if (end == recording->count) {
    encode_barrier(self, target, joined(computing, copying), joined(the_queue, the_host));
  }
}
