/* Linear and cubic Resize, as one pass for each changed axis. Bytes are filtered as float32, other
 * integers as float64, and both are rounded once, at the end. */
#include "core/ops/resize.h"

#include <math.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/simd/cast.h"
#include "backends/cpu/simd/resample.h"
#include "core/base/checked.h"
#include "core/runtime/call_facts.h"

/* Filters the middle axis of [blocks, input, width]. */
typedef struct pass {
  int64_t blocks;
  fer_filter filter;
  double* exact_weights;
} pass;

/* A value between passes lies in the buffer of its parity; the input, made float32, is the first.
 */
typedef struct resize_plan {
  int count;
  pass* passes;
  size_t buffers[2];
} resize_plan;

typedef struct pass_job {
  const pass* step;
  fer_operand to;
  fer_operand from;
} pass_job;

static bool is_filtered(const fer_node* node) {
  return !fer_text_equal(fer_node_string(node, "mode", "nearest"), "nearest");
}

static bool is_byte(fer_dtype dtype) { return dtype == FER_UINT8 || dtype == FER_INT8; }

static fer_dtype working_dtype(fer_dtype dtype) {
  return dtype == FER_FLOAT32 || is_byte(dtype) ? FER_FLOAT32 : FER_FLOAT64;
}

/* Shrinking early and growing late keeps the tensors in between small. Within that, the inner axis
 * is filtered while there is least to do, since it cannot use whole vectors. */
static int order_axes(const fer_resize* resize, int rank, int* out_axes) {
  int count = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (resize->axes[axis].output < resize->axes[axis].input) {
      out_axes[count++] = axis;
    }
  }
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (resize->axes[axis].output >= resize->axes[axis].input &&
        fer_resize_changes_axis(resize, axis)) {
      out_axes[count++] = axis;
    }
  }
  return count;
}

static fer_status prepare_pass(fer_arena* arena, const fer_resize* resize, int axis,
                               const fer_shape* shape, pass* step) {
  fer_filter* filter = &step->filter;
  step->blocks = fer_shape_product(shape, 0, axis);
  *filter = (fer_filter){.input = shape->dims[axis],
                         .output = resize->axes[axis].output,
                         .width = fer_shape_product(shape, axis + 1, shape->rank),
                         .taps = fer_resize_tap_count(resize, axis),
                         .outside = (float)resize->extrapolation_value};
  const int64_t count = filter->output * filter->taps;
  FER_TRY(fer_arena_new(arena, count, &filter->positions));
  FER_TRY(fer_arena_new(arena, count, &filter->weights));
  FER_TRY(fer_arena_new(arena, count, &step->exact_weights));
  for (int64_t row = 0; row < filter->output; row++) {
    const int64_t first = row * filter->taps;
    fer_resize_taps(resize, axis, row, filter->positions + first, step->exact_weights + first);
  }
  fer_convert(FER_FLOAT32, filter->weights, FER_FLOAT64, step->exact_weights, count);
  return FER_OK;
}

static fer_status resize_reshape(fer_call* call) {
  const fer_operand* input = &call->inputs[0];
  resize_plan* plan = call->prepared;
  fer_shape shape = input->shape;
  fer_call_facts facts;
  fer_resize resize;
  FER_TRY(fer_read_resize(fer_call_inference(call, &facts), &resize));
  int axes[FER_MAX_RANK];
  plan->count = order_axes(&resize, shape.rank, axes);
  if (plan->count == 0) {
    fer_call_offer_view(call, 0, 0);
    return FER_OK;
  }
  FER_TRY(fer_arena_new(call->arena, plan->count, &plan->passes));
  int64_t needed[2] = {is_byte(input->dtype) ? input->count : 0, 0};
  for (int done = 1; done <= plan->count; done++) {
    const int axis = axes[done - 1];
    FER_TRY(prepare_pass(call->arena, &resize, axis, &shape, &plan->passes[done - 1]));
    shape.dims[axis] = resize.axes[axis].output;
    if (done < plan->count || is_byte(input->dtype)) {
      needed[done % 2] = fer_max(needed[done % 2], fer_shape_count(&shape));
    }
  }
  const size_t size = fer_dtype_size(working_dtype(input->dtype));
  FER_TRY(fer_call_reserve_scratch(call, needed[0], size, &plan->buffers[0]));
  return fer_call_reserve_scratch(call, needed[1], size, &plan->buffers[1]);
}

