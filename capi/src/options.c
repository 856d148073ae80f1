/* Options, which gather the core's config. A setter that fails leaves them as they were. */
#include "capi/src/options.h"

#include <inttypes.h>
#include <string.h>

#include "bodies.h"
#include "capi/src/backends.h"
#include "capi/src/entry.h"

enum { MAX_THREADS = 1024 };

_Static_assert(FER_PRECISION_FP32 == FER_COMPUTE_FP32 && FER_PRECISION_FP16 == FER_COMPUTE_FP16 &&
                   FER_PRECISION_BF16 == FER_COMPUTE_BF16 &&
                   FER_PRECISION_FAST == FER_COMPUTE_FAST &&
                   FER_PRECISION_UPCAST == FER_COMPUTE_UPCAST,
               "the public precisions are the core's");

fer_config fer_options_config(const fer_options* options) {
  fer_config config = {0};
  if (options != NULL) {
    config = options->config;
    config.device_rules = options->device_rules;
    config.precision_rules = options->precision_rules;
    config.state_rules = options->state_rules;
    config.device_pools = options->device_pools;
  }
  config.host_backend = fer_host_backend();
  return config;
}

fer_status fer_options_hold(fer_options* options, void* counted) {
  return fer_arena_defer(&options->arena, fer_release, fer_retain(counted));
}

static fer_status copy_text(fer_options* options, const char* text, const char** out_text) {
  const char* copy = NULL;
  FER_TRY(fer_arena_copy_text(&options->arena, text, strlen(text), &copy));
  *out_text = copy;
  return FER_OK;
}

static void release_reader(fer_options* options) {
  if (options->release_reader != NULL) {
    options->release_reader(options->reader_context);
  }
}

static void destroy_options(void* self) {
  fer_options* options = self;
  release_reader(options);
  fer_arena_clear(&options->arena);
  fer_free(options);
}

fer_status fer_api_options_create(fer_options** out_options) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_allocate(pool, sizeof(**out_options), FER_FOR_GRAPH, (void*)out_options));
  fer_object_init(&(*out_options)->object, destroy_options);
  (*out_options)->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  return FER_OK;
}

fer_status fer_api_options_set_device(fer_options* options, fer_device* device) {
  FER_TRY(fer_options_hold(options, device));
  options->config.device = device;
  return FER_OK;
}

static fer_status add_device_rule(fer_options* options, fer_device_rule rule) {
  size_t* count = &options->config.device_rule_count;
  FER_TRY(fer_options_hold(options, rule.device));
  FER_TRY(fer_arena_grow(&options->arena, *count, sizeof(rule), (void*)&options->device_rules));
  options->device_rules[(*count)++] = rule;
  return FER_OK;
}

fer_status fer_api_options_add_device_rule(fer_options* options, const char* pattern,
                                           fer_device* device) {
  FER_TRY(copy_text(options, pattern, &pattern));
  return add_device_rule(options, (fer_device_rule){pattern, device});
}

fer_status fer_api_options_add_device_to_fill(fer_options* options, fer_device* device) {
  return add_device_rule(options, (fer_device_rule){NULL, device});
}

fer_status fer_api_options_set_fallback(fer_options* options, int32_t allowed) {
  options->config.forbid_fallback = !allowed;
  return FER_OK;
}

static fer_status read_precision(fer_precision_mode mode, fer_precision* out_precision) {
  if (mode < FER_PRECISION_FP32 || mode > FER_PRECISION_UPCAST) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRId32 " is no FER_PRECISION_ code", mode);
  }
  *out_precision = (fer_precision)mode;
  return FER_OK;
}

fer_status fer_api_options_set_precision(fer_options* options, fer_precision_mode precision) {
  return read_precision(precision, &options->config.precision);
}

fer_status fer_api_options_set_cpu_kernels(fer_options* options, fer_cpu_kernels kernels) {
  static const fer_kernel_choice choices[] = {[FER_CPU_KERNELS_AUTO] = FER_CHOOSE_FASTEST,
                                              [FER_CPU_KERNELS_ONEDNN] = FER_CHOOSE_ONEDNN,
                                              [FER_CPU_KERNELS_BUILTIN] = FER_CHOOSE_BUILTIN};
  if (kernels < FER_CPU_KERNELS_AUTO || kernels > FER_CPU_KERNELS_BUILTIN) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRId32 " is no FER_CPU_KERNELS_ code", kernels);
  }
#ifndef FER_WITH_ONEDNN
  if (kernels == FER_CPU_KERNELS_ONEDNN) {
    return fer_fail(FER_UNSUPPORTED,
                    "this build has no oneDNN; choose the CPU kernels \"auto\" or \"builtin\"");
  }
