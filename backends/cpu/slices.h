/* Cutting tensors along an axis and putting them together, for kernels that create their outputs.
 * All of it works on every element type, packed ones too. */
#ifndef FERRULE_BACKENDS_CPU_SLICES_H_
#define FERRULE_BACKENDS_CPU_SLICES_H_

#include "core/runtime/kernel.h"

/* A new tensor of `shape` with the elements at [begin, begin + length) along `axis` of `source`. */
FER_MUST_CHECK fer_status fer_slice_new(fer_pool* pool, const fer_operand* source, int axis,
                                        int64_t begin, int64_t length, const fer_shape* shape,
                                        fer_value** out_slice);

/* Writes `rows` runs of `run` elements, which are adjacent at `from`, `stride` elements apart. */
void fer_slice_scatter(fer_dtype dtype, void* to, int64_t to_index, int64_t stride,
                       const void* from, int64_t from_index, int64_t rows, int64_t run);

/* Tensors of one shape, collected in one buffer. Zero-initialise it; fer_free() its `data`. */
typedef struct fer_stack {
  void* data;
  int64_t capacity; /* in tensors; 0 until the first is put */
  fer_shape shape;
} fer_stack;

/* Copies `tensor` to a position. Room is made for `expected` tensors at once. */
FER_MUST_CHECK fer_status fer_stack_put(fer_call* call, fer_stack* stack, int64_t position,
                                        int64_t expected, const fer_tensor* tensor);

/* Creates an output in which the dimensions `counts` run over the positions, and start at `axis`.
 * Positions never put hold zeros. If there is no tensor at all, `expected` gives their shape as far
 * as it is known. */
FER_MUST_CHECK fer_status fer_stack_output(fer_call* call, const fer_stack* stack, int index,
                                           const fer_shape* expected, const fer_shape* counts,
                                           int64_t axis);

/* Makes `value` an output if `status` is FER_OK, releases it either way, and gives the outcome. */
FER_MUST_CHECK fer_status fer_call_give_output(fer_call* call, int index, fer_status status,
                                               void* value);

#endif
