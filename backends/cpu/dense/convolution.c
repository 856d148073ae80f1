/* The float32 kernels of the fused convolutions, which choose a method for each shape. */
#include "backends/cpu/dense/depthwise.h"
#include "backends/cpu/dense/direct.h"
#include "backends/cpu/dense/winograd.h"
#include "backends/cpu/families.h"
#include "core/ops/separable.h"

typedef enum method { PLAIN, DIRECT, WINOGRAD, DEPTHWISE } method;

typedef struct convolution_plan {
  fer_plain_convolution plain;
  method method;
  union {
    fer_direct_plan direct;
    fer_winograd_plan winograd;
    fer_depthwise_plan depthwise;
  };
} convolution_plan;

static method choose_method(const fer_call* call, const fer_convolution* geometry) {
  if (geometry->window.rank > 2 || call->inputs[0].count == 0) {
    return PLAIN;
  }
  if (geometry->groups == geometry->input_channels &&
      geometry->groups == geometry->output_channels && !geometry->planar_input) {
    return DEPTHWISE;
  }
  if (fer_winograd_pays(geometry)) {
    return WINOGRAD;
  }
  return fer_direct_suits(geometry) ? DIRECT : PLAIN;
}

static fer_status reshape(fer_call* call) {
  convolution_plan* plan = call->prepared;
  FER_TRY(fer_plain_convolution_describe(call));
  plan->method = choose_method(call, &plan->plain.geometry);
  switch (plan->method) {
    case DIRECT:
      return fer_direct_reshape(call, &plan->direct);
    case WINOGRAD:
      return fer_winograd_reshape(call, &plan->winograd);
    case DEPTHWISE:
      call->label = "builtin:depthwise";
      plan->depthwise.activation = plan->plain.activation;
      return fer_depthwise_reshape(call, &plan->plain.geometry, &plan->depthwise);
    default:
      return fer_plain_convolution_reshape(call);
  }
}

static fer_status run(fer_call* call) {
  convolution_plan* plan = call->prepared;
  switch (plan->method) {
    case DIRECT:
      fer_direct_run(call, &plan->direct);
      return FER_OK;
    case WINOGRAD:
      fer_winograd_run(call, &plan->winograd);
      return FER_OK;
    case DEPTHWISE:
      fer_depthwise_run(call, &plan->depthwise);
      return FER_OK;
    default:
      return fer_plain_convolution_run(call);
  }
}

static const fer_shape* optional_shape(const fer_call* call, int input) {
  const fer_operand* operand = fer_call_input(call, input);
  return operand != NULL ? &operand->shape : NULL;
}

static fer_status reshape_separable(fer_call* call) {
  fer_depthwise_plan* plan = call->prepared;
  fer_separable separable;
  FER_TRY(fer_separable_of(call->node, NULL, &call->inputs[0].shape,
                           &call->inputs[FER_WEIGHTS_INPUT].shape,
                           optional_shape(call, FER_EXPANSION_INPUT),
                           optional_shape(call, FER_PROJECTION_INPUT), &separable));
  call->operations = fer_separable_operations(&separable);
  plan->expansion.activation = separable.expansion_activation;
  plan->activation = separable.activation;
  plan->projection.activation = separable.projection_activation;
  return fer_depthwise_reshape(call, &separable.depthwise, plan);
}

static fer_status run_separable(fer_call* call) {
  fer_depthwise_run(call, call->prepared);
  return FER_OK;
}

const fer_kernel fer_cpu_dense_convolution_kernels[] = {
    {"ferrule.Convolution", .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(convolution_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {"ferrule.SeparableConvolution", "builtin:separable", FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(fer_depthwise_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT) | FER_INPUT(FER_EXPANSION_INPUT) |
                         FER_INPUT(FER_PROJECTION_INPUT),
     .reshape = reshape_separable, .run = run_separable},
    {0},
};
