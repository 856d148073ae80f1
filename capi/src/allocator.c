/* Allocators, which are the core's pools. */
#include "bodies.h"
#include "capi/src/backends.h"
#include "capi/src/entry.h"

_Static_assert(FER_PURPOSE_GRAPH == FER_FOR_GRAPH && FER_PURPOSE_WEIGHTS == FER_FOR_WEIGHTS &&
                   FER_PURPOSE_PACKED_WEIGHTS == FER_FOR_PACKED_WEIGHTS &&
                   FER_PURPOSE_PLANS == FER_FOR_PLANS &&
                   FER_PURPOSE_ACTIVATIONS == FER_FOR_ACTIVATIONS &&
                   FER_PURPOSE_SCRATCH == FER_FOR_SCRATCH &&
                   FER_PURPOSE_STAGING == FER_FOR_STAGING &&
                   FER_PURPOSE_TENSORS == FER_FOR_TENSORS && FER_PURPOSE_SHARING == FER_FOR_SHARING,
               "the public purposes are the core's");

typedef struct custom_source {
  fer_allocate_callback allocate;
  fer_free_callback deallocate;
  fer_release_callback release;
  void* context;
} custom_source;

static void* custom_allocate(void* context, size_t size, size_t alignment) {
  const custom_source* source = context;
  void* memory = source->allocate(source->context, size, alignment);
  if ((uintptr_t)memory % alignment != 0) {
    source->deallocate(source->context, memory, size);
    return NULL;
  }
  return memory;
}

static void custom_free(void* context, void* memory, size_t size) {
  const custom_source* source = context;
  source->deallocate(source->context, memory, size);
}

static void custom_destroy(void* context) {
  custom_source* source = context;
  if (source->release != NULL) {
    source->release(source->context);
  }
  fer_free(source);
}

static fer_status new_pool(const fer_memory_source* source, uint64_t limit,
                           fer_allocator** out_allocator) {
  fer_pool* pool = NULL;
  FER_TRY(fer_pool_new(source, limit, &pool));
  *out_allocator = (fer_allocator*)pool;
  return FER_OK;
}

fer_status fer_api_allocator_create(fer_device* device, uint64_t limit,
                                    fer_allocator** out_allocator) {
  if (device == NULL || device->backend->accelerator == NULL) {
    return new_pool(NULL, limit, out_allocator);
  }
  fer_pool* pool = NULL;
  FER_TRY(device->backend->accelerator->new_pool(device, limit, &pool));
  *out_allocator = (fer_allocator*)pool;
  return FER_OK;
}

fer_status fer_api_allocator_create_custom(fer_allocate_callback allocate,
                                           fer_free_callback deallocate,
                                           fer_release_callback release, void* context,
                                           uint64_t limit, fer_allocator** out_allocator) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  custom_source* custom = NULL;
  FER_TRY(fer_allocate(pool, sizeof(*custom), FER_FOR_GRAPH, (void*)&custom));
  *custom = (custom_source){allocate, deallocate, release, context};

  const fer_memory_source source = {.context = custom,
                                    .allocate = custom_allocate,
                                    .free = custom_free,
                                    .destroy = custom_destroy};
  const fer_status status = new_pool(&source, limit, out_allocator);
  if (status != FER_OK) {
    fer_free(custom);
  }
  return status;
}

fer_status fer_api_allocator_set_limit(fer_allocator* allocator, uint64_t limit) {
  return fer_pool_set_limit((fer_pool*)allocator, limit);
}

fer_status fer_api_allocator_trim(fer_allocator* allocator) {
  fer_pool_trim((fer_pool*)allocator);
  return FER_OK;
}

fer_status fer_api_allocator_get_stats(fer_allocator* allocator, fer_allocator_stats* out_stats) {
  const fer_pool_stats stats = fer_pool_get_stats((fer_pool*)allocator);
  out_stats->in_use = stats.in_use;
  out_stats->cached = stats.cached;
  out_stats->peak = stats.peak;
  out_stats->limit = stats.limit;
  out_stats->mapped = stats.mapped;
  out_stats->allocations = stats.source_calls;
  return FER_OK;
}

fer_status fer_api_allocator_get_usage(fer_allocator* allocator, fer_memory_purpose purpose,
                                       uint64_t* out_in_use, uint64_t* out_peak) {
  FER_TRY(fer_entry_check_index("purpose", (uint32_t)purpose, FER_PURPOSE_COUNT));
  const fer_pool_stats stats = fer_pool_get_stats((fer_pool*)allocator);
  *out_in_use = stats.in_use_for[purpose];
  *out_peak = stats.peak_for[purpose];
  return FER_OK;
}

fer_status fer_api_allocator_reset_peak(fer_allocator* allocator) {
  fer_pool_reset_peak((fer_pool*)allocator);
  return FER_OK;
}
