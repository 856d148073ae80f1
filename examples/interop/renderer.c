#include "renderer.h"

#include <stdio.h>
#include <string.h>

enum { BINDINGS = 2, GROUP_SIDE = 8 };

/* The push constants of frame.glsl. */
typedef struct frame_constants {
  uint32_t number;
  uint32_t width;
  uint32_t height;
} frame_constants;

static const uint32_t draw_code[] = {
#include "draw.spirv"
};
static const uint32_t check_code[] = {
#include "check.spirv"
};

/* ---- Setting up ---- */

static void create_layouts(renderer* self) {
  VkDevice device = self->gpu->device;
  const VkDescriptorSetLayoutBinding bindings[BINDINGS] = {
      {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
      {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = BINDINGS,
      .pBindings = bindings};
  check_vulkan(vkCreateDescriptorSetLayout(device, &set, NULL, &self->set_layout));
  const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(frame_constants)};
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &self->set_layout,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &constants};
  check_vulkan(vkCreatePipelineLayout(device, &layout, NULL, &self->layout));
}

static void create_pools(renderer* self) {
  VkDevice device = self->gpu->device;
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2 * RING * BINDINGS};
  const VkDescriptorPoolCreateInfo sets = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = 2 * RING,
                                           .poolSizeCount = 1,
                                           .pPoolSizes = &size};
  check_vulkan(vkCreateDescriptorPool(device, &sets, NULL, &self->descriptor_pool));
  const VkCommandPoolCreateInfo commands = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = self->gpu->queue_family};
  check_vulkan(vkCreateCommandPool(device, &commands, NULL, &self->command_pool));
}

static VkPipeline create_pipeline(const renderer* self, const uint32_t* code, size_t size) {
  VkDevice device = self->gpu->device;
  const VkShaderModuleCreateInfo source = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = "main"},
      .layout = self->layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check_vulkan(vkCreateShaderModule(device, &source, NULL, &info.stage.module));
  check_vulkan(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  vkDestroyShaderModule(device, info.stage.module, NULL);
  return pipeline;
}

static pass create_pass(const renderer* self) {
  VkDevice device = self->gpu->device;
  pass made = {.picture = gpu_create_buffer(self->gpu, PICTURE_BYTES, false)};
  const VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = self->descriptor_pool,
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &self->set_layout};
  check_vulkan(vkAllocateDescriptorSets(device, &set, &made.set));
  const VkDescriptorBufferInfo buffers[BINDINGS] = {{made.picture.handle, 0, VK_WHOLE_SIZE},
                                                    {self->log.handle, 0, VK_WHOLE_SIZE}};
  const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = made.set,
                                      .descriptorCount = BINDINGS,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                      .pBufferInfo = buffers};
  vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
  const VkCommandBufferAllocateInfo commands = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = self->command_pool,
      .commandBufferCount = 1};
  check_vulkan(vkAllocateCommandBuffers(device, &commands, &made.commands));
  return made;
}

static slot create_slot(const renderer* self) {
  VkDevice device = self->gpu->device;
  slot made = {.frame = create_pass(self), .result = create_pass(self)};
  const VkSemaphoreCreateInfo semaphore = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
  const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO,
                                   .flags = VK_FENCE_CREATE_SIGNALED_BIT};
  check_vulkan(vkCreateSemaphore(device, &semaphore, NULL, &made.drawn));
  check_vulkan(vkCreateSemaphore(device, &semaphore, NULL, &made.processed));
  check_vulkan(vkCreateFence(device, &fence, NULL, &made.checked));
  return made;
}

void renderer_open(renderer* self, const gpu* device) {
  *self = (renderer){.gpu = device};
  create_layouts(self);
  create_pools(self);
  self->drawing = create_pipeline(self, draw_code, sizeof draw_code);
  self->checking = create_pipeline(self, check_code, sizeof check_code);
  self->log = gpu_create_buffer(device, FRAMES * sizeof(uint32_t), true);
  memset(self->log.mapped, UINT8_MAX, FRAMES * sizeof(uint32_t));
  for (int index = 0; index < RING; index++) {
    self->slots[index] = create_slot(self);
  }
}

void renderer_close(const renderer* self) {
  VkDevice device = self->gpu->device;
  for (const slot* each = self->slots; each < self->slots + RING; each++) {
    gpu_destroy_buffer(self->gpu, &each->frame.picture);
    gpu_destroy_buffer(self->gpu, &each->result.picture);
    vkDestroySemaphore(device, each->drawn, NULL);
    vkDestroySemaphore(device, each->processed, NULL);
    vkDestroyFence(device, each->checked, NULL);
  }
  gpu_destroy_buffer(self->gpu, &self->log);
  vkDestroyPipeline(device, self->drawing, NULL);
  vkDestroyPipeline(device, self->checking, NULL);
  vkDestroyCommandPool(device, self->command_pool, NULL);
  vkDestroyDescriptorPool(device, self->descriptor_pool, NULL);
  vkDestroyPipelineLayout(device, self->layout, NULL);
  vkDestroyDescriptorSetLayout(device, self->set_layout, NULL);
}

