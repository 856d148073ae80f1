#include "backends/vulkan/recording.h"

#include "backends/vulkan/encode.h"

/* Recording so few commands again costs less than another command buffer does in every submit. */
enum { LONGEST_GAP_IN_A_SEGMENT = 4 };

static void cut_into_segments(fer_vulkan_recording* recording) {
  fer_vulkan_segment* last = recording->segments;
  *last =
      (fer_vulkan_segment){.rebindable = recording->count > 0 && recording->commands->rebindable};
  for (size_t index = 0; index < recording->count; index++) {
    const bool rebindable = recording->commands[index].rebindable;
    if (rebindable && !last->rebindable && index - last->begin <= LONGEST_GAP_IN_A_SEGMENT) {
      last -= last > recording->segments;
      last->rebindable = true;
    } else if (rebindable != last->rebindable) {
      last++;
      *last = (fer_vulkan_segment){.begin = index, .rebindable = rebindable};
    }
    last->end = index + 1;
  }
  recording->segment_count = (uint32_t)(last - recording->segments) + 1;
}

static fer_status create_descriptors(fer_vulkan* self, fer_vulkan_recording* recording) {
  VkDescriptorPoolSize size = {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                     .poolSizeCount = 1,
                                     .pPoolSizes = &size};
  VkDescriptorSetLayout* layouts = NULL;
  FER_TRY(fer_arena_new(&recording->arena, recording->count, &layouts));
  FER_TRY(fer_arena_new(&recording->arena, recording->count, &recording->sets));
  for (size_t index = 0; index < recording->count; index++) {
    const fer_gpu_command* command = &recording->commands[index];
    const int bindings = command->pipeline != NULL ? command->range_count : 0;
    layouts[pool.maxSets++] = self->set_layouts[bindings];
    size.descriptorCount += (uint32_t)bindings;
  }
  if (size.descriptorCount == 0) {
    return FER_OK;
  }
  FER_TRY(FER_VULKAN_CREATE(self, CreateDescriptorPool, &pool, &recording->descriptor_pool));
  const VkDescriptorSetAllocateInfo sets = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = recording->descriptor_pool,
                                            .descriptorSetCount = pool.maxSets,
                                            .pSetLayouts = layouts};
  return FER_VULKAN_CALL(self, AllocateDescriptorSets, self->handles.device, &sets,
                         recording->sets);
}

static fer_status create_command_buffers(fer_vulkan* self, fer_vulkan_recording* recording) {
  FER_TRY(fer_arena_new(&recording->arena, recording->count + 1, &recording->segments));
  cut_into_segments(recording);
  FER_TRY(fer_arena_new(&recording->arena, recording->segment_count, &recording->buffers));
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                        .queueFamilyIndex = self->handles.queue_family};
  FER_TRY(FER_VULKAN_CREATE(self, CreateCommandPool, &pool, &recording->command_pool));
  const VkCommandBufferAllocateInfo buffers = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = recording->command_pool,
      .commandBufferCount = recording->segment_count};
  FER_TRY(FER_VULKAN_CALL(self, AllocateCommandBuffers, self->handles.device, &buffers,
                          recording->buffers));
  const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  return FER_VULKAN_CREATE(self, CreateFence, &fence, &recording->fence);
}

static fer_status create_timestamps(fer_vulkan* self, fer_vulkan_recording* recording) {
  if (self->timestamp_bits == 0) {
    return fer_fail(FER_UNSUPPORTED, "%s cannot be profiled: its queue has no timestamps",
                    self->gpu.device.name);
  }
  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = (uint32_t)recording->count + 1};
  return FER_VULKAN_CREATE(self, CreateQueryPool, &info, &recording->timestamps);
}

static fer_status write_segment(fer_vulkan* self, const fer_vulkan_recording* recording,
                                uint32_t index) {
  const fer_vulkan_segment* segment = &recording->segments[index];
  VkCommandBuffer buffer = recording->buffers[index];
  fer_vulkan_write_descriptors(self, recording, segment->begin, segment->end);
  const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  FER_TRY(FER_VULKAN_CALL(self, BeginCommandBuffer, buffer, &begin));
  fer_vulkan_encode(self, recording, segment->begin, segment->end, buffer);
  return FER_VULKAN_CALL(self, EndCommandBuffer, buffer);
}

