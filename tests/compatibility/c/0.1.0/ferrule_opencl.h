/* Ferrule's C interface for OpenCL.
 *
 * Generated from capi/description by capi/generate.py. Edit the description, not this file. */

#ifndef FERRULE_OPENCL_H_
#define FERRULE_OPENCL_H_

/* clang-format off */

#include <CL/cl.h>

#include "ferrule.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ==== OpenCL ================================================================================== */

/* Declared in `ferrule_opencl.h`. These calls run models on the application's own context,
 * buffers and images, in the order of its own queue. Ferrule retains each object for as long as
 * it needs it. */

/* A binary semaphore that another API has exported. Release it once no queue uses it. */
typedef struct fer_opencl_semaphore fer_opencl_semaphore;
FER_API void fer_opencl_semaphore_retain(fer_opencl_semaphore* opencl_semaphore);
FER_API void fer_opencl_semaphore_release(fer_opencl_semaphore* opencl_semaphore);

/* A device's handles, which are valid while it lives. */
typedef struct fer_opencl_device_info {
  uint64_t struct_size;
  /* Its platform. */
  cl_platform_id platform;
  /* Its device. */
  cl_device_id device;
  /* The context of its buffers. */
  cl_context context;
  /* The in-order queue that Ferrule submits to. Any thread may use it. */
  cl_command_queue queue;
  /* What the offset of a wrapped range must be a multiple of. */
  uint64_t alignment;
} fer_opencl_device_info;

/* Where a tensor lies. */
typedef struct fer_opencl_range_info {
  uint64_t struct_size;
  /* A buffer, which is not retained for the caller. */
  cl_mem buffer;
  /* Of the first element, in bytes. */
  uint64_t offset;
  /* Of the elements, in bytes. */
  uint64_t size;
} fer_opencl_range_info;

/* Makes a device of the application's in-order queue, with that queue's context and device,
 * which have OpenCL 1.2 or later. The caller releases `*out_device`. May block. */
FER_API fer_status fer_opencl_adopt_device(cl_command_queue queue, fer_device** out_device);

/* Gives the handles of any OpenCL device. */
FER_API fer_status fer_opencl_device_get_info(fer_device* device, fer_opencl_device_info* out_info);

/* Creates a row-major tensor from `offset` of the caller's buffer, without a copy. The buffer is
 * one of the allocator's context, and must hold the elements, rounded up to 4 bytes.
 * `CL_MEM_READ_ONLY` makes the tensor read-only, and `CL_MEM_WRITE_ONLY` is refused. The caller
 * releases `*out_tensor`. */
FER_API fer_status fer_opencl_wrap_buffer(fer_allocator* allocator, cl_mem buffer, uint64_t offset,
                                          fer_dtype dtype, const int64_t* shape,
                                          uint64_t shape_count, fer_tensor** out_tensor);

/* Creates a uint8[height, width, 4] tensor over the caller's 2D image, which is RGBA or BGRA in
 * unsigned bytes. The caller releases `*out_tensor`. */
FER_API fer_status fer_opencl_wrap_image(fer_allocator* allocator, cl_mem image,
                                         fer_tensor** out_tensor);

/* Tells where a tensor on an OpenCL device lies. That holds while the tensor lives. */
FER_API fer_status fer_opencl_tensor_get_range(fer_tensor* tensor,
                                               fer_opencl_range_info* out_range);

/* Puts the run on the device's queue, and returns without waiting for it. It starts once `waits`
 * are complete. `done` completes at its end, and the caller releases it. All else is as for
 * `fer_vulkan_run_enqueue`. May block. */
FER_API fer_status fer_opencl_run_enqueue(fer_run* run, const cl_event* waits,
                                          uint64_t waits_count, cl_event* out_done);

/* Calls `clReleaseEvent`, for a caller that does not link OpenCL. */
FER_API fer_status fer_opencl_release_event(cl_event event);

/* Opens a binary semaphore that was exported as an opaque file descriptor on the same GPU. The
 * descriptor stays the caller's. The caller releases `*out_semaphore`. */
FER_API fer_status fer_opencl_semaphore_import(fer_device* device, int32_t descriptor,
                                               fer_opencl_semaphore** out_semaphore);

/* Makes later work on the device's queue wait for a signal that has been submitted already. May
 * block. */
FER_API fer_status fer_opencl_semaphore_enqueue_wait(fer_opencl_semaphore* semaphore);

/* Signals the semaphore once earlier work on the device's queue is done. May block. */
FER_API fer_status fer_opencl_semaphore_enqueue_signal(fer_opencl_semaphore* semaphore);

#ifdef __cplusplus
}
#endif

/* clang-format on */

#endif /* FERRULE_OPENCL_H_ */
