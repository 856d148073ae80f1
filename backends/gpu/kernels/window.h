/* A sliding window, as shaders/include/window.glsl takes it. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_WINDOW_H_
#define FERRULE_BACKENDS_GPU_KERNELS_WINDOW_H_

#include "backends/gpu/launch.h"
#include "core/ops/window.h"

/* A window of lower rank gets leading axes of size 1. */
enum { FER_GPU_WINDOW_RANK = 3, FER_GPU_WINDOW_AXIS_WORDS = 7 };

/* Writes FER_GPU_WINDOW_AXIS_WORDS words for each of the FER_GPU_WINDOW_RANK axes. */
FER_MUST_CHECK fer_status fer_gpu_encode_window(const fer_call* call, const fer_window* window,
                                                int32_t* out_words);

#endif
