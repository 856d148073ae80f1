/* A reusable context for running a session, for one thread at a time. Only fer_run_request_cancel()
 * may be called from another. While a run is in flight, every call but that and fer_run_await()
 * fails with FER_INVALID_ARGUMENT. Indices are those of the model's ports. */
#ifndef FERRULE_CORE_RUNTIME_RUN_H_
#define FERRULE_CORE_RUNTIME_RUN_H_

#include "core/runtime/state.h"

typedef struct fer_run fer_run; /* counted; keeps its session alive */

fer_status fer_run_new(fer_session* session, fer_run** out_run);

fer_session* fer_run_session(const fer_run* run); /* borrowed */

/* Retains `value`, or unbinds with NULL. A wrong type or shape is FER_INVALID_INPUT. */
fer_status fer_run_put_input(fer_run* run, int index, fer_value* value);

/* Has the output written into `tensor`, which is retained; NULL makes it fresh again. A shape that
 * turns out wrong, or an overlap with another binding, fails the run with FER_INVALID_INPUT. */
fer_status fer_run_put_output(fer_run* run, int index, fer_tensor* tensor);

/* Has the outputs that are not bound created on `device`, which must be one of the session's. NULL
 * stands for the host, as at first. Outputs that are no tensors, or hold strings, stay there. */
fer_status fer_run_direct_outputs(fer_run* run, const fer_device* device);

/* Retains `state`, or unbinds with NULL. A session that carries outputs needs one for each run. */
fer_status fer_run_put_state(fer_run* run, fer_state* state);

/* All outputs are wanted at first. Nodes that no wanted output needs do not run. */
fer_status fer_run_want_output(fer_run* run, int index, bool wanted);

/* Drops all bindings and results, and wants all outputs again. */
fer_status fer_run_clear(fer_run* run);

/* Runs on the calling thread. */
fer_status fer_run_now(fer_run* run);

/* Starts the run on a thread of its own, which holds a reference. `on_done` is optional, and is
 * called on that thread once fer_run_await() would no longer block. */
fer_status fer_run_start(fer_run* run, void (*on_done)(void* context), void* context);

/* Does the host's part of the run, and queues the rest on the session's one device of `backend`,
 * whose own `sync` says in what order. Results exist at once, and unbound ones are on the device. A
 * run that would need the host midway is FER_UNSUPPORTED; a failure queues nothing.
 *
 * The run does not count as in flight. It holds its workspace and tensors until fer_run_await()
 * sees it done; its next run, and its end, wait for that. */
fer_status fer_run_enqueue(fer_run* run, const fer_backend* backend, void* sync);

/* Gives the status of the last started or queued run, and makes its error this thread's; or
 * FER_TIMED_OUT if it is still in flight after `timeout` nanoseconds. A negative timeout never
 * expires. */
fer_status fer_run_await(fer_run* run, int64_t timeout);

/* Makes the run in flight, if any, stop with FER_CANCELLED before its next node. */
void fer_run_request_cancel(fer_run* run);

/* Has `should_stop` called between nodes, on the running thread, about every 50 ms and never in a
 * shorter run. Returning true cancels. NULL removes it. */
fer_status fer_run_watch(fer_run* run, int32_t (*should_stop)(void* context), void* context);

/* A wanted output of the last run if that succeeded, else NULL. Borrowed until the next run. Unless
 * it is bound, it shares no memory with an input, a constant or another output. */
fer_value* fer_run_result(const fer_run* run, int index);

/* What one node did in the last run. */
typedef struct fer_node_profile {
  int64_t calls;       /* 0 if it was skipped, or cost nothing */
  int64_t start;       /* of its first call, in nanoseconds since the run began */
  int64_t nanoseconds; /* without those of its subgraphs' nodes */
  double operations;
  double bytes; /* of its inputs and outputs */
} fer_node_profile;

fer_status fer_run_enable_profile(fer_run* run, bool enabled);

/* NULL unless the last run was profiled. The entries are the session's nodes, unless that run fed
 * an input that has an initializer: then less was folded, and there are others. */
const fer_node_profile* fer_run_profile(const fer_run* run, size_t* out_count);

/* The node of one of those entries. */
fer_placed_node fer_run_profiled_node(const fer_run* run, size_t index);

#endif
