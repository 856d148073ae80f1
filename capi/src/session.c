/* Sessions: their placement and their memory. */
#include "core/runtime/session.h"

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"

fer_status fer_api_session_create(fer_model* model, fer_options* options,
                                  fer_session** out_session) {
  const fer_config config = fer_options_config(options);
  return fer_session_new(model, &config, out_session, NULL);
}

fer_status fer_api_session_get_model(fer_session* session, fer_model** out_model) {
  *out_model = fer_retain(fer_session_model(session));
  return FER_OK;
}

fer_status fer_api_session_get_info(fer_session* session, fer_session_info* out_info) {
  out_info->node_count = fer_session_node_count(session);
  out_info->device_count = fer_session_site_count(session);
  out_info->thread_count = fer_session_thread_count(session);
  return FER_OK;
}

fer_status fer_api_session_get_placement(fer_session* session, uint64_t index,
                                         fer_placement_info* out_info) {
  FER_TRY(fer_entry_check_index("node", index, fer_session_node_count(session)));
  const fer_placed_node placed = fer_session_node_at(session, (size_t)index);
  out_info->node = placed.node;
  out_info->op = placed.op;
  out_info->device = placed.device;
  out_info->kernel = placed.kernel;
  out_info->reason = placed.reason;
  return FER_OK;
}

fer_status fer_api_session_get_device(fer_session* session, uint64_t index,
                                      fer_device** out_device) {
  FER_TRY(fer_entry_check_index("device", index, fer_session_site_count(session)));
  *out_device = fer_retain(fer_session_site_at(session, (size_t)index).device);
  return FER_OK;
}

fer_status fer_api_session_get_allocator(fer_session* session, fer_device* device,
                                         fer_allocator** out_allocator) {
  fer_pool* pool = NULL;
  FER_TRY(fer_session_pool_on(session, device, &pool));
  *out_allocator = fer_retain(pool);
  return FER_OK;
}

fer_status fer_api_session_estimate(fer_session* session, fer_shapes* shapes,
                                    fer_estimate_info* out_estimate) {
  fer_memory_estimate estimate;
  FER_TRY(fer_session_estimate_memory(session, shapes != NULL ? shapes->entries : NULL,
                                      shapes != NULL ? shapes->count : 0, &estimate));
  *out_estimate = (fer_estimate_info){
      .total = estimate.total,
      .graph = estimate.graph,
      .weights = estimate.weights,
      .activations = estimate.activations,
      .scratch = estimate.scratch,
      .mapped = estimate.mapped,
      .largest_live_set = estimate.largest_live_set,
      .complete = estimate.complete,
  };
  return FER_OK;
}

fer_status fer_api_session_trim(fer_session* session) {
  fer_session_evict(session);
  return FER_OK;
}
