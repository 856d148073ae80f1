/* The interface between the runtime and one implementation of one operator.
 *
 * create    once for a node. Its state is shared by all threads, so it is read-only afterwards.
 * reshape   once for each set of input shapes, after the operator's shape rule has passed.
 * run       on every run. It allocates nothing, unless the operator is FER_OP_DYNAMIC.
 *
 * A call is used by one thread at a time. Errors in an input's contents, such as an index out of
 * range, are fer_node_fail(call->node, FER_INVALID_INPUT, ...). */
#ifndef FERRULE_CORE_RUNTIME_KERNEL_H_
#define FERRULE_CORE_RUNTIME_KERNEL_H_

#include "core/base/threads.h"
#include "core/ops/op.h"

/* One input or output of a call: dense, row-major, and aligned for its element type. */
typedef struct fer_operand {
  fer_dtype dtype; /* FER_NO_DTYPE for an omitted one */
  bool constant;   /* a constant of the model: `data` never changes, and is set at reshape */
  int64_t count;
  void* data;       /* at reshape, set only for constants and for the operator's `shape_inputs` */
  fer_value* value; /* only for a dynamic operator, where it is all there is to a non-tensor */
  fer_shape shape;
} fer_operand;

typedef struct fer_call {
  const fer_node* node;
  const void* detail; /* the kernel row's */
  const void* state;  /* `state_size` bytes, from create */
  void* prepared;     /* `prepared_size` zeroed bytes, for reshape to fill */
  int input_count;
  int output_count;
  fer_operand* inputs;
  fer_operand* outputs; /* those of a dynamic operator are empty until the kernel creates them */
  fer_threads* threads;
  fer_arena* arena; /* lives as long as `prepared`; for reshape, or a dynamic operator's run */
  void* scratch;    /* `scratch_size` dirty bytes, aligned to FER_ALIGNMENT, during run */

  /* Reshape may set these, and so may run for the last. */
  size_t scratch_size;
  const char* label;      /* a static string that names the implementation, in place of the row's */
  double operations;      /* floating-point or integer operations in one run, for the profile */
  double untouched_bytes; /* of the operands, which the profile leaves out */

  void* device_work;                /* an accelerator's own */
  struct fer_call_context* context; /* the runtime's own */
} fer_call;

typedef struct fer_kernel {
  const char* op;   /* the operator's type */
  const char* name; /* as placement reports it; NULL for "builtin" */

  /* Which nodes it takes. Of the rows for one operator, the first that accepts is used. If none
   * does, narrow floats are widened to float32, and packed integers to 8 bits, by Casts around the
   * node; failing that the operator is expanded. */
  fer_dtype_set dtypes;                  /* of the first input, else the first output; 0 for all */
  bool (*accepts)(const fer_node* node); /* optional; shapes may be symbolic or unknown */

  const void* detail; /* for functions that serve several rows */
  size_t state_size;
  size_t prepared_size;

  /* FER_INPUT() of each input whose memory output 0 may take over when the two have the same number
   * of elements and of bytes. */
  uint32_t in_place_inputs;

  /* FER_INPUT() of each input that is only read bytewise (memcpy, unaligned vector loads) if it is
   * a constant. Other misaligned constants are copied first, which costs their size in memory. */
  uint32_t unaligned_inputs;

  /* Whether to run even if every output is empty. Empty inputs alone never skip a run. */
  bool runs_when_empty;

  /* Optional. The shape rule may not have run yet. `arena` lives as long as `state`. */
  fer_status (*create)(const fer_node* node, fer_arena* arena, void* state);
  /* Optional. It is skipped whenever run is, and called before each run of a dynamic operator. */
  fer_status (*reshape)(fer_call* call);
  fer_status (*run)(fer_call* call);
} fer_kernel;

/* Each gives NULL for one that is omitted or past the end. */
static inline const fer_operand* fer_call_input(const fer_call* call, int index) {
  const bool present = index < call->input_count && call->inputs[index].dtype != FER_NO_DTYPE;
  return present ? &call->inputs[index] : NULL;
}

