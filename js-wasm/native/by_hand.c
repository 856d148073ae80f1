/* The calls that take callbacks. A context is a number that the host has given a JavaScript object,
 * and each kind of callback is one import. */
#include <stddef.h>

#include "ferrule.h"

#define HOST_IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
#define HOST_EXPORT(name) __attribute__((export_name(#name)))

HOST_IMPORT(release) void host_release(void* context);
HOST_IMPORT(watch) int32_t host_watch(void* context);
HOST_IMPORT(read)
fer_status host_read(void* context, const char* location, uint64_t offset, void* buffer,
                     uint64_t size);
HOST_IMPORT(shape) fer_status host_shape(void* context, fer_op_call* call);
HOST_IMPORT(create) fer_status host_create(void* context, fer_op_call* call, void** out_state);
HOST_IMPORT(run) fer_status host_run(void* state, fer_op_call* call);

HOST_EXPORT(options_set_data_reader)
fer_status fer_host_set_data_reader(fer_options* options, void* context) {
  return fer_options_set_data_reader(options, host_read, host_release, context);
}

HOST_EXPORT(registry_add_operator)
fer_status fer_host_add_operator(fer_registry* registry, const char* domain, const char* name,
                                 int32_t dynamic, void* context) {
  return fer_registry_add_operator(registry, domain, name, dynamic, host_shape, host_create, NULL,
                                   host_run, host_release, host_release, context);
}

HOST_EXPORT(run_set_watch) fer_status fer_host_set_watch(fer_run* run, void* context) {
  return fer_run_set_watch(run, host_watch, context);
}
