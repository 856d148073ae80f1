/* Compute pipelines, and the layouts that they share. */
#ifndef FERRULE_BACKENDS_VULKAN_PIPELINE_H_
#define FERRULE_BACKENDS_VULKAN_PIPELINE_H_

#include "backends/vulkan/device.h"

typedef struct fer_vulkan_pipeline {
  VkPipeline handle;
} fer_vulkan_pipeline;

FER_MUST_CHECK fer_status fer_vulkan_create_layouts(fer_vulkan* self);
void fer_vulkan_destroy_layouts(fer_vulkan* self);

fer_status fer_vulkan_create_pipeline(fer_gpu* gpu, const fer_specialization* wanted,
                                      const char* folder, fer_gpu_pipeline** out_pipeline);
void fer_vulkan_destroy_pipeline(fer_gpu* gpu, fer_gpu_pipeline* pipeline);

#endif
