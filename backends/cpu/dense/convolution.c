/* The float32 kernels of the fused convolutions, which choose a method for each shape. */
#include "backends/cpu/dense/chain.h"
#include "backends/cpu/dense/deconvolution.h"
#include "backends/cpu/dense/direct.h"
#include "backends/cpu/dense/winograd.h"
#include "backends/cpu/families.h"
#include "backends/cpu/quantised/compact.h"
#include "backends/cpu/stand_ins.h"

typedef enum method { PLAIN, DIRECT, WINOGRAD, DEPTHWISE, PHASES } method;

typedef struct convolution_plan {
  fer_plain_convolution plain;
  method method;
  union {
    fer_direct_plan direct;
    fer_winograd_plan winograd;
    fer_chain_plan depthwise;
    fer_phased_plan phases;
    fer_stand_ins stand_ins;
  };
} convolution_plan;

static method choose_method(const fer_call* call, const fer_convolution* geometry) {
  if (geometry->window.rank > 2 || call->inputs[0].count == 0) {
    return PLAIN;
  }
  const bool has_floats = call->inputs[FER_WEIGHTS_INPUT].dtype == FER_FLOAT32;
  if (geometry->transposed) {
    return has_floats && fer_phases_suit(geometry) ? PHASES : PLAIN;
  }
  if (has_floats && fer_is_depthwise(geometry) && !geometry->planar_input) {
    return DEPTHWISE;
  }
  if (fer_winograd_pays(geometry)) {
    return WINOGRAD;
  }
  return fer_patches_suit(geometry) ? DIRECT : PLAIN;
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
      return fer_chain_reshape(
          call, &(fer_stage){FER_STAGE_DEPTHWISE, plan->plain.geometry, plan->plain.activation}, 1,
          &plan->depthwise);
    case PHASES:
      return fer_phased_reshape(call, &plan->phases);
    default:
      return fer_stand_ins_reshape(call, &plan->stand_ins, fer_plain_convolution_reshape);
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
      fer_chain_run(call, &plan->depthwise);
      return FER_OK;
    case PHASES:
      fer_phased_run(call, &plan->phases);
      return FER_OK;
    default:
      return fer_stand_ins_run(call, &plan->stand_ins, fer_plain_convolution_run);
  }
}

static fer_status reshape_chain(fer_call* call) {
  fer_stage stages[FER_MAX_STAGES];
  const int count = (int)fer_node_integer(call->node, "stages", 0);
  fer_shape shape = call->inputs[0].shape;
  for (int index = 0; index < count; index++) {
    const fer_operand* weights = fer_call_input(call, fer_stage_input(index));
    FER_TRY(fer_chain_stage(call->node, index, NULL, &shape,
                            weights != NULL ? &weights->shape : NULL, &stages[index]));
    shape = fer_convolution_output_shape(&stages[index].geometry);
  }
  return fer_chain_reshape(call, stages, count, call->prepared);
}

static bool is_maximum_of_planes(const fer_node* node) {
  return fer_text_equal(fer_node_string(node, "mode", ""), "max") &&
         fer_node_integers(node, "kernel_shape").count == 2;
}

static fer_status reshape_maximum(fer_call* call) {
  fer_stage stage;
  FER_TRY(fer_stage_of(call->node, NULL, &call->inputs[0].shape, NULL, &stage));
  return fer_chain_reshape(call, &stage, 1, call->prepared);
}

static fer_status run_chain(fer_call* call) {
  fer_chain_run(call, call->prepared);
  return FER_OK;
}

/* Every other input from the second stage's weights on. */
#define LATER_WEIGHTS 0x55555550U

const fer_kernel fer_cpu_dense_convolution_kernels[] = {
    {"ferrule.Convolution", .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(convolution_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {"ferrule.Deconvolution", .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(convolution_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {"ferrule.CompactConvolution", .accepts = fer_accepts_compact,
     .prepared_size = sizeof(convolution_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {"ferrule.ConvolutionChain", "builtin:chain", FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(fer_chain_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT) | LATER_WEIGHTS, .reshape = reshape_chain,
     .run = run_chain},
    {"ferrule.Pooling", "builtin:maximum", FER_ONLY(FER_FLOAT32), is_maximum_of_planes,
     .prepared_size = sizeof(fer_chain_plan), .reshape = reshape_maximum, .run = run_chain},
    {0},
};
