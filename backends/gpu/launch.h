/* Dispatching the kernels of shaders/. Each has a generated header, "shaders/NAME.h". */
#ifndef FERRULE_BACKENDS_GPU_LAUNCH_H_
#define FERRULE_BACKENDS_GPU_LAUNCH_H_

#include "backends/gpu/dispatch.h"

/* The type of a binding through which a float32 tensor is written as float16. */
enum { FER_HALVED = 31 };

/* What `load` and `store` take. */
#define FER_GPU_FLOATS (FER_ONLY(FER_FLOAT32) | FER_ONLY(FER_FLOAT16))

/* The invocations that every device allows in a group. */
enum { FER_GPU_GROUP = 128 };

/* A zero in `size` stands for 1. A zero in `groups` drops the dispatch. */
typedef struct fer_grid {
  uint32_t size[3];
  uint32_t groups[3];
} fer_grid;

/* At least `count` groups, folded into two axes, for the shader's group_index(). */
fer_grid fer_grid_of_groups(const fer_call* call, int64_t count, uint32_t group_size);

/* At least `count` invocations, for the shader's item_index(). */
fer_grid fer_grid_of_items(const fer_call* call, int64_t count);

static inline const fer_gpu_limits* fer_call_limits(const fer_call* call) {
  return fer_place_limits(call->node->place);
}

/* The type that a shader sees: FER_NO_DTYPE if nothing is bound, and perhaps FER_HALVED. */
fer_dtype fer_binding_dtype(const fer_call* call, const fer_binding* binding);

/* Fails if an operand has more elements than a shader can count. Every launch checks this. */
FER_MUST_CHECK fer_status fer_gpu_check_counts(const fer_call* call);

/* For generated code: sets the grid and the bindings' types, and adds the dispatch. */
FER_MUST_CHECK fer_status fer_gpu_launch(fer_call* call, const fer_grid* grid,
                                         fer_dispatch* dispatch);

#endif
