/* Memory that crosses between devices, APIs and processes as a file descriptor. */
#ifndef FERRULE_BACKENDS_GPU_SHARING_H_
#define FERRULE_BACKENDS_GPU_SHARING_H_

#include "backends/gpu/driver.h"

/* Fails unless the device can create memory that others can open. */
FER_MUST_CHECK fer_status fer_gpu_require_export(const fer_gpu* gpu);

/* As fer_accelerator's `export_tensor` and `import_tensor`. */
fer_status fer_gpu_export_tensor(const fer_tensor* tensor, fer_shared_memory* out_memory);
fer_status fer_gpu_import_tensor(fer_pool* pool, const fer_shared_memory* memory, uint64_t offset,
                                 fer_dtype dtype, const fer_shape* shape, fer_tensor** out_tensor);

/* Copies between buffers of two devices without leaving the GPU. Where the two share no memory, or
 * none can be had, it succeeds with `*out_copied` false. */
FER_MUST_CHECK fer_status fer_gpu_copy_shared(fer_tensor* to, const fer_tensor* from,
                                              bool* out_copied);

/* Closes the buffer's `twin`, if it has one. */
void fer_gpu_drop_twin(fer_gpu_buffer* buffer);

#endif
