/* Recordings, as fer_gpu_driver describes them. Each dispatch has a kernel object of its own, whose
 * arguments are set once. The queue is in order, so there is no barrier to record. */
#ifndef FERRULE_BACKENDS_OPENCL_RECORDING_H_
#define FERRULE_BACKENDS_OPENCL_RECORDING_H_

#include "backends/opencl/device.h"

/* The `sync` of the driver's `enqueue`. */
typedef struct fer_opencl_sync {
  const cl_event* waits;
  cl_uint wait_count;
  cl_event done; /* a result, which the caller releases */
} fer_opencl_sync;

fer_status fer_opencl_record(fer_gpu* gpu, const fer_gpu_command* commands, size_t count,
                             bool timed, fer_gpu_recording** out_recording);
fer_status fer_opencl_rebind(fer_gpu* gpu, fer_gpu_recording* recording);
fer_status fer_opencl_submit(fer_gpu* gpu, fer_gpu_recording* recording);
fer_status fer_opencl_wait(fer_gpu* gpu, fer_gpu_recording* recording);
fer_status fer_opencl_enqueue(fer_gpu* gpu, fer_gpu_recording* recording, void* sync);
fer_status fer_opencl_await(fer_gpu* gpu, fer_gpu_recording* recording, int64_t timeout);
fer_status fer_opencl_read_times(fer_gpu* gpu, fer_gpu_recording* recording, int64_t* out_times);
void fer_opencl_destroy_recording(fer_gpu* gpu, fer_gpu_recording* recording);

#endif
