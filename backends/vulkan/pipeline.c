#include "backends/vulkan/pipeline.h"

/* ---- Layouts ---- */

fer_status fer_vulkan_create_layouts(fer_vulkan* self) {
  VkDescriptorSetLayoutBinding bindings[FER_GPU_MAX_BINDINGS];
  for (uint32_t index = 0; index < FER_GPU_MAX_BINDINGS; index++) {
    bindings[index] = (VkDescriptorSetLayoutBinding){index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  }
  const VkPushConstantRange parameters = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                          FER_GPU_MAX_PARAMETERS * sizeof(uint32_t)};
  for (uint32_t count = 0; count <= self->gpu.limits.bindings; count++) {
    const VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = count,
        .pBindings = bindings};
    FER_TRY(FER_VULKAN_CREATE(self, CreateDescriptorSetLayout, &set, &self->set_layouts[count]));
    const VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &self->set_layouts[count],
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &parameters};
    FER_TRY(FER_VULKAN_CREATE(self, CreatePipelineLayout, &layout, &self->layouts[count]));
  }
  return FER_OK;
}

void fer_vulkan_destroy_layouts(fer_vulkan* self) {
  for (size_t count = 0; count <= FER_GPU_MAX_BINDINGS; count++) {
    if (self->set_layouts[count] != VK_NULL_HANDLE) {
      self->vk.DestroyPipelineLayout(self->handles.device, self->layouts[count], NULL);
      self->vk.DestroyDescriptorSetLayout(self->handles.device, self->set_layouts[count], NULL);
    }
  }
}

/* ---- One pipeline ---- */

typedef struct order {
  const fer_specialization* wanted;
  const fer_spirv* code;
  VkShaderModule module;
} order;

static fer_status choose_code(const fer_vulkan* self, order* job) {
  const fer_shader* shader = job->wanted->shader;
  for (int index = 0; index < shader->spirv_count; index++) {
    if (fer_vulkan_has((uint32_t)self->gpu.limits.features, shader->spirv[index].features) &&
        (uint64_t)shader->binding_count <= self->gpu.limits.bindings) {
      job->code = &shader->spirv[index];
      return FER_OK;
    }
  }
  return fer_fail(FER_UNSUPPORTED, "%s lacks a feature that it needs", self->gpu.device.name);
}

static fer_status compile(fer_vulkan* self, const order* job, VkPipelineCache cache,
                          VkPipeline* out_handle) {
  VkSpecializationMapEntry entries[FER_GPU_MAX_CONSTANTS];
  for (uint32_t index = 0; index < FER_GPU_MAX_CONSTANTS; index++) {
    entries[index] = (VkSpecializationMapEntry){index, index * sizeof(uint32_t), sizeof(uint32_t)};
  }
  const VkSpecializationInfo constants = {FER_GPU_MAX_CONSTANTS, entries,
                                          sizeof job->wanted->constants, job->wanted->constants};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = job->module,
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = self->layouts[job->wanted->shader->binding_count]};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = (uint32_t)self->gpu.limits.subgroup_size};
  if ((job->code->features & (FER_GPU_SUBGROUPS | FER_GPU_MATRICES)) != 0 &&
      subgroup.requiredSubgroupSize != 0) {
    info.stage.pNext = self->subgroups_vary ? &subgroup : NULL;
    if (job->wanted->constants[0] % subgroup.requiredSubgroupSize == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
  }
  const VkResult result =
      self->vk.CreateComputePipelines(self->handles.device, cache, 1, &info, NULL, out_handle);
  return fer_vulkan_check(self, result, "vkCreateComputePipelines", (void*)out_handle);
}

static void save(fer_vulkan* self, VkPipelineCache cache, const char* folder,
                 const fer_gpu_cache_key* key) {
  VkDevice device = self->handles.device;
  size_t size = 0;
  char* bytes = NULL;
  if (self->vk.GetPipelineCacheData(device, cache, &size, NULL) == VK_SUCCESS &&
      fer_allocate_dirty(self->gpu.host_pool, size, FER_FOR_PLANS, (void*)&bytes) == FER_OK &&
      self->vk.GetPipelineCacheData(device, cache, &size, bytes) == VK_SUCCESS) {
    fer_gpu_cache_write(folder, key, (fer_string){bytes, size});
  }
  fer_free(bytes);
}

/* Each pipeline has a cache of its own. So threads share no lock, processes never undo each other's
 * work, and a start reads no more than it needs. */
static fer_status compile_with_cache(fer_vulkan* self, const order* job, const char* folder,
                                     VkPipeline* out_handle) {
  fer_gpu_cache_key key = self->identity;
  fer_gpu_cache_key_add(&key, job->code->words, job->code->size);
  fer_gpu_cache_key_add(&key, job->wanted->constants, sizeof job->wanted->constants);
  fer_string known;
  fer_mapping* file = fer_gpu_cache_read(self->gpu.host_pool, folder, &key, &known);
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = known.size,
                                          .pInitialData = known.bytes};
  VkPipelineCache cache = VK_NULL_HANDLE;
  fer_status status = FER_VULKAN_CREATE(self, CreatePipelineCache, &info, &cache);
  if (status == FER_OK) {
    status = compile(self, job, cache, out_handle);
  }
  if (status == FER_OK && file == NULL) {
    save(self, cache, folder, &key);
  }
  const bool cache_is_suspect = status != FER_OK && (file != NULL || cache == VK_NULL_HANDLE);
  self->vk.DestroyPipelineCache(self->handles.device, cache, NULL);
  fer_release(file);
  if (cache_is_suspect && !atomic_load(&self->lost)) {
    return compile(self, job, VK_NULL_HANDLE, out_handle);
  }
  return status;
}

fer_status fer_vulkan_create_pipeline(fer_gpu* gpu, const fer_specialization* wanted,
                                      const char* folder, fer_gpu_pipeline** out_pipeline) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  FER_TRY(fer_vulkan_require_alive(self));
  order job = {.wanted = wanted};
  FER_TRY(choose_code(self, &job));
  FER_TRY(fer_allocate(self->gpu.host_pool, sizeof(fer_vulkan_pipeline), FER_FOR_GRAPH,
                       (void*)out_pipeline));
  VkPipeline* handle = &((fer_vulkan_pipeline*)*out_pipeline)->handle;
  const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = job.code->size,
                                         .pCode = job.code->words};
  FER_TRY(FER_VULKAN_CREATE(self, CreateShaderModule, &info, &job.module));
  const fer_status status = folder != NULL ? compile_with_cache(self, &job, folder, handle)
                                           : compile(self, &job, VK_NULL_HANDLE, handle);
  self->vk.DestroyShaderModule(self->handles.device, job.module, NULL);
  return status;
}

void fer_vulkan_destroy_pipeline(fer_gpu* gpu, fer_gpu_pipeline* pipeline) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  if (pipeline != NULL) {
    self->vk.DestroyPipeline(self->handles.device, ((fer_vulkan_pipeline*)pipeline)->handle, NULL);
    fer_free(pipeline);
  }
}
