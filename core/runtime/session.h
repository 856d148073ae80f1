/* A model made ready to run with some options. Thread-safe.
 *
 * Sessions of one model with the same pool and options share their graph and packed weights. */
#ifndef FERRULE_CORE_RUNTIME_SESSION_H_
#define FERRULE_CORE_RUNTIME_SESSION_H_

#include "core/runtime/carry.h"

typedef struct fer_session fer_session; /* counted */

/* If `out_report` is not NULL it receives a reference to the model's problems whenever those are
 * why the call fails, and NULL otherwise. */
fer_status fer_session_new(fer_model* model, const fer_config* config, fer_session** out_session,
                           fer_report** out_report);

/* Both are borrowed. The session's inputs are the model's. */
fer_model* fer_session_model(const fer_session* session);

/* The model's outputs, with what analysis has added to their declared types. */
const fer_port* fer_session_outputs(const fer_session* session);

const fer_carries* fer_session_carries(const fer_session* session);

/* The devices that it uses, with their pools, all borrowed. The host is the first. */
size_t fer_session_site_count(const fer_session* session);
fer_site fer_session_site_at(const fer_session* session, size_t index);

/* Fails if the session does not use the device. NULL is the host. */
fer_status fer_session_pool_on(const fer_session* session, const fer_device* device,
                               fer_pool** out_pool);

int fer_session_thread_count(const fer_session* session);

/* A node that is left after the rewrites. The strings live as long as the session. */
typedef struct fer_placed_node {
  const char* node;
  const char* op;
  const char* device;
  const char* kernel; /* the one that ran last, where the choice depends on shapes */
  const char* reason;
} fer_placed_node;

/* Covers the nodes of subgraphs too. */
size_t fer_session_node_count(const fer_session* session);
fer_placed_node fer_session_node_at(const fer_session* session, size_t index);

/* Frees all that the session can rebuild and is not using, and the pool's cached blocks. Memory
 * reserved for bounds stays. */
void fer_session_evict(fer_session* session);

/* What one run needs, in bytes. */
typedef struct fer_memory_estimate {
  uint64_t graph;       /* with its plans */
  uint64_t weights;     /* held in memory, packed copies included */
  uint64_t mapped;      /* weights in mapped files; not part of `total` */
  uint64_t activations; /* with the outputs */
  uint64_t scratch;
  uint64_t total;
  uint64_t largest_live_set; /* the least that any layout of the activations could take */
  bool complete;             /* false if some shapes depend on data, and so are not counted */
} fer_memory_estimate;

/* `shapes` must name each input that has a dynamic dimension. Nothing is run or packed. */
fer_status fer_session_estimate_memory(fer_session* session, const fer_input_shape_entry* shapes,
                                       size_t shape_count, fer_memory_estimate* out_estimate);

#endif
