/* Pipelines, as fer_gpu_driver describes them: programs, built from source or a cached binary. */
#ifndef FERRULE_BACKENDS_OPENCL_PROGRAM_H_
#define FERRULE_BACKENDS_OPENCL_PROGRAM_H_

#include "backends/opencl/device.h"

typedef struct fer_opencl_program {
  cl_program program;
  size_t group_size[3];
} fer_opencl_program;

fer_status fer_opencl_create_pipeline(fer_gpu* gpu, const fer_specialization* wanted,
                                      const char* folder, fer_gpu_pipeline** out_pipeline);
void fer_opencl_destroy_pipeline(fer_gpu* gpu, fer_gpu_pipeline* pipeline);

#endif