/* ---- Frames ---- */

static void begin(VkCommandBuffer commands) {
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check_vulkan(vkBeginCommandBuffer(commands, &info));
}

static void begin_pass(const renderer* self, const pass* used, VkPipeline pipeline,
                       uint32_t number) {
  const frame_constants constants = {number, WIDTH, HEIGHT};
  begin(used->commands);
  vkCmdBindPipeline(used->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(used->commands, VK_PIPELINE_BIND_POINT_COMPUTE, self->layout, 0, 1,
                          &used->set, 0, NULL);
  vkCmdPushConstants(used->commands, self->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                     &constants);
}

/* Makes all writes so far visible to later commands and to the host. */
static void publish(VkCommandBuffer commands) {
  const VkMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &barrier, 0, NULL, 0, NULL);
}

/* `wait` and `signal` may be NULL. */
static void submit(const renderer* self, VkCommandBuffer commands, const VkSemaphore* wait,
                   const VkSemaphore* signal, VkFence fence) {
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .waitSemaphoreCount = wait != NULL,
                             .pWaitSemaphores = wait,
                             .pWaitDstStageMask = &stage,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands,
                             .signalSemaphoreCount = signal != NULL,
                             .pSignalSemaphores = signal};
  check_vulkan(vkEndCommandBuffer(commands));
  check_vulkan(vkQueueSubmit(self->gpu->queue, 1, &info, fence));
}

const slot* renderer_draw(const renderer* self, uint32_t number) {
  const slot* used = &self->slots[number % RING];
  check_vulkan(vkWaitForFences(self->gpu->device, 1, &used->checked, VK_TRUE, UINT64_MAX));
  check_vulkan(vkResetFences(self->gpu->device, 1, &used->checked));
  begin_pass(self, &used->frame, self->drawing, number);
  vkCmdDispatch(used->frame.commands, WIDTH / GROUP_SIDE, HEIGHT / GROUP_SIDE, 1);
  submit(self, used->frame.commands, NULL, &used->drawn, VK_NULL_HANDLE);
  return used;
}

void renderer_check(const renderer* self, uint32_t number) {
  const slot* used = &self->slots[number % RING];
  begin_pass(self, &used->result, self->checking, number);
  vkCmdDispatch(used->result.commands, 1, 1, 1);
  publish(used->result.commands);
  submit(self, used->result.commands, &used->processed, NULL, used->checked);
}

/* ---- The end ---- */

int renderer_count_matches(const renderer* self) {
  check_vulkan(vkQueueWaitIdle(self->gpu->queue));
  const uint32_t* seen = self->log.mapped;
  int matches = 0;
  for (uint32_t number = 0; number < FRAMES; number++) {
    matches += seen[number] == number;
  }
  return matches;
}

static bool write_side_by_side(const uint8_t* pictures, const char* path) {
  FILE* file = fopen(path, "wb");
  if (file == NULL) {
    return false;
  }
  bool written = fprintf(file, "P6\n%d %d\n255\n", 2 * WIDTH, HEIGHT) > 0;
  for (size_t row = 0; written && row < HEIGHT; row++) {
    for (size_t column = 0; written && column < (size_t)2 * WIDTH; column++) {
      const uint8_t* picture = pictures + (column / WIDTH * PICTURE_BYTES);
      written = fwrite(picture + (4 * ((row * WIDTH) + (column % WIDTH))), 3, 1, file) == 1;
    }
  }
  return fclose(file) == 0 && written;
}

bool renderer_save(const renderer* self, uint32_t number, const char* path) {
  const slot* used = &self->slots[number % RING];
  const gpu_buffer both = gpu_create_buffer(self->gpu, (VkDeviceSize)2 * PICTURE_BYTES, true);
  const VkBufferCopy left = {0, 0, PICTURE_BYTES};
  const VkBufferCopy right = {0, PICTURE_BYTES, PICTURE_BYTES};
  VkCommandBuffer commands = used->frame.commands;
  begin(commands);
  vkCmdCopyBuffer(commands, used->frame.picture.handle, both.handle, 1, &left);
  vkCmdCopyBuffer(commands, used->result.picture.handle, both.handle, 1, &right);
  publish(commands);
  submit(self, commands, NULL, NULL, VK_NULL_HANDLE);
  check_vulkan(vkQueueWaitIdle(self->gpu->queue));
  const bool written = write_side_by_side(both.mapped, path);
  gpu_destroy_buffer(self->gpu, &both);
  return written;
}
