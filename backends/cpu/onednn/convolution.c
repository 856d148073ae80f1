/* Channels-last convolution and deconvolution with constant weights, on oneDNN. */
#include "backends/cpu/convolution.h"

#include "backends/cpu/families.h"
#include "backends/cpu/onednn/choice.h"
#include "backends/cpu/onednn/execution.h"
#include "backends/cpu/stand_ins.h"

/* oneDNN generates code for each way that a window can meet the padding, and for each phase of a
 * transposed stride. For an inverse STFT that takes minutes, so it is kept to modest windows. */
enum {
  MAX_SPAN = 1 << 14,
  MAX_TAPS = 4096,
  MAX_TRANSPOSED_KERNEL = 64,
  MAX_TRANSPOSED_STRIDE = 32
};

typedef struct convolution_plan {
  fer_plain_convolution plain;
  fer_onednn_execution execution;
  fer_stand_ins stand_ins;
} convolution_plan;

static bool accepts(const fer_node* node) {
  const fer_tensor* weights = fer_node_constant(node, FER_WEIGHTS_INPUT);
  const bool is_narrow = fer_node_is(node, "ferrule.Bfloat16Convolution");
  return (is_narrow || fer_onednn_is_chosen(node)) &&
         fer_node_integer(node, "planar_input", 0) == 0 && weights != NULL &&
         weights->shape.rank - 2 <= FER_ONEDNN_MAX_SPATIAL;
}

static fer_onednn_tensor channels_last_tensor(const fer_shape* shape) {
  int64_t strides[FER_MAX_RANK];
  fer_shape_strides(shape, strides);
  const int last = shape->rank - 1;
  fer_onednn_tensor tensor = {
      shape->rank, {shape->dims[0], shape->dims[last]}, {strides[0], 1}, false};
  for (int axis = 1; axis < last; axis++) {
    tensor.dims[axis + 1] = shape->dims[axis];
    tensor.strides[axis + 1] = strides[axis];
  }
  return tensor;
}

/* [groups, outputs, inputs, kernel...], without the first axis for one group. */
static fer_onednn_tensor weights_tensor(const fer_convolution* geometry, const fer_shape* shape) {
  int64_t strides[FER_MAX_RANK];
  fer_shape_strides(shape, strides);
  const int first = geometry->groups > 1 ? 1 : 0;
  const int64_t per_group = shape->dims[0] / geometry->groups;
  fer_onednn_tensor tensor = {
      shape->rank + first, {geometry->groups}, {per_group * strides[0]}, false};
  for (int axis = 0; axis < shape->rank; axis++) {
    const int from = geometry->transposed && axis < 2 ? 1 - axis : axis;
    tensor.dims[first + axis] = from == 0 ? per_group : shape->dims[from];
    tensor.strides[first + axis] = strides[from];
  }
  return tensor;
}

/* Returns false for a window that is left to the plain kernel. */
static bool describe_window(const fer_convolution* geometry, fer_onednn_problem* problem) {
  for (int i = 0; i < geometry->window.rank; i++) {
    const fer_window_axis* axis = &geometry->window.axes[i];
    const int64_t span = ((axis->kernel - 1) * axis->dilation) + 1;
    const int64_t pad_end = geometry->transposed ? ((axis->input - 1) * axis->stride) + span -
                                                       axis->pad_begin - axis->output
                                                 : axis->pad_end;
    const bool has_many_phases = geometry->transposed && (axis->kernel > MAX_TRANSPOSED_KERNEL ||
                                                          axis->stride > MAX_TRANSPOSED_STRIDE);
    if (has_many_phases || span > MAX_SPAN || axis->stride > MAX_SPAN ||
        axis->pad_begin > MAX_SPAN || pad_end > MAX_SPAN || pad_end <= -axis->stride) {
      return false;
    }
    problem->strides[i] = axis->stride;
    problem->gaps[i] = axis->kernel > 1 ? axis->dilation - 1 : 0;
    problem->pads_begin[i] = axis->pad_begin;
    problem->pads_end[i] = pad_end;
  }
  return fer_window_tap_count(&geometry->window) <= MAX_TAPS;
}

static fer_status try_onednn(fer_call* call, convolution_plan* plan) {
  const fer_convolution* geometry = &plan->plain.geometry;
  const fer_operand* weights = &call->inputs[FER_WEIGHTS_INPUT];
  if (!weights->constant || !fer_onednn_takes_sizes(call)) {
    return FER_OK;
  }
  fer_onednn_problem problem = {
      .kind = geometry->transposed ? FER_ONEDNN_DECONVOLUTION : FER_ONEDNN_CONVOLUTION,
      .source = channels_last_tensor(&call->inputs[0].shape),
      .weights = weights_tensor(geometry, &weights->shape),
      .result = channels_last_tensor(&call->outputs[0].shape),
      .activation = plan->plain.activation,
      .packs_weights = true,
  };
  if (fer_call_input(call, FER_BIAS_INPUT) != NULL) {
    problem.bias = (fer_onednn_tensor){1, {geometry->output_channels}, {1}, false};
  }
  return describe_window(geometry, &problem)
             ? fer_onednn_prepare(call, &problem, 1, &plan->execution)
             : FER_OK;
}

static fer_status reshape(fer_call* call) {
  convolution_plan* plan = call->prepared;
  FER_TRY(fer_plain_convolution_describe(call));
  FER_TRY(try_onednn(call, plan));
  if (plan->execution.primitive != NULL) {
    return FER_OK;
  }
  return fer_stand_ins_reshape(call, &plan->stand_ins, fer_plain_convolution_reshape);
}

static fer_status run(fer_call* call) {
  convolution_plan* plan = call->prepared;
  return plan->execution.primitive != NULL
             ? fer_onednn_execute(call, &plan->execution)
             : fer_stand_ins_run(call, &plan->stand_ins, fer_plain_convolution_run);
}

#define CONVOLUTION_KERNEL(type, name, dtype)        \
  {type,                                             \
   name,                                             \
   FER_ONLY(dtype),                                  \
   accepts,                                          \
   .prepared_size = sizeof(convolution_plan),        \
   .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT), \
   .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), \
   .reshape = reshape,                               \
   .run = run}

const fer_kernel fer_cpu_onednn_convolution_kernels[] = {
    CONVOLUTION_KERNEL("ferrule.Convolution", "onednn:convolution", FER_FLOAT32),
    CONVOLUTION_KERNEL("ferrule.Bfloat16Convolution", "onednn:convolution-bf16", FER_BFLOAT16),
    CONVOLUTION_KERNEL("ferrule.Deconvolution", "onednn:deconvolution", FER_FLOAT32),
    {0},
};
