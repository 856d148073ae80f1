/* Buffers, as fer_gpu_driver describes them.
 *
 * OpenCL 1.2 lets no command use a buffer while it is mapped. So a staging buffer stays mapped and
 * serves as the host's side of reads and writes, which drivers do by DMA as its pages are pinned.
 */
#ifndef FERRULE_BACKENDS_OPENCL_BUFFER_H_
#define FERRULE_BACKENDS_OPENCL_BUFFER_H_

#include "backends/opencl/device.h"

typedef struct fer_opencl_buffer {
  fer_gpu_buffer common;
  cl_mem memory;
  bool imported;    /* it must be acquired for each use */
  size_t extent[3]; /* of an image */
} fer_opencl_buffer;

static inline cl_mem fer_opencl_memory(const fer_gpu_buffer* buffer) {
  return ((const fer_opencl_buffer*)buffer)->memory;
}

/* Makes a buffer of `size` bytes with nothing behind it yet. */
FER_MUST_CHECK fer_status fer_opencl_buffer_new(fer_gpu* gpu, size_t size,
                                                fer_opencl_buffer** out_buffer);

fer_status fer_opencl_create_buffer(fer_gpu* gpu, size_t size, bool staging,
                                    fer_gpu_buffer** out_buffer);
void fer_opencl_destroy_buffer(fer_gpu* gpu, fer_gpu_buffer* buffer);
fer_status fer_opencl_map(fer_gpu* gpu, const fer_gpu_range* range, void** out_address);
void fer_opencl_unmap(fer_gpu* gpu, fer_gpu_buffer* buffer, void* address);

#endif
