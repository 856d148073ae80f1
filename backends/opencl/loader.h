/* The OpenCL library, which is opened at run time, and its error codes. */
#ifndef FERRULE_BACKENDS_OPENCL_LOADER_H_
#define FERRULE_BACKENDS_OPENCL_LOADER_H_

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <CL/cl_function_types.h>

#include "core/base/status.h"

/* All are in OpenCL 1.2. */
#define FER_OPENCL_FUNCTIONS(X)               \
  X(clGetPlatformIDs)                         \
  X(clGetDeviceIDs)                           \
  X(clGetDeviceInfo)                          \
  X(clGetExtensionFunctionAddressForPlatform) \
  X(clCreateContext)                          \
  X(clRetainContext)                          \
  X(clReleaseContext)                         \
  X(clCreateCommandQueue)                     \
  X(clRetainCommandQueue)                     \
  X(clReleaseCommandQueue)                    \
  X(clGetCommandQueueInfo)                    \
  X(clCreateBuffer)                           \
  X(clRetainMemObject)                        \
  X(clReleaseMemObject)                       \
  X(clGetMemObjectInfo)                       \
  X(clGetImageInfo)                           \
  X(clCreateProgramWithSource)                \
  X(clCreateProgramWithBinary)                \
  X(clBuildProgram)                           \
  X(clGetProgramInfo)                         \
  X(clGetProgramBuildInfo)                    \
  X(clReleaseProgram)                         \
  X(clCreateKernel)                           \
  X(clSetKernelArg)                           \
  X(clReleaseKernel)                          \
  X(clEnqueueNDRangeKernel)                   \
  X(clEnqueueReadBuffer)                      \
  X(clEnqueueWriteBuffer)                     \
  X(clEnqueueCopyBuffer)                      \
  X(clEnqueueCopyBufferToImage)               \
  X(clEnqueueCopyImageToBuffer)               \
  X(clEnqueueMapBuffer)                       \
  X(clEnqueueUnmapMemObject)                  \
  X(clEnqueueMigrateMemObjects)               \
  X(clEnqueueMarkerWithWaitList)              \
  X(clEnqueueBarrierWithWaitList)             \
  X(clFlush)                                  \
  X(clFinish)                                 \
  X(clWaitForEvents)                          \
  X(clGetEventInfo)                           \
  X(clGetEventProfilingInfo)                  \
  X(clRetainEvent)                            \
  X(clReleaseEvent)

typedef struct fer_opencl_functions {
#define FER_DECLARE(name) name##_fn name;
  FER_OPENCL_FUNCTIONS(FER_DECLARE)
#undef FER_DECLARE
  clCreateBufferWithProperties_fn clCreateBufferWithProperties; /* NULL before OpenCL 3.0 */
} fer_opencl_functions;

/* Gives the process's one table. Fails with FER_DEVICE_FAILED, saying why, if there is no library,
 * or if it was loaded before a fork: drivers leave their threads behind in the parent. */
FER_MUST_CHECK fer_status fer_opencl_load(const fer_opencl_functions** out_functions);

/* The status for what `call` returned on the device named `device`. */
FER_MUST_CHECK fer_status fer_opencl_status(const char* device, const char* call, cl_int code);

#endif
