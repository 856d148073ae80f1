#include "core/runtime/config.h"

#include <string.h>

#include "core/runtime/registry.h"

static fer_status copy_name(fer_arena* arena, const char** name) {
  return *name != NULL ? fer_arena_copy_text(arena, *name, strlen(*name), name) : FER_OK;
}

static fer_status copy_device_rules(fer_arena* arena, fer_config* config) {
  fer_device_rule* rules = NULL;
  FER_TRY(fer_arena_new(arena, config->device_rule_count, &rules));
  for (size_t index = 0; index < config->device_rule_count; index++) {
    rules[index] = config->device_rules[index];
    FER_TRY(copy_name(arena, &rules[index].pattern));
    FER_TRY(fer_arena_defer(arena, fer_release, fer_retain(rules[index].device)));
  }
  config->device_rules = rules;
  return FER_OK;
}

static fer_status copy_precision_rules(fer_arena* arena, fer_config* config) {
  fer_precision_rule* rules = NULL;
  FER_TRY(fer_arena_new(arena, config->precision_rule_count, &rules));
  for (size_t index = 0; index < config->precision_rule_count; index++) {
    rules[index] = config->precision_rules[index];
    FER_TRY(copy_name(arena, &rules[index].pattern));
  }
  config->precision_rules = rules;
  return FER_OK;
}

static fer_status copy_state_rules(fer_arena* arena, fer_config* config) {
  fer_state_rule* rules = NULL;
  FER_TRY(fer_arena_new(arena, config->state_rule_count, &rules));
  for (size_t index = 0; index < config->state_rule_count; index++) {
    rules[index] = config->state_rules[index];
    FER_TRY(copy_name(arena, &rules[index].output));
    FER_TRY(copy_name(arena, &rules[index].input));
  }
  config->state_rules = rules;
  return FER_OK;
}

static fer_status copy_device_pools(fer_arena* arena, fer_config* config) {
  fer_pool** pools = NULL;
  FER_TRY(fer_arena_new(arena, config->device_pool_count, &pools));
  for (size_t index = 0; index < config->device_pool_count; index++) {
    pools[index] = fer_retain(config->device_pools[index]);
    FER_TRY(fer_arena_defer(arena, fer_release, pools[index]));
  }
  config->device_pools = pools;
  return FER_OK;
}

fer_status fer_config_copy(const fer_config* config, fer_arena* arena, fer_config* out_config) {
  *out_config = *config;
  out_config->bounds = NULL;
  out_config->bound_count = 0;
  out_config->registry = fer_registry_snapshot(config->registry);
  FER_TRY(fer_arena_defer(arena, fer_release, out_config->registry));
  FER_TRY(fer_arena_defer(arena, fer_release, fer_retain(config->device)));
  FER_TRY(copy_name(arena, &out_config->cache_folder));
  FER_TRY(copy_device_pools(arena, out_config));
  FER_TRY(copy_device_rules(arena, out_config));
  FER_TRY(copy_state_rules(arena, out_config));
  return copy_precision_rules(arena, out_config);
}

/* The host can be named by many objects, or by none. */
static bool same_device(const fer_device* a, const fer_device* b) {
  return a == b || ((a == NULL || a->backend->accelerator == NULL) &&
                    (b == NULL || b->backend->accelerator == NULL));
}

static bool same_pools(const fer_config* a, const fer_config* b) {
  bool same = a->pool == b->pool && a->device_limit == b->device_limit &&
              a->device_pool_count == b->device_pool_count;
  for (size_t index = 0; same && index < a->device_pool_count; index++) {
    same = a->device_pools[index] == b->device_pools[index];
  }
  return same;
}

static bool same_pattern(const char* a, const char* b) {
  return a != NULL && b != NULL ? fer_text_equal(a, b) : a == b;
}

static bool same_rules(const fer_config* a, const fer_config* b) {
  bool same = a->device_rule_count == b->device_rule_count &&
              a->precision_rule_count == b->precision_rule_count &&
              a->state_rule_count == b->state_rule_count;
  for (size_t index = 0; same && index < a->state_rule_count; index++) {
    same = fer_text_equal(a->state_rules[index].output, b->state_rules[index].output) &&
           fer_text_equal(a->state_rules[index].input, b->state_rules[index].input);
  }
  for (size_t index = 0; same && index < a->device_rule_count; index++) {
    same = same_pattern(a->device_rules[index].pattern, b->device_rules[index].pattern) &&
           same_device(a->device_rules[index].device, b->device_rules[index].device);
  }
  for (size_t index = 0; same && index < a->precision_rule_count; index++) {
    same = fer_text_equal(a->precision_rules[index].pattern, b->precision_rules[index].pattern) &&
           a->precision_rules[index].precision == b->precision_rules[index].precision;
  }
  return same;
}

bool fer_configs_compile_alike(const fer_config* a, const fer_config* b) {
  return same_pools(a, b) && a->registry == b->registry && a->precision == b->precision &&
         a->skip_optimization == b->skip_optimization && a->forbid_fallback == b->forbid_fallback &&
         a->cpu_kernels == b->cpu_kernels && a->tunes == b->tunes &&
         same_pattern(a->cache_folder, b->cache_folder) && same_device(a->device, b->device) &&
         same_rules(a, b);
}
