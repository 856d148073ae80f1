/* A Vulkan device, Ferrule's own or the application's. */
#ifndef FERRULE_BACKENDS_VULKAN_DEVICE_H_
#define FERRULE_BACKENDS_VULKAN_DEVICE_H_

#include "backends/gpu/cache.h"
#include "backends/gpu/driver.h"
#include "backends/vulkan/abilities.h"

typedef struct fer_vulkan_handles {
  PFN_vkGetInstanceProcAddr entry;
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family;
} fer_vulkan_handles;

/* The application's lock around a queue that it shares. Each function may be NULL. */
typedef struct fer_vulkan_queue_guard {
  void* context;
  void (*lock)(void* context);
  void (*unlock)(void* context);
  void (*destroy)(void* context);
} fer_vulkan_queue_guard;

enum { FER_VULKAN_SPARE_RECORDINGS = 4 };

typedef struct fer_vulkan {
  fer_gpu gpu;
  fer_vulkan_functions vk;
  fer_vulkan_handles handles;
  uint32_t abilities;
  atomic_bool lost;

  /* What the device is like. */
  VkPhysicalDeviceMemoryProperties memory;
  bool unified;          /* its memory is the host's */
  bool subgroups_vary;   /* a pipeline must ask for its subgroup size */
  bool export_dedicated; /* exported memory must name its buffer */
  uint32_t timestamp_bits;
  double timestamp_period;
  fer_gpu_cache_key identity; /* of the device and its driver */

  /* By the number of bindings. */
  VkDescriptorSetLayout set_layouts[FER_GPU_MAX_BINDINGS + 1];
  VkPipelineLayout layouts[FER_GPU_MAX_BINDINGS + 1];

  fer_mutex queue_lock;
  fer_vulkan_queue_guard guard;

  fer_mutex lock; /* guards what follows */
  struct fer_vulkan_block* shared_blocks;
  fer_gpu_recording* spares[FER_VULKAN_SPARE_RECORDINGS];
  size_t spare_count;
} fer_vulkan;

extern const fer_gpu_driver fer_vulkan_driver;

/* Creates a device on `handles->physical`, of which only the first three members are read. */
FER_MUST_CHECK fer_status fer_vulkan_create(fer_pool* pool, int number,
                                            const fer_vulkan_handles* handles, fer_gpu** out_gpu);

/* Uses the application's device, with those of `enabled` that it supports. The guard is taken over
 * on success only. */
FER_MUST_CHECK fer_status fer_vulkan_adopt(fer_pool* pool, const fer_vulkan_handles* handles,
                                           uint32_t enabled, const fer_vulkan_queue_guard* guard,
                                           fer_gpu** out_gpu);

/* Hold this around every use of the queue. */
void fer_vulkan_lock_queue(fer_vulkan* self);
void fer_vulkan_unlock_queue(fer_vulkan* self);

/* Fails once the device has been lost. */
FER_MUST_CHECK fer_status fer_vulkan_require_alive(const fer_vulkan* self);

/* Fails unless the ability is enabled, saying that `what` needs it. */
FER_MUST_CHECK fer_status fer_vulkan_require(const fer_vulkan* self, uint32_t ability,
                                             const char* what);

/* Like fer_vulkan_status(), and notes a lost device. A failed call leaves its output undefined, so
 * the 64-bit handle at `created`, if there is one, is then cleared. */
FER_MUST_CHECK fer_status fer_vulkan_check(fer_vulkan* self, VkResult result, const char* call,
                                           void* created);

/* Each calls vk<name>, and gives a fer_status. */
#define FER_VULKAN_CALL(self, name, ...) \
  fer_vulkan_check((self), (self)->vk.name(__VA_ARGS__), "vk" #name, NULL)
#define FER_VULKAN_CREATE(self, name, info, out_handle)                                         \
  fer_vulkan_check((self), (self)->vk.name((self)->handles.device, (info), NULL, (out_handle)), \
                   "vk" #name, (void*)(out_handle))

#endif
