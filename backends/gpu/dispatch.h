/* Writing GPU kernels. A kernel's `reshape` lists its dispatches, and it has no `run`.
 *
 * An operand's dtype is how it is stored, which for a float32 edge is float16 where the place's
 * precision allows. Constants come as the model has them, with `data` on the host. */
#ifndef FERRULE_BACKENDS_GPU_DISPATCH_H_
#define FERRULE_BACKENDS_GPU_DISPATCH_H_

#include "backends/gpu/driver.h"

typedef enum fer_binding_kind {
  FER_BIND_NOTHING, /* the shader does not touch it */
  FER_BIND_INPUT,
  FER_BIND_OUTPUT,
  FER_BIND_SCRATCH,
  FER_BIND_WEIGHTS,
  FER_BIND_FAULT, /* the run's fer_gpu_fault */
} fer_binding_kind;

/* Where a shader reports an index that is out of range. The run then fails with FER_INVALID_INPUT.
 */
typedef struct fer_gpu_fault {
  uint32_t reporter; /* the node's `step_index` + 1; each run starts with 0 */
  uint32_t size;     /* of the axis */
  int64_t index;
} fer_gpu_fault;

typedef struct fer_binding {
  fer_binding_kind kind;
  int index;               /* of the input or output */
  fer_gpu_buffer* weights; /* from fer_gpu_share_weights() */
  size_t offset;           /* in bytes; a multiple of the device's alignment */
  size_t size;             /* 0 for all the rest of an operand, or of weights */
  bool writes;
  /* For an output of a copy from binding 0, if it has been offered as a view or a part: the
   * dispatch is dropped if the output begins `shift` bytes after that input does. */
  bool offered;
  int64_t shift;
  fer_dtype dtype; /* as the shader sees it; by default the operand's, or else float32 */
} fer_binding;

/* An operand that is omitted or empty binds nothing. */
static inline fer_binding fer_bind_input(int index) {
  return (fer_binding){.kind = FER_BIND_INPUT, .index = index};
}

static inline fer_binding fer_bind_output(int index) {
  return (fer_binding){.kind = FER_BIND_OUTPUT, .index = index, .writes = true};
}

static inline fer_binding fer_binding_written(fer_binding binding) {
  binding.writes = true;
  return binding;
}

typedef struct fer_dispatch {
  fer_specialization program;
  fer_binding bindings[FER_GPU_MAX_BINDINGS];
  uint32_t parameters[FER_GPU_MAX_PARAMETERS];
  uint32_t groups[3]; /* a dispatch with a zero among them is dropped */
} fer_dispatch;

static inline const fer_gpu_limits* fer_place_limits(const fer_place* place) {
  return &((const fer_gpu*)place->device)->limits;
}

/* Whether the node may keep weights in fp16, and multiply in it. Sums stay in fp32. */
static inline bool fer_place_takes_halves(const fer_place* place) {
  return fer_precision_allows_halves(place->precision);
}

/* Adds a dispatch to the call. Barriers follow from the bindings. One that passes a limit of the
 * device fails with FER_UNSUPPORTED, and says how to move the node. */
FER_MUST_CHECK fer_status fer_gpu_dispatch(fer_call* call, const fer_dispatch* dispatch);

/* Gives a binding for `size` bytes of device scratch, to be read; see fer_binding_written(). */
FER_MUST_CHECK fer_status fer_gpu_reserve_scratch(fer_call* call, size_t size,
                                                  fer_binding* out_binding);

/* Like fer_call_share(), for weights in a kernel's own layout: `fill` writes them on the host, and
 * they are then uploaded. The request's `purpose` and `destroy` are not used. */
FER_MUST_CHECK fer_status fer_gpu_share_weights(fer_call* call, const fer_shared_request* request,
                                                fer_binding* out_binding);

#endif
