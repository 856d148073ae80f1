/* A session's options. All zeros, plus `host_backend`, is the default. A session copies or retains
 * what it needs, so none of this has to outlive fer_session_new(). */
#ifndef FERRULE_CORE_RUNTIME_CONFIG_H_
#define FERRULE_CORE_RUNTIME_CONFIG_H_

#include "core/runtime/backend.h"

/* A pattern is a glob over node names, or "op:" and a glob over operator types. A device rule with
 * none takes as many of the nodes that no other rule has as fit in its device's memory. */
typedef struct fer_device_rule {
  const char* pattern;
  fer_device* device;
} fer_device_rule;

typedef struct fer_precision_rule {
  const char* pattern;
  fer_precision precision;
} fer_precision_rule;

/* An output that feeds an input of the next run. A '*' stands for the same text in both names. */
typedef struct fer_state_rule {
  const char* output;
  const char* input;
} fer_state_rule;

/* A concrete shape for a model input. */
typedef struct fer_input_shape_entry {
  const char* input;
  fer_shape shape;
} fer_input_shape_entry;

typedef struct fer_config {
  const fer_backend* host_backend;
  fer_device* device;                  /* NULL for the host */
  const fer_device_rule* device_rules; /* the first match wins; one that matches nothing fails */
  size_t device_rule_count;
  bool forbid_fallback;

  fer_precision precision;
  const fer_precision_rule* precision_rules;
  size_t precision_rule_count;
  fer_kernel_choice cpu_kernels;

  int threads;    /* 0 for the CPUs that the process may use */
  fer_pool* pool; /* for host memory; NULL for the model's */

  fer_pool* const* device_pools; /* at most one for each other device */
  size_t device_pool_count;
  uint64_t device_limit; /* for the pools that the session makes for the rest; 0 for none */

  /* The largest shape of each dynamic input. With these, memory is reserved at load. */
  const fer_input_shape_entry* bounds;
  size_t bound_count;

  const fer_state_rule* state_rules;
  size_t state_rule_count;

  struct fer_registry* registry; /* custom operators, or NULL */
  const char* cache_folder;
  bool tunes;
  bool skip_optimization;
} fer_config;

/* A copy that lives in `arena`, without the bounds, and with a snapshot of the registry. */
fer_status fer_config_copy(const fer_config* config, fer_arena* arena, fer_config* out_config);

/* Whether two such copies give the same program. */
bool fer_configs_compile_alike(const fer_config* a, const fer_config* b);

#endif
