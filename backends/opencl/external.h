/* Memory and semaphores that another API has exported as opaque file descriptors. An import leaves
 * the descriptor with the caller. */
#ifndef FERRULE_BACKENDS_OPENCL_EXTERNAL_H_
#define FERRULE_BACKENDS_OPENCL_EXTERNAL_H_

#include "backends/opencl/device.h"

/* Each looks up an extension's functions. Call it only if the device lists the extension. */
void fer_opencl_enable_shared_memory(fer_opencl* self);
void fer_opencl_enable_shared_semaphores(fer_opencl* self);

fer_status fer_opencl_import_memory(fer_gpu* gpu, const fer_shared_memory* memory, size_t size,
                                    fer_gpu_buffer** out_buffer);

/* The semaphore is a binary one. */
FER_MUST_CHECK fer_status fer_opencl_import_semaphore(fer_opencl* self, int descriptor,
                                                      cl_semaphore_khr* out_semaphore);

/* Puts a wait for the semaphore, or its signal, on the device's queue. */
FER_MUST_CHECK fer_status fer_opencl_enqueue_semaphore(fer_opencl* self, cl_semaphore_khr semaphore,
                                                       bool signals);

#endif
