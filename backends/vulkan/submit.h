/* Handing recordings to the queue, and waiting for them. */
#ifndef FERRULE_BACKENDS_VULKAN_SUBMIT_H_
#define FERRULE_BACKENDS_VULKAN_SUBMIT_H_

#include "backends/vulkan/recording.h"

enum { FER_VULKAN_MOST_SEMAPHORES = 16 };

typedef struct fer_vulkan_semaphores {
  uint32_t count;
  VkSemaphore handles[FER_VULKAN_MOST_SEMAPHORES];
  uint64_t values[FER_VULKAN_MOST_SEMAPHORES]; /* a binary semaphore's is not read */
} fer_vulkan_semaphores;

/* The `sync` of the driver's `enqueue`. */
typedef struct fer_vulkan_sync {
  VkCommandBuffer target; /* the application's, to record into; then nothing is submitted */
  fer_vulkan_semaphores waits;
  fer_vulkan_semaphores signals;
} fer_vulkan_sync;

fer_status fer_vulkan_submit(fer_gpu* gpu, fer_gpu_recording* handle);
fer_status fer_vulkan_wait(fer_gpu* gpu, fer_gpu_recording* handle);
fer_status fer_vulkan_enqueue(fer_gpu* gpu, fer_gpu_recording* handle, void* sync);
fer_status fer_vulkan_await(fer_gpu* gpu, fer_gpu_recording* handle, int64_t timeout);

#endif
