/* Nearest Resize in one pass, for any order of axes. The unchanged axes after the last changed one
 * move as a unit: one element in NCHW, and a whole pixel in NHWC. */
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/resize.h"
#include "core/runtime/call_facts.h"

typedef struct nearest_plan {
  int line_axis; /* the last changed one; -1 if there is none */
  int64_t unit_size;
  bool doubles; /* whether a line is each of the input's floats, twice */
  bool leaves_input;
  int64_t strides[FER_MAX_RANK];  /* of the input, in bytes */
  int64_t* offsets[FER_MAX_RANK]; /* of each output position, or negative; NULL if unchanged */
  char outside[sizeof(fer_cpu_zero_element)];
} nearest_plan;

static bool is_nearest(const fer_node* node) {
  return fer_text_equal(fer_node_string(node, "mode", "nearest"), "nearest");
}

static fer_status tabulate_axis(fer_call* call, const fer_resize* resize, int axis) {
  nearest_plan* plan = call->prepared;
  const int64_t count = resize->axes[axis].output;
  FER_TRY(fer_arena_new(call->arena, count, &plan->offsets[axis]));
  plan->line_axis = axis;
  plan->unit_size = plan->strides[axis];
  plan->doubles = plan->unit_size == sizeof(float) && count % 2 == 0;
  plan->leaves_input = false;
  for (int64_t position = 0; position < count; position++) {
    const int64_t source = fer_resize_nearest(resize, axis, position);
    plan->offsets[axis][position] = source * plan->strides[axis];
    plan->doubles = plan->doubles && source == position / 2;
    plan->leaves_input = plan->leaves_input || source == FER_RESIZE_OUTSIDE;
  }
  return FER_OK;
}

static fer_status nearest_reshape(fer_call* call) {
  const fer_operand* input = &call->inputs[0];
  nearest_plan* plan = call->prepared;
  fer_call_facts facts;
  fer_resize resize;
  FER_TRY(fer_read_resize(fer_call_inference(call, &facts), &resize));
  if (fer_dtype_in(input->dtype, FER_NUMBERS | FER_ONLY(FER_BOOL))) {
    fer_store_double(input->dtype, plan->outside, 0, resize.extrapolation_value);
  }
  plan->line_axis = -1;
  fer_shape_strides(&input->shape, plan->strides);
  for (int axis = 0; axis < input->shape.rank; axis++) {
    plan->strides[axis] *= (int64_t)fer_dtype_size(input->dtype);
    if (fer_resize_changes_axis(&resize, axis)) {
      FER_TRY(tabulate_axis(call, &resize, axis));
    }
  }
  if (plan->line_axis < 0) {
    fer_call_offer_view(call, 0, 0);
  }
  return FER_OK;
}

/* The offset in the input of the line at `position`; negative if it lies outside. */
static int64_t line_offset(const nearest_plan* plan, const int64_t* position) {
  int64_t total = 0;
  for (int axis = 0; axis < plan->line_axis; axis++) {
    const int64_t* offsets = plan->offsets[axis];
    const int64_t offset =
        offsets != NULL ? offsets[position[axis]] : position[axis] * plan->strides[axis];
    if (offset < 0) {
      return offset;
    }
    total += offset;
  }
  return total;
}

static void double_floats(char* to, const char* from, int64_t count) {
  for (int64_t index = 0; index < count; index++) {
    uint32_t bits = 0;
    memcpy(&bits, from + (index * sizeof(bits)), sizeof(bits));
    const uint64_t pair = ((uint64_t)bits << 32) | bits;
    memcpy(to + (index * sizeof(pair)), &pair, sizeof(pair));
  }
}

static void write_line(const fer_call* call, char* to, int64_t offset) {
  const nearest_plan* plan = call->prepared;
  const int64_t count = call->outputs[0].shape.dims[plan->line_axis];
  const int64_t* offsets = plan->offsets[plan->line_axis];
  const char* from = (const char*)call->inputs[0].data + fer_max(offset, 0);
  if (offset >= 0 && plan->doubles) {
    double_floats(to, from, count / 2);
  } else if (offset >= 0 && !plan->leaves_input) {
    fer_cpu_gather_units(to, from, offsets, count, (size_t)plan->unit_size);
  } else {
    const size_t size = fer_dtype_size(call->inputs[0].dtype);
    for (int64_t index = 0; index < count; index++, to += plan->unit_size) {
      if (offset < 0 || offsets[index] < 0) {
        fer_cpu_fill(NULL, to, plan->unit_size / (int64_t)size, size, plan->outside);
      } else {
        memcpy(to, from + offsets[index], (size_t)plan->unit_size);
      }
    }
  }
}

static void nearest_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const nearest_plan* plan = call->prepared;
  const fer_dim* sizes = call->outputs[0].shape.dims;
  const int64_t line_size = sizes[plan->line_axis] * plan->unit_size;
  int64_t position[FER_MAX_RANK];
  int64_t rest = begin;
  for (int axis = plan->line_axis - 1; axis >= 0; axis--) {
    position[axis] = rest % sizes[axis];
    rest /= sizes[axis];
  }
  int64_t previous = 0;
  for (int64_t line = begin; line < end; line++) {
    char* to = (char*)call->outputs[0].data + (line * line_size);
    const int64_t offset = line_offset(plan, position);
    if (line > begin && offset == previous) {
      memcpy(to, to - line_size, (size_t)line_size);
    } else {
      write_line(call, to, offset);
    }
    previous = offset;
    for (int axis = plan->line_axis - 1; axis >= 0 && ++position[axis] == sizes[axis]; axis--) {
      position[axis] = 0;
    }
  }
}

static fer_status nearest_run(fer_call* call) {
  const nearest_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  if (plan->line_axis < 0) {
    fer_cpu_copy_bytes(call->threads, output->data, call->inputs[0].data,
                       fer_operand_bytes(output));
    return FER_OK;
  }
  const int64_t lines = fer_shape_product(&output->shape, 0, plan->line_axis);
  fer_threads_split(call->threads, lines, output->count / lines, nearest_task, call);
  return FER_OK;
}

const fer_kernel fer_cpu_resize_nearest_kernels[] = {
    {.op = "Resize",
     .accepts = is_nearest,
     .prepared_size = sizeof(nearest_plan),
     .reshape = nearest_reshape,
     .run = nearest_run},
    {0},
};
