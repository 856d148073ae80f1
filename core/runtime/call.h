/* The runtime's side of kernel.h. */
#ifndef FERRULE_CORE_RUNTIME_CALL_H_
#define FERRULE_CORE_RUNTIME_CALL_H_

#include "core/runtime/control.h"
#include "core/runtime/shared_cache.h"

#define FER_NO_OFFER SIZE_MAX

/* A node with its kernel. */
typedef struct fer_step {
  const fer_node* node;
  const fer_kernel* kernel;
  void* state;
  _Atomic(const char*) label; /* the implementation that was last chosen */
  size_t index;               /* among all steps of the program */
  bool shape_only; /* nothing reads more of its outputs than their shapes, so it never runs */

  int* wires; /* of its inputs, then its outputs, in its stretch; -1 if omitted */
} fer_step;

typedef struct fer_call_context {
  fer_pool* pool; /* the host's */
  fer_site site;  /* where the call runs */
  const char* cache_folder;
  bool tunes;
  fer_threads* threads;
  fer_shared_cache* cache;
  fer_arena* text;                 /* for the bytes of strings */
  fer_control* control;            /* NULL outside a run */
  struct fer_workspace* workspace; /* NULL outside a session's workspace */
  size_t* offers; /* while the planner calls reshape: an offset for each input, then each output */
} fer_call_context;

/* Runs the kernel's create. */
fer_status fer_step_init(fer_step* step, const fer_node* node, const fer_kernel* kernel,
                         fer_arena* arena);

/* Makes a call whose operands are all omitted. */
fer_status fer_call_init(fer_call* call, const fer_step* step, fer_call_context* context,
                         fer_arena* arena);

/* `shape` is concrete and within the limits. */
fer_operand fer_operand_make(fer_dtype dtype, const fer_shape* shape, const void* data);

fer_operand fer_operand_of_value(fer_value* value);

/* Whether a call with its outputs' shapes set has anything to do. */
bool fer_call_has_work(const fer_call* call, const fer_kernel* kernel);

/* Reshapes and runs a call whose operands have their data, outside any plan. */
fer_status fer_call_run_directly(fer_call* call, const fer_kernel* kernel);

/* Applies the shape rule to concrete inputs, and gives the outputs' types in `arena`. A conflict is
 * then the fault of the run's inputs. */
fer_status fer_infer_concretely(const fer_node* node, const fer_fact* const* inputs,
                                fer_arena* arena, fer_type** out_types);

#endif