static fer_status fill(fer_vulkan* self, fer_vulkan_recording* recording, bool timed) {
  if (recording->command_pool == VK_NULL_HANDLE) {
    FER_TRY(create_descriptors(self, recording));
    FER_TRY(create_command_buffers(self, recording));
  }
  if (timed) {
    FER_TRY(create_timestamps(self, recording));
  }
  for (uint32_t index = 0; index < recording->segment_count; index++) {
    FER_TRY(write_segment(self, recording, index));
  }
  return FER_OK;
}

static void destroy(fer_vulkan* self, fer_vulkan_recording* recording) {
  VkDevice device = self->handles.device;
  self->vk.DestroyCommandPool(device, recording->command_pool, NULL);
  self->vk.DestroyDescriptorPool(device, recording->descriptor_pool, NULL);
  self->vk.DestroyQueryPool(device, recording->timestamps, NULL);
  self->vk.DestroyFence(device, recording->fence, NULL);
  fer_arena arena = recording->arena;
  fer_arena_clear(&arena);
}

static fer_vulkan_recording* take_spare(fer_vulkan* self) {
  fer_mutex_lock(&self->lock);
  fer_gpu_recording* spare = self->spare_count > 0 ? self->spares[--self->spare_count] : NULL;
  fer_mutex_unlock(&self->lock);
  return (fer_vulkan_recording*)spare;
}

fer_status fer_vulkan_record(fer_gpu* gpu, const fer_gpu_command* commands, size_t count,
                             bool timed, fer_gpu_recording** out_recording) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(fer_vulkan_require_alive(self));
  const bool recyclable =
      count == 1 && commands->pipeline == NULL && !commands->rebindable && !timed;
  fer_vulkan_recording* recording = recyclable ? take_spare(self) : NULL;
  if (recording == NULL) {
    fer_arena arena = fer_arena_make(gpu->host_pool, FER_FOR_PLANS);
    FER_TRY(fer_arena_new(&arena, 1, &recording));
    recording->arena = arena;
  }
  recording->commands = commands;
  recording->count = count;
  recording->recyclable = recyclable;
  const fer_status status = fill(self, recording, timed);
  if (status != FER_OK) {
    destroy(self, recording);
    return status;
  }
  *out_recording = (fer_gpu_recording*)recording;
  return FER_OK;
}

fer_status fer_vulkan_rebind(fer_gpu* gpu, fer_gpu_recording* handle) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  const fer_vulkan_recording* recording = (fer_vulkan_recording*)handle;
  FER_TRY(fer_vulkan_require_alive(self));
  for (uint32_t index = 0; index < recording->segment_count; index++) {
    if (recording->segments[index].rebindable) {
      FER_TRY(write_segment(self, recording, index));
    }
  }
  return FER_OK;
}

fer_status fer_vulkan_read_times(fer_gpu* gpu, fer_gpu_recording* handle, int64_t* out_times) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  const fer_vulkan_recording* recording = (fer_vulkan_recording*)handle;
  const size_t size = (recording->count + 1) * sizeof(uint64_t);
  uint64_t* ticks = NULL;
  FER_TRY(fer_allocate(gpu->host_pool, size, FER_FOR_PLANS, (void*)&ticks));
  const fer_status status =
      FER_VULKAN_CALL(self, GetQueryPoolResults, self->handles.device, recording->timestamps, 0,
                      (uint32_t)recording->count + 1, size, ticks, sizeof *ticks,
                      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  const uint64_t mask = UINT64_MAX >> (64 - self->timestamp_bits);
  for (size_t index = 0; status == FER_OK && index < recording->count; index++) {
    const uint64_t elapsed = (ticks[index + 1] - ticks[index]) & mask;
    out_times[index] = (int64_t)((double)elapsed * self->timestamp_period);
  }
  fer_free(ticks);
  return status;
}

void fer_vulkan_destroy_recording(fer_gpu* gpu, fer_gpu_recording* handle) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_recording* recording = (fer_vulkan_recording*)handle;
  fer_mutex_lock(&self->lock);
  const bool keep = recording->recyclable && self->spare_count < FER_VULKAN_SPARE_RECORDINGS;
  if (keep) {
    self->spares[self->spare_count++] = handle;
  }
  fer_mutex_unlock(&self->lock);
  if (!keep) {
    destroy(self, recording);
  }
}

void fer_vulkan_destroy_spares(fer_vulkan* self) {
  while (self->spare_count > 0) {
    destroy(self, take_spare(self));
  }
}