static void float_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pass_job* job = context;
  const fer_filter* filter = &job->step->filter;
  const fer_resample_routines* routines = FER_SIMD_SELECT(fer_resample);
  for (int64_t block = begin / filter->output; block * filter->output < end; block++) {
    const int64_t first = block * filter->output;
    routines->filter(filter, (float*)job->to.data + (first * filter->width),
                     (const float*)job->from.data + (block * filter->input * filter->width),
                     fer_max(begin - first, 0), fer_min(end - first, filter->output));
  }
}

/* Integers round to the nearest, and saturate. */
static double representable(fer_dtype dtype, double value) {
  if (!fer_dtype_in(dtype, FER_INTEGERS)) {
    return value;
  }
  const bool is_signed = fer_dtype_in(dtype, FER_SIGNED_INTEGERS);
  const double limit = ldexp(1, fer_dtype_bits(dtype) - is_signed);
  return fmin(fmax(nearbyint(value), is_signed ? -limit : 0), limit - 1);
}

static void general_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pass_job* job = context;
  const fer_filter* filter = &job->step->filter;
  for (int64_t row = begin; row < end; row++) {
    const int64_t* positions = filter->positions + (row % filter->output * filter->taps);
    const double* weights = job->step->exact_weights + (row % filter->output * filter->taps);
    const int64_t block = row / filter->output * filter->input;
    const bool outside = positions[0] == FER_RESIZE_OUTSIDE;
    for (int64_t column = 0; column < filter->width; column++) {
      double sum = outside ? filter->outside : 0;
      for (int64_t tap = 0; !outside && tap < filter->taps; tap++) {
        const int64_t source = ((block + positions[tap]) * filter->width) + column;
        sum += weights[tap] * fer_element(&job->from, source);
      }
      fer_set_element(&job->to, (row * filter->width) + column, representable(job->to.dtype, sum));
    }
  }
}

static fer_operand buffer_after(const fer_call* call, int passes_done) {
  const resize_plan* plan = call->prepared;
  return (fer_operand){.dtype = working_dtype(call->inputs[0].dtype),
                       .data = (char*)call->scratch + plan->buffers[passes_done % 2]};
}

static fer_status resize_run(fer_call* call) {
  const resize_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  const bool bytes = is_byte(input->dtype);
  if (plan->count == 0) {
    fer_cpu_copy_bytes(call->threads, output->data, input->data, fer_operand_bytes(output));
    return FER_OK;
  }
  pass_job job = {.to = bytes ? buffer_after(call, 0) : *input};
  if (bytes) {
    FER_SIMD_SELECT(fer_cast)->to_float[input->dtype](job.to.data, input->data, input->count);
  }
  for (int done = 1; done <= plan->count; done++) {
    job.step = &plan->passes[done - 1];
    job.from = job.to;
    job.to = done < plan->count || bytes ? buffer_after(call, done) : *output;
    const fer_filter* filter = &job.step->filter;
    fer_threads_split(call->threads, job.step->blocks * filter->output,
                      filter->width * (filter->taps + 1),
                      job.to.dtype == FER_FLOAT32 ? float_task : general_task, &job);
  }
  if (bytes) {
    const float lowest = output->dtype == FER_INT8 ? INT8_MIN : 0;
    FER_SIMD_SELECT(fer_resample)->round_to_bytes(output->data, job.to.data, output->count, lowest);
  }
  return FER_OK;
}

const fer_kernel fer_cpu_resize_kernels[] = {
    {.op = "Resize",
     .dtypes = FER_WIDE_FLOATS | FER_INTEGERS,
     .accepts = is_filtered,
     .prepared_size = sizeof(resize_plan),
     .reshape = resize_reshape,
     .run = resize_run},
    {0},
};