static inline const fer_operand* fer_call_output(const fer_call* call, int index) {
  const bool present = index < call->output_count && call->outputs[index].dtype != FER_NO_DTYPE;
  return present ? &call->outputs[index] : NULL;
}

static inline size_t fer_operand_bytes(const fer_operand* operand) {
  return fer_dtype_bytes(operand->dtype, operand->count);
}

/* Tells the profile that no more of input 0 is read than output 0 has elements: Gather, Slice. */
void fer_call_reads_part(fer_call* call);

/* ---- During reshape ---- */

/* Scratch is never NULL during a run, so that a kernel may add an offset of 0 to an empty one. */
static inline void fer_call_set_scratch(fer_call* call, void* memory) {
  call->scratch = memory != NULL ? memory : call;
}

/* Adds room for `count` items to the scratch, and gives its aligned offset there. Fails on
 * overflow. */
FER_MUST_CHECK fer_status fer_call_reserve_scratch(fer_call* call, int64_t count, size_t item_size,
                                                   size_t* out_offset);

/* These two are offers, which the planner may decline. Run is skipped if they account for every
 * output, or every input. Otherwise it must copy each range that is not already in its place. */

/* Offers that an output is just the bytes of input 0 from `offset` on: Reshape, Split. */
void fer_call_offer_view(fer_call* call, int output, size_t offset);

/* Offers that an input is just the bytes of output 0 from `offset` on: Concat. */
void fer_call_offer_part(fer_call* call, int input, size_t offset);

/* Something costly that calls can share, across plans, threads and the sessions of a model: packed
 * weights, or a compiled primitive. It is freed when the last plan that uses it is. */
typedef struct fer_shared_request {
  const void* source; /* the constant `data` that it is made from, or NULL */
  const void* key;    /* all else that its contents depend on; zero any padding */
  size_t key_size;
  size_t size;
  fer_purpose purpose; /* FER_FOR_PACKED_WEIGHTS or FER_FOR_PLANS */
  void* context;
  /* Fills `size` dirty, aligned bytes. It is part of the key, too. */
  fer_status (*fill)(void* context, void* data);
  void (*destroy)(void* data); /* optional; not called if `fill` failed */
} fer_shared_request;

/* Finds or makes the thing, and stores its address in the pointer variable at `out_pointer`. While
 * memory is only being estimated, packed weights are counted and not made, and the address is NULL:
 * do not read them in reshape. */
FER_MUST_CHECK fer_status fer_call_share(fer_call* call, const fer_shared_request* request,
                                         void* out_pointer);

/* ---- During run ---- */

/* Gives `size` bytes for a string element's text, which last until the run ends. */
FER_MUST_CHECK fer_status fer_call_allocate_text(fer_call* call, size_t size, char** out_bytes);

/* Fails with FER_CANCELLED if the run should stop. For long loops, on the calling thread only. */
FER_MUST_CHECK fer_status fer_call_check_cancelled(fer_call* call);

/* ---- During a dynamic operator's run ---- */

/* For values and temporary memory. */
fer_pool* fer_call_pool(const fer_call* call);

/* Creates an output tensor of the analysed dtype, and fills in its operand. For an omitted output
 * it does nothing. Outputs are released by the runtime, also if the kernel then fails. */
FER_MUST_CHECK fer_status fer_call_create_output(fer_call* call, int index, const fer_shape* shape);

/* Makes `value` an output, and retains it. Values never change, so an input may be passed on. */
FER_MUST_CHECK fer_status fer_call_set_output(fer_call* call, int index, fer_value* value);

/* Runs one of the node's subgraphs on a value for each of its own inputs; the runtime adds the
 * captures. On success the caller owns a reference to each of the subgraph's outputs. */
FER_MUST_CHECK fer_status fer_call_subgraph(fer_call* call, const fer_graph* subgraph,
                                            fer_value* const* inputs, fer_value** out_outputs);

#endif
