/* Linear and cubic Resize, as one pass for each changed axis. Types other than float32 are filtered
 * in float64 and rounded once. */
#include "core/ops/resize.h"

#include <math.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/runtime/call_facts.h"

/* Filters the middle axis of [outer, input, inner] into [outer, output, inner]. */
typedef struct pass {
  int64_t outer;
  int64_t input;
  int64_t output;
  int64_t inner;
  int64_t taps;
  int64_t* positions; /* [output, taps] */
  double* weights;
  float* float_weights;
  double outside;
} pass;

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
  *step = (pass){.outer = fer_shape_product(shape, 0, axis),
                 .input = shape->dims[axis],
                 .output = resize->axes[axis].output,
                 .inner = fer_shape_product(shape, axis + 1, shape->rank),
                 .taps = fer_resize_tap_count(resize, axis),
                 .outside = resize->extrapolation_value};
  const int64_t count = step->output * step->taps;
  FER_TRY(fer_arena_new(arena, count, &step->positions));
  FER_TRY(fer_arena_new(arena, count, &step->weights));
  FER_TRY(fer_arena_new(arena, count, &step->float_weights));
  for (int64_t position = 0; position < step->output; position++) {
    const int64_t first = position * step->taps;
    fer_resize_taps(resize, axis, position, step->positions + first, step->weights + first);
  }
  fer_convert(FER_FLOAT32, step->float_weights, FER_FLOAT64, step->weights, count);
  return FER_OK;
}

static fer_dtype working_dtype(const fer_call* call) {
  return call->inputs[0].dtype == FER_FLOAT32 ? FER_FLOAT32 : FER_FLOAT64;
}

static fer_status resize_reshape(fer_call* call) {
  resize_plan* plan = call->prepared;
  fer_shape shape = call->inputs[0].shape;
  fer_call_facts facts;
  fer_resize resize;
  FER_TRY(fer_read_resize(fer_call_inference(call, &facts), &resize));
  int axes[FER_MAX_RANK];
  plan->count = order_axes(&resize, shape.rank, axes);
  FER_TRY(fer_arena_new(call->arena, plan->count, &plan->passes));
  int64_t needed[2] = {0, 0};
  for (int index = 0; index < plan->count; index++) {
    FER_TRY(prepare_pass(call->arena, &resize, axes[index], &shape, &plan->passes[index]));
    shape.dims[axes[index]] = plan->passes[index].output;
    if (index < plan->count - 1) {
      needed[index % 2] = fer_max(needed[index % 2], fer_shape_count(&shape));
    }
  }
  if (plan->count == 0) {
    fer_call_offer_view(call, 0, 0);
  }
  const size_t size = fer_dtype_size(working_dtype(call));
  FER_TRY(fer_call_reserve_scratch(call, needed[0], size, &plan->buffers[0]));
  return fer_call_reserve_scratch(call, needed[1], size, &plan->buffers[1]);
}

/* Inlined with a constant number of taps for the common filter. */
static inline void filter_elements(const pass* step, float* restrict to, const float* from,
                                   int64_t begin, int64_t end, int64_t taps) {
  for (int64_t position = begin; position < end; position++) {
    const int64_t* positions = step->positions + (position * taps);
    const float* weights = step->float_weights + (position * taps);
    float sum = (float)step->outside;
    if (positions[0] != FER_RESIZE_OUTSIDE) {
      sum = weights[0] * from[positions[0]];
      for (int64_t tap = 1; tap < taps; tap++) {
        sum += weights[tap] * from[positions[tap]];
      }
    }
    to[position] = sum;
  }
}

/* Taps come in pairs. */
static inline void filter_row(const pass* step, float* restrict to, const float* from,
                              int64_t position) {
  const int64_t* positions = step->positions + (position * step->taps);
  const float* weights = step->float_weights + (position * step->taps);
  const int64_t inner = step->inner;
  if (positions[0] == FER_RESIZE_OUTSIDE) {
    fer_cpu_fill(NULL, to, inner, sizeof(float), &(float){(float)step->outside});
    return;
  }
  for (int64_t tap = 0; tap < step->taps; tap += 2) {
    const float* first = from + (positions[tap] * inner);
    const float* second = from + (positions[tap + 1] * inner);
    const float first_weight = weights[tap];
    const float second_weight = weights[tap + 1];
    if (tap == 0) {
      for (int64_t index = 0; index < inner; index++) {
        to[index] = (first_weight * first[index]) + (second_weight * second[index]);
      }
    } else {
      for (int64_t index = 0; index < inner; index++) {
        to[index] += (first_weight * first[index]) + (second_weight * second[index]);
      }
    }
  }
}

static void float_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pass_job* job = context;
  const pass* step = job->step;
  for (int64_t block = begin / step->output; block * step->output < end; block++) {
    const float* from = (const float*)job->from.data + (block * step->input * step->inner);
    float* to = (float*)job->to.data + (block * step->output * step->inner);
    const int64_t first = fer_max(begin - (block * step->output), 0);
    const int64_t last = fer_min(end - (block * step->output), step->output);
    if (step->inner > 1) {
      for (int64_t position = first; position < last; position++) {
        filter_row(step, to + (position * step->inner), from, position);
      }
    } else if (step->taps == 2) {
      filter_elements(step, to, from, first, last, 2);
    } else {
      filter_elements(step, to, from, first, last, step->taps);
    }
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
  const pass* step = job->step;
  for (int64_t row = begin; row < end; row++) {
    const int64_t* positions = step->positions + (row % step->output * step->taps);
    const double* weights = step->weights + (row % step->output * step->taps);
    const int64_t block = row / step->output * step->input;
    const bool outside = positions[0] == FER_RESIZE_OUTSIDE;
    for (int64_t index = 0; index < step->inner; index++) {
      double sum = outside ? step->outside : 0;
      for (int64_t tap = 0; !outside && tap < step->taps; tap++) {
        const int64_t source = ((block + positions[tap]) * step->inner) + index;
        sum += weights[tap] * fer_element(&job->from, source);
      }
      fer_set_element(&job->to, (row * step->inner) + index, representable(job->to.dtype, sum));
    }
  }
}

static fer_status resize_run(fer_call* call) {
  const resize_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  if (plan->count == 0) {
    fer_cpu_copy_bytes(call->threads, output->data, call->inputs[0].data,
                       fer_operand_bytes(output));
  }
  pass_job job = {.to = call->inputs[0]};
  for (int index = 0; index < plan->count; index++) {
    job.step = &plan->passes[index];
    job.from = job.to;
    job.to = *output;
    if (index < plan->count - 1) {
      job.to = (fer_operand){.dtype = working_dtype(call),
                             .data = (char*)call->scratch + plan->buffers[index % 2]};
    }
    fer_threads_split(call->threads, job.step->outer * job.step->output,
                      job.step->inner * (job.step->taps + 1),
                      output->dtype == FER_FLOAT32 ? float_task : general_task, &job);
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
