/* Tensors over the application's own GPU memory. */
#ifndef FERRULE_BACKENDS_GPU_FOREIGN_H_
#define FERRULE_BACKENDS_GPU_FOREIGN_H_

#include "backends/gpu/driver.h"

/* Gives the device of `pool`, if that is one of `backend`. */
FER_MUST_CHECK fer_status fer_gpu_of_pool(const fer_pool* pool, const fer_backend* backend,
                                          fer_gpu** out_gpu);

/* The bytes that a tensor must have to itself: shaders move whole words, and no buffer is empty. */
size_t fer_gpu_padded_size(fer_dtype dtype, const fer_shape* shape);

/* Makes a tensor over `range`, after checking its size and alignment. The range's buffer is taken
 * over, even on failure, and goes to the driver's `destroy_buffer`. `handle` is the API's own for
 * the memory, by which overlapping tensors are told, or 0. */
FER_MUST_CHECK fer_status fer_gpu_wrap(fer_pool* pool, const fer_gpu_range* range, uint64_t handle,
                                       fer_dtype dtype, const fer_shape* shape,
                                       fer_tensor** out_tensor);

#endif