#endif
  options->config.cpu_kernels = choices[kernels];
  return FER_OK;
}

fer_status fer_api_options_add_precision_rule(fer_options* options, const char* pattern,
                                              fer_precision_mode precision) {
  fer_precision_rule rule = {0};
  size_t* count = &options->config.precision_rule_count;
  FER_TRY(read_precision(precision, &rule.precision));
  FER_TRY(copy_text(options, pattern, &rule.pattern));
  FER_TRY(fer_arena_grow(&options->arena, *count, sizeof(rule), (void*)&options->precision_rules));
  options->precision_rules[(*count)++] = rule;
  return FER_OK;
}

fer_status fer_api_options_add_state(fer_options* options, const char* output, const char* input) {
  fer_state_rule rule = {0};
  size_t* count = &options->config.state_rule_count;
  FER_TRY(copy_text(options, output, &rule.output));
  FER_TRY(copy_text(options, input, &rule.input));
  FER_TRY(fer_arena_grow(&options->arena, *count, sizeof(rule), (void*)&options->state_rules));
  options->state_rules[(*count)++] = rule;
  return FER_OK;
}

fer_status fer_api_options_set_threads(fer_options* options, int32_t count) {
  if (count < 0 || count > MAX_THREADS) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "threads: expected 1 to %d, or 0 for the default, got %" PRId32, MAX_THREADS,
                    count);
  }
  options->config.threads = count;
  return FER_OK;
}

static fer_status refuse_second_allocator(const char* device) {
  return fer_fail(FER_INVALID_ARGUMENT,
                  "device \"%s\" already has an allocator or a memory limit; give it one "
                  "allocator, and set the limit on that",
                  device);
}

static fer_status add_device_pool(fer_options* options, fer_pool* pool) {
  const fer_device* device = fer_pool_device(pool);
  size_t* count = &options->config.device_pool_count;
  for (size_t i = 0; i < *count; i++) {
    if (fer_pool_device(options->device_pools[i]) == device) {
      return refuse_second_allocator(device->name);
    }
  }
  FER_TRY(fer_options_hold(options, pool));
  FER_TRY(
      fer_arena_grow(&options->arena, *count, sizeof(fer_pool*), (void*)&options->device_pools));
  options->device_pools[(*count)++] = pool;
  return FER_OK;
}

fer_status fer_api_options_add_allocator(fer_options* options, fer_allocator* allocator) {
  fer_pool* pool = (fer_pool*)allocator;
  if (fer_pool_device(pool) != NULL) {
    return add_device_pool(options, pool);
  }
  if (options->config.pool != NULL) {
    return refuse_second_allocator(fer_host_backend()->name);
  }
  FER_TRY(fer_options_hold(options, pool));
  options->config.pool = pool;
  return FER_OK;
}

fer_status fer_api_options_set_memory_limit(fer_options* options, uint64_t limit) {
  fer_allocator* allocator = NULL;
  FER_TRY(fer_api_allocator_create(NULL, limit, &allocator));
  const fer_status status = fer_api_options_add_allocator(options, allocator);
  fer_release(allocator);
  if (status == FER_OK) {
    options->config.device_limit = limit;
  }
  return status;
}

fer_status fer_api_options_set_bounds(fer_options* options, fer_shapes* bounds) {
  fer_input_shape_entry* entries = NULL;
  FER_TRY(fer_arena_new(&options->arena, bounds->count, &entries));
  for (size_t i = 0; i < bounds->count; i++) {
    entries[i].shape = bounds->entries[i].shape;
    FER_TRY(copy_text(options, bounds->entries[i].input, &entries[i].input));
  }
  options->config.bounds = entries;
  options->config.bound_count = bounds->count;
  return FER_OK;
}

fer_status fer_api_options_set_optimize(fer_options* options, int32_t enabled) {
  options->config.skip_optimization = !enabled;
  return FER_OK;
}

fer_status fer_api_options_set_cache_folder(fer_options* options, const char* folder) {
  return copy_text(options, folder, &options->config.cache_folder);
}

fer_status fer_api_options_set_tuning(fer_options* options, int32_t enabled) {
  options->config.tunes = enabled != 0;
  return FER_OK;
}

fer_status fer_api_options_set_data_folder(fer_options* options, const char* folder) {
  return copy_text(options, folder, &options->data_folder);
}

fer_status fer_api_options_set_data_reader(fer_options* options, fer_read_callback reader,
                                           fer_release_callback release, void* context) {
  release_reader(options);
  options->reader = reader;
  options->release_reader = release;
  options->reader_context = context;
  return FER_OK;
}
