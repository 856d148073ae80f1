#include "backends/gpu/kernels/linear/epilogue.h"

#include <math.h>

/* No activation, Relu and Clip are all a Clip, so that they share their pipelines. */
fer_activation fer_gpu_activation(fer_activation activation) {
  if (activation.kind == FER_ACTIVATION_NONE) {
    return (fer_activation){FER_ACTIVATION_CLIP, -INFINITY, INFINITY};
  }
  const bool is_relu = activation.kind == FER_ACTIVATION_RELU;
  return is_relu ? (fer_activation){FER_ACTIVATION_CLIP, 0, INFINITY} : activation;
}

fer_gpu_epilogue fer_gpu_plain_epilogue(fer_binding y) {
  return (fer_gpu_epilogue){.y = y,
                            .activation = fer_gpu_activation((fer_activation){0}),
                            .scale = 1,
                            .residual_scale = 1};
}

fer_status fer_gpu_epilogue_of(const fer_call* call, fer_gpu_epilogue* out_epilogue) {
  *out_epilogue = fer_gpu_plain_epilogue(fer_bind_output(0));
  out_epilogue->bias = fer_bind_input(2);
  out_epilogue->residual = fer_bind_input(3);
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(call->node, &activation));
  out_epilogue->activation = fer_gpu_activation(activation);
  return FER_OK;
}
