/* Tensors on any device, and moving them. */
#ifndef FERRULE_CORE_RUNTIME_TRANSFER_H_
#define FERRULE_CORE_RUNTIME_TRANSFER_H_

#include "core/runtime/backend.h"

/* A dense tensor with undefined contents in the memory of `pool`, which may be a device's. Then
 * `host_pool` holds its bookkeeping. */
FER_MUST_CHECK fer_status fer_tensor_new_in(fer_pool* host_pool, fer_pool* pool,
                                            fer_purpose purpose, fer_dtype dtype,
                                            const fer_shape* shape, fer_tensor** out_tensor);

/* Copies between two tensors of one dtype and shape that do not overlap, wherever they are. Not for
 * strings. `out_route` may be NULL. */
FER_MUST_CHECK fer_status fer_tensor_transfer(fer_pool* host_pool, fer_tensor* to,
                                              const fer_tensor* from, fer_route* out_route);

/* A dense copy of any tensor in the memory of `pool`. */
FER_MUST_CHECK fer_status fer_tensor_new_copy_in(fer_pool* host_pool, fer_pool* pool,
                                                 fer_purpose purpose, const fer_tensor* source,
                                                 fer_tensor** out_tensor);

/* Gives the host a tensor's elements: in place where it can reach them, and else in a copy, which
 * the last unmap writes back if any map was `writable`. Calls for one tensor must not overlap. */
FER_MUST_CHECK fer_status fer_tensor_begin_access(fer_pool* host_pool, fer_tensor* tensor,
                                                  bool writable, void** out_data);
FER_MUST_CHECK fer_status fer_tensor_end_access(fer_pool* host_pool, fer_tensor* tensor);

#endif
