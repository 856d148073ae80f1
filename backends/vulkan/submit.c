#include "backends/vulkan/submit.h"

#include "backends/vulkan/encode.h"

/* Waking from a sleep takes tens of microseconds, which matters to a short run only. */
enum { LONGEST_SPIN_NANOSECONDS = 4000000 };

static fer_status submit(fer_vulkan* self, fer_vulkan_recording* recording, VkSubmitInfo* info) {
  FER_TRY(fer_vulkan_require_alive(self));
  if (recording->fence_used) {
    FER_TRY(FER_VULKAN_CALL(self, ResetFences, self->handles.device, 1, &recording->fence));
  }
  recording->fence_used = true;
  info->sType = VK_STRUCTURE_TYPE_SUBMIT_INFO;
  info->commandBufferCount = recording->segment_count;
  info->pCommandBuffers = recording->buffers;
  fer_vulkan_lock_queue(self);
  const VkResult result = self->vk.QueueSubmit(self->handles.queue, 1, info, recording->fence);
  fer_vulkan_unlock_queue(self);
  recording->pending = result == VK_SUCCESS;
  return fer_vulkan_check(self, result, "vkQueueSubmit", NULL);
}

fer_status fer_vulkan_submit(fer_gpu* gpu, fer_gpu_recording* handle) {
  return submit((fer_vulkan*)gpu, (fer_vulkan_recording*)handle, &(VkSubmitInfo){0});
}

static bool names_a_value(const fer_vulkan_semaphores* semaphores) {
  bool found = false;
  for (uint32_t index = 0; index < semaphores->count; index++) {
    found = found || semaphores->values[index] != 0;
  }
  return found;
}

fer_status fer_vulkan_enqueue(fer_gpu* gpu, fer_gpu_recording* handle, void* sync) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_recording* recording = (fer_vulkan_recording*)handle;
  const fer_vulkan_sync* order = sync;
  FER_TRY(fer_vulkan_require_alive(self));
  if (order->target != VK_NULL_HANDLE) {
    fer_vulkan_encode(self, recording, 0, recording->count, order->target);
    return FER_OK;
  }
  if (names_a_value(&order->waits) || names_a_value(&order->signals)) {
    FER_TRY(fer_vulkan_require(self, FER_VULKAN_TIMELINES, "a semaphore with a value"));
  }
  VkPipelineStageFlags stages[FER_VULKAN_MOST_SEMAPHORES];
  for (uint32_t index = 0; index < order->waits.count; index++) {
    stages[index] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  }
  const VkTimelineSemaphoreSubmitInfo values = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = order->waits.count,
      .pWaitSemaphoreValues = order->waits.values,
      .signalSemaphoreValueCount = order->signals.count,
      .pSignalSemaphoreValues = order->signals.values};
  VkSubmitInfo info = {
      .pNext = fer_vulkan_has(self->abilities, FER_VULKAN_TIMELINES) ? &values : NULL,
      .waitSemaphoreCount = order->waits.count,
      .pWaitSemaphores = order->waits.handles,
      .pWaitDstStageMask = stages,
      .signalSemaphoreCount = order->signals.count,
      .pSignalSemaphores = order->signals.handles};
  return submit(self, recording, &info);
}

/* After a wait that failed, the memory of the work must not be given back while it may still run.
 */
static void drain(fer_vulkan* self) {
  fer_vulkan_lock_queue(self);
  if (self->vk.QueueWaitIdle(self->handles.queue) != VK_SUCCESS) {
    atomic_store(&self->lost, true);
  }
  fer_vulkan_unlock_queue(self);
}

static fer_status conclude(fer_vulkan* self, fer_vulkan_recording* recording, VkResult result,
                           const char* call) {
  recording->pending = false;
  if (result != VK_SUCCESS) {
    drain(self);
  }
  return fer_vulkan_check(self, result, call, NULL);
}

fer_status fer_vulkan_await(fer_gpu* gpu, fer_gpu_recording* handle, int64_t timeout) {
  fer_vulkan* self = (fer_vulkan*)gpu;
  fer_vulkan_recording* recording = (fer_vulkan_recording*)handle;
  if (!recording->pending) {
    return FER_OK;
  }
  VkDevice device = self->handles.device;
  /* Where the GPU shares a chip with the CPU, spinning takes power from it. */
  if (timeout < 0 && !self->unified) {
    const int64_t deadline = fer_now() + LONGEST_SPIN_NANOSECONDS;
    do {
      const VkResult result = self->vk.GetFenceStatus(device, recording->fence);
      if (result != VK_NOT_READY) {
        return conclude(self, recording, result, "vkGetFenceStatus");
      }
    } while (fer_now() < deadline);
  }
  VkResult result = VK_TIMEOUT;
  do {
    result = self->vk.WaitForFences(device, 1, &recording->fence, VK_TRUE,
                                    timeout < 0 ? UINT64_MAX : (uint64_t)timeout);
  } while (result == VK_TIMEOUT && timeout < 0);
  if (result == VK_TIMEOUT) {
    return fer_fail(FER_TIMED_OUT, "the run is still in flight");
  }
  return conclude(self, recording, result, "vkWaitForFences");
}

fer_status fer_vulkan_wait(fer_gpu* gpu, fer_gpu_recording* handle) {
  return fer_vulkan_await(gpu, handle, -1);
}
