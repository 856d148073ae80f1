/* Pad copies what it keeps of the input, then grows that by one axis at a time, innermost first, so
 * that each margin is a strided copy of what is already there. */
#include "core/ops/pad.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/runtime/call_facts.h"

typedef struct pad_plan {
  fer_pad_mode mode;
  fer_copy kept;
  int64_t starts[FER_MAX_RANK]; /* of the kept elements, in the output */
  int64_t sizes[FER_MAX_RANK];
  int64_t strides[FER_MAX_RANK]; /* of the output */
} pad_plan;

static fer_status pad_reshape(fer_call* call) {
  const fer_shape* input = &call->inputs[0].shape;
  pad_plan* plan = call->prepared;
  fer_call_facts facts;
  fer_padding padding;
  FER_TRY(fer_read_padding(fer_call_inference(call, &facts), &padding));
  plan->mode = padding.mode;
  int64_t input_strides[FER_MAX_RANK];
  fer_shape_strides(input, input_strides);
  fer_shape_strides(&call->outputs[0].shape, plan->strides);
  for (int axis = 0; axis < input->rank; axis++) {
    const int64_t cropped = fer_max(-padding.before[axis], 0);
    const int64_t size = input->dims[axis] - cropped + fer_min(padding.after[axis], 0);
    if (size <= 0) {
      fer_copy_of_rows(&plan->kept, 1, 0, 0, 0);
      break;
    }
    plan->starts[axis] = fer_max(padding.before[axis], 0);
    plan->sizes[axis] = size;
    plan->kept.from_offset += cropped * input_strides[axis];
    plan->kept.to_offset += plan->starts[axis] * plan->strides[axis];
    fer_copy_add_axis(&plan->kept, size, input_strides[axis], plan->strides[axis]);
  }
  return FER_OK;
}

/* NULL for zero. */
static const void* pad_value(const fer_call* call) {
  const fer_operand* value = fer_call_input(call, 2);
  return value != NULL && value->count != 0 ? value->data : NULL;
}

/* Writes `count` positions along `axis` from `to` on: the constant, or else the output's own
 * elements at `from`, `from + step` and so on. */
static void write_margin(fer_call* call, int axis, int64_t to, int64_t count, int64_t from,
                         int64_t step) {
  if (count == 0) {
    return;
  }
  const pad_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  const int64_t reads_output = plan->mode != FER_PAD_CONSTANT;
  const int64_t stride = plan->strides[axis];
  fer_copy copy = {0};
  for (int outer = 0; outer < axis; outer++) {
    const int64_t outer_stride = plan->strides[outer];
    copy.to_offset += plan->starts[outer] * outer_stride;
    fer_copy_add_axis(&copy, plan->sizes[outer], reads_output * outer_stride, outer_stride);
  }
  fer_copy_add_axis(&copy, count, reads_output * step * stride, stride);
  fer_copy_add_axis(&copy, stride, reads_output, 1);
  copy.from_offset = reads_output * (copy.to_offset + (from * stride));
  copy.to_offset += to * stride;
  const void* value = pad_value(call) != NULL ? pad_value(call) : fer_cpu_zero_element;
  fer_cpu_copy(call->threads, &copy, fer_dtype_size(output->dtype), output->data,
               reads_output ? output->data : value);
}

static void wrap_axis(fer_call* call, int axis, int64_t begin, int64_t end, int64_t total) {
  const int64_t period = end - begin;
  for (int64_t left = begin; left > 0; left -= period) {
    const int64_t count = fer_min(left, period);
    write_margin(call, axis, left - count, count, end - count, 1);
  }
  for (int64_t right = end; right < total; right += period) {
    write_margin(call, axis, right, fer_min(total - right, period), begin, 1);
  }
}

static void pad_axis(fer_call* call, int axis) {
  const pad_plan* plan = call->prepared;
  const int64_t begin = plan->starts[axis];
  const int64_t end = begin + plan->sizes[axis];
  const int64_t total = call->outputs[0].shape.dims[axis];
  if (plan->mode == FER_PAD_WRAP) {
    wrap_axis(call, axis, begin, end, total);
  } else if (plan->mode == FER_PAD_REFLECT) {
    write_margin(call, axis, 0, begin, 2 * begin, -1);
    write_margin(call, axis, end, total - end, end - 2, -1);
  } else {
    write_margin(call, axis, 0, begin, begin, 0);
    write_margin(call, axis, end, total - end, end - 1, 0);
  }
}

static fer_status pad_run(fer_call* call) {
  const pad_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  const size_t size = fer_dtype_size(output->dtype);
  if (fer_copy_count(&plan->kept) == 0) {
    fer_cpu_fill(call->threads, output->data, output->count, size, pad_value(call));
    return FER_OK;
  }
  fer_cpu_copy(call->threads, &plan->kept, size, output->data, call->inputs[0].data);
  for (int axis = output->shape.rank - 1; axis >= 0; axis--) {
    pad_axis(call, axis);
  }
  return FER_OK;
}

const fer_kernel fer_cpu_pad_kernels[] = {
    {.op = "Pad",
     .dtypes = FER_UNPACKED_DTYPES,
     .prepared_size = sizeof(pad_plan),
     .reshape = pad_reshape,
     .run = pad_run},
    {0},
};
