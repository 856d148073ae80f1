/* The structs behind the handles that exist only in the C API. */
#ifndef FERRULE_CAPI_SRC_OPTIONS_H_
#define FERRULE_CAPI_SRC_OPTIONS_H_

#include "core/base/arena.h"
#include "core/runtime/config.h"
#include "ferrule.h"

struct fer_shapes {
  fer_object object;
  fer_arena arena;
  fer_input_shape_entry* entries;
  size_t count;
};

struct fer_options {
  fer_object object;
  fer_arena arena; /* owns all that the rest points to, references too */
  fer_config config;
  fer_device_rule* device_rules;
  fer_precision_rule* precision_rules;
  fer_state_rule* state_rules;
  fer_pool** device_pools;
  const char* data_folder;
  fer_read_callback reader;
  fer_release_callback release_reader;
  void* reader_context;
};

/* The core's form of `options`, or the defaults for NULL. It borrows from them. */
fer_config fer_options_config(const fer_options* options);

/* Holds a reference to `counted` for as long as the options live. */
fer_status fer_options_hold(fer_options* options, void* counted);

#endif
