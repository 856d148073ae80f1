/* A device's pipelines. Each is compiled once, and lasts as long as the device. */
#ifndef FERRULE_BACKENDS_GPU_PIPELINES_H_
#define FERRULE_BACKENDS_GPU_PIPELINES_H_

#include "backends/gpu/driver.h"

/* Those that the device lacks are compiled together. Working memory is left in `temporary`. */
fer_status fer_gpu_get_pipelines(fer_gpu* gpu, const fer_specialization* const* wanted,
                                 size_t count, const char* cache_folder, fer_threads* threads,
                                 fer_arena* temporary, fer_gpu_pipeline** out_pipelines);

#endif
