/* Dispatches for a shader that steps through an output and up to three inputs at once, each with
 * strides of its own; see shaders/include/walk.glsl. A walk that has too many axes for the shader,
 * or spans more than one binding can, is cut into parts. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_WALK_H_
#define FERRULE_BACKENDS_GPU_KERNELS_WALK_H_

#include "backends/gpu/launch.h"
#include "core/ops/strided.h"

/* The encoding: the number of items, then these. Axes come innermost first. */
enum {
  FER_WALK_SIZES = 1, /* of all but the outermost axis */
  FER_WALK_STARTS = 5,
  FER_WALK_STRIDES = 9,
  FER_WALK_WORDS = 29,
  FER_WALK_RANK = 5,
  FER_WALK_OPERANDS = 4,
};

typedef struct fer_walk_axis {
  int64_t size;
  int64_t strides[FER_WALK_OPERANDS];
} fer_walk_axis;

/* When a shader may take four neighbours as one item. */
typedef enum fer_walk_quads {
  FER_QUADS_NEVER,
  FER_QUADS_DENSE,     /* if they are neighbours in every operand */
  FER_QUADS_BROADCAST, /* also if an input has one element for all four */
} fer_walk_quads;

/* Operand 0 is the output. Starts and strides count elements. */
typedef struct fer_walk {
  fer_binding bindings[FER_WALK_OPERANDS];
  int64_t starts[FER_WALK_OPERANDS];
  fer_walk_quads quads;
  int rank;
  fer_walk_axis axes[FER_MAX_COPY_RANK]; /* outermost first */
} fer_walk;

/* Adds an innermost axis. One of size 1 is dropped, and one that continues the last joins it. */
void fer_walk_add_axis(fer_walk* walk, const fer_walk_axis* axis);

/* Adds the axes of a dense output, and of dense inputs that broadcast to it. The output's shape
 * comes first, and those of absent inputs are NULL. */
void fer_walk_broadcast(fer_walk* walk, const fer_shape* const shapes[FER_WALK_OPERANDS]);

typedef struct fer_walk_part {
  fer_grid grid;
  fer_binding bindings[FER_WALK_OPERANDS];
  bool quads;
  uint32_t words[FER_WALK_WORDS];
} fer_walk_part;

typedef fer_status (*fer_walk_launcher)(fer_call* call, const fer_walk_part* part,
                                        const void* context);

/* Calls `launch` for each part. */
FER_MUST_CHECK fer_status fer_gpu_walk(fer_call* call, const fer_walk* walk,
                                       fer_walk_launcher launch, const void* context);

/* Copies along a walk from operand 1, converting between float32 and float16 where they differ. */
FER_MUST_CHECK fer_status fer_gpu_copy_walk(fer_call* call, const fer_walk* walk);
FER_MUST_CHECK fer_status fer_gpu_copy(fer_call* call, fer_binding to, fer_binding from,
                                       const fer_copy* copy);

/* Sets `count` floats to one value. */
FER_MUST_CHECK fer_status fer_gpu_fill(fer_call* call, fer_binding to, int64_t count, float value);

/* Copies all of input 0 to output 0, unless the two are the same memory. */
FER_MUST_CHECK fer_status fer_gpu_copy_whole(fer_call* call);

/* The reshape of an operator whose output is the elements of its input, in their order. */
FER_MUST_CHECK fer_status fer_gpu_view(fer_call* call);

#endif
