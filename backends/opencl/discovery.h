/* Which OpenCL devices there are. */
#ifndef FERRULE_BACKENDS_OPENCL_DISCOVERY_H_
#define FERRULE_BACKENDS_OPENCL_DISCOVERY_H_

#include "backends/opencl/loader.h"

/* Discrete GPUs are numbered first, then other hardware, then those that the CPU emulates. Devices
 * below OpenCL 1.2 or without a compiler are left out. */
FER_MUST_CHECK fer_status fer_opencl_find_device(int number, cl_device_id* out_id);

#endif
