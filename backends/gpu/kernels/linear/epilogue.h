/* What a product or a convolution does with its sums, for shaders/include/epilogue.glsl. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_LINEAR_EPILOGUE_H_
#define FERRULE_BACKENDS_GPU_KERNELS_LINEAR_EPILOGUE_H_

#include "backends/gpu/launch.h"
#include "core/ops/activation.h"

typedef struct fer_gpu_epilogue {
  fer_binding bias;
  fer_binding residual;
  fer_binding y;
  fer_activation activation;
  float scale;
  float residual_scale;
} fer_gpu_epilogue;

/* The members of a job that take an epilogue, whose results come in runs of `channels`. */
#define FER_EPILOGUE_MEMBERS(epilogue, channels)                                  \
  .bias = (epilogue)->bias, .residual = (epilogue)->residual, .y = (epilogue)->y, \
  .kind = (epilogue)->activation.kind, .whole_quads = (channels) % 4 == 0,        \
  .alpha = (epilogue)->activation.alpha, .beta = (epilogue)->activation.beta,     \
  .scale = (epilogue)->scale, .residual_scale = (epilogue)->residual_scale

/* Writes the sums to `y` as they are. */
fer_gpu_epilogue fer_gpu_plain_epilogue(fer_binding y);

/* An equal activation, in the form that shaders are best given. */
fer_activation fer_gpu_activation(fer_activation activation);

/* That of a node whose inputs 2 and 3 are a bias and a residual. */
FER_MUST_CHECK fer_status fer_gpu_epilogue_of(const fer_call* call, fer_gpu_epilogue* out_epilogue);

#endif
