/* Tensors over the application's buffers and images, which they retain. `pool` is one of their
 * device. */
#ifndef FERRULE_BACKENDS_OPENCL_WRAP_H_
#define FERRULE_BACKENDS_OPENCL_WRAP_H_

#include "backends/opencl/device.h"

FER_MUST_CHECK fer_status fer_opencl_tensor_over_buffer(fer_pool* pool, cl_mem memory,
                                                        uint64_t offset, fer_dtype dtype,
                                                        const fer_shape* shape,
                                                        fer_tensor** out_tensor);

/* The tensor is uint8[height, width, 4]. */
FER_MUST_CHECK fer_status fer_opencl_tensor_over_image(fer_pool* pool, cl_mem memory,
                                                       fer_tensor** out_tensor);

#endif
