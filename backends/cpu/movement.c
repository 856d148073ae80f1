/* Kernels that report a shape, or move elements in a regular pattern. */
#include "backends/cpu/copy.h"
#include "backends/cpu/families.h"
#include "core/ops/indexing.h"
#include "core/ops/reshaping.h"
#include "core/runtime/call_facts.h"

enum { MANY_ROWS = 64 };

static fer_status shape_run(fer_call* call) {
  const fer_shape* shape = &call->inputs[0].shape;
  int64_t* output = call->outputs[0].data;
  int begin = 0;
  int end = 0;
  fer_shape_node_range(call->node, shape->rank, &begin, &end);
  for (int axis = begin; axis < end; axis++) {
    output[axis - begin] = shape->dims[axis];
  }
  return FER_OK;
}

static fer_status size_run(fer_call* call) {
  *(int64_t*)call->outputs[0].data = call->inputs[0].count;
  return FER_OK;
}

static fer_status view_reshape(fer_call* call) {
  fer_call_offer_view(call, 0, 0);
  return FER_OK;
}

static fer_status view_run(fer_call* call) {
  fer_cpu_copy_bytes(call->threads, call->outputs[0].data, call->inputs[0].data,
                     fer_operand_bytes(&call->outputs[0]));
  return FER_OK;
}

static fer_status strided_reshape(fer_call* call) {
  fer_copy* copy = call->prepared;
  FER_TRY(fer_call_describe_copy(call, copy));
  fer_call_reads_part(call);
  if (fer_copy_is_contiguous(copy)) {
    fer_call_offer_view(call, 0, fer_dtype_bytes(call->inputs[0].dtype, copy->from_offset));
  }
  return FER_OK;
}

static fer_status strided_run(fer_call* call) {
  fer_cpu_copy(call->threads, call->prepared, fer_dtype_size(call->inputs[0].dtype),
               call->outputs[0].data, call->inputs[0].data);
  return FER_OK;
}

/* A whole, seen as rows that are each cut into the same parts. */
typedef struct partition {
  int64_t rows;
  int64_t width;
  int64_t element_size;
} partition;

static partition* prepare_partition(fer_call* call, const fer_operand* whole) {
  const fer_shape* shape = &whole->shape;
  const int axis = fer_checked_axis(call->node, 0, shape->rank);
  partition* parts = call->prepared;
  parts->rows = fer_shape_product(shape, 0, axis);
  parts->width = fer_shape_product(shape, axis, shape->rank);
  parts->element_size = (int64_t)fer_dtype_size(whole->dtype);
  return parts;
}

static void copy_part(fer_call* call, void* to, int64_t to_stride, const void* from,
                      int64_t from_stride, int64_t width) {
  const partition* parts = call->prepared;
  const size_t size = (size_t)parts->element_size;
  if (parts->rows == 1) {
    fer_cpu_copy_bytes(call->threads, to, from, (size_t)width * size);
  } else {
    fer_copy copy;
    fer_copy_of_rows(&copy, parts->rows, width, from_stride, to_stride);
    fer_cpu_copy(call->threads, &copy, size, to, from);
  }
}

static fer_status concat_reshape(fer_call* call) {
  const partition* parts = prepare_partition(call, &call->outputs[0]);
  size_t offset = 0;
  for (int index = 0; parts->rows == 1 && index < call->input_count; index++) {
    fer_call_offer_part(call, index, offset);
    offset += fer_operand_bytes(&call->inputs[index]);
  }
  return FER_OK;
}

static void concatenate_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const partition* parts = call->prepared;
  const int64_t size = parts->element_size;
  char* to = (char*)call->outputs[0].data + (begin * parts->width * size);
  for (int index = 0; index < call->input_count; index++) {
    const int64_t width = call->inputs[index].count / parts->rows;
    fer_copy copy;
    fer_copy_of_rows(&copy, end - begin, width, width, parts->width);
    copy.from_offset = begin * width;
    fer_cpu_copy(NULL, &copy, (size_t)size, to, call->inputs[index].data);
    to += width * size;
  }
}

/* With many rows, a thread does all the parts of its own, and shares no lines with another. */
static fer_status concat_run(fer_call* call) {
  const partition* parts = call->prepared;
  if (parts->rows >= MANY_ROWS) {
    fer_threads_split(call->threads, parts->rows, 2 * parts->width, concatenate_rows, call);
    return FER_OK;
  }
  char* to = call->outputs[0].data;
  for (int index = 0; index < call->input_count; index++) {
    const int64_t width = call->inputs[index].count / parts->rows;
    copy_part(call, to, parts->width, call->inputs[index].data, width, width);
    to += width * parts->element_size;
  }
  return FER_OK;
}

typedef struct split_plan {
  partition parts;
  int64_t* offsets; /* in bytes, of each output in a row */
} split_plan;

static fer_status split_reshape(fer_call* call) {
  const fer_shape* shape = &call->inputs[0].shape;
  const partition* parts = prepare_partition(call, &call->inputs[0]);
  const int64_t whole = shape->dims[fer_checked_axis(call->node, 0, shape->rank)];
  split_plan* plan = call->prepared;
  FER_TRY(fer_arena_new(call->arena, call->output_count, &plan->offsets));
  int64_t offset = 0;
  for (int index = 0; index < call->output_count; index++) {
    plan->offsets[index] = offset;
    if (parts->rows == 1 && fer_call_output(call, index) != NULL) {
      fer_call_offer_view(call, index, (size_t)offset);
    }
    offset +=
        fer_call_split_length(call, index, whole) * (parts->width / whole) * parts->element_size;
  }
  return FER_OK;
}

static fer_status split_run(fer_call* call) {
  const split_plan* plan = call->prepared;
  const char* from = call->inputs[0].data;
  for (int index = 0; index < call->output_count; index++) {
    const fer_operand* output = fer_call_output(call, index);
    if (output != NULL) {
      const int64_t width = output->count / plan->parts.rows;
      copy_part(call, output->data, width, from + plan->offsets[index], plan->parts.width, width);
    }
  }
  return FER_OK;
}

#define VIEW_KERNEL(type) {.op = (type), .reshape = view_reshape, .run = view_run}

#define STRIDED_KERNEL(type)          \
  {.op = (type),                      \
   .dtypes = FER_UNPACKED_DTYPES,     \
   .prepared_size = sizeof(fer_copy), \
   .reshape = strided_reshape,        \
   .run = strided_run}

const fer_kernel fer_cpu_movement_kernels[] = {
    {.op = "Shape", .run = shape_run},
    {.op = "Size", .run = size_run},
    VIEW_KERNEL("Reshape"),
    VIEW_KERNEL("Flatten"),
    VIEW_KERNEL("Squeeze"),
    VIEW_KERNEL("Unsqueeze"),
    STRIDED_KERNEL("Transpose"),
    STRIDED_KERNEL("Slice"),
    STRIDED_KERNEL("Expand"),
    STRIDED_KERNEL("Tile"),
    STRIDED_KERNEL("DepthToSpace"),
    STRIDED_KERNEL("SpaceToDepth"),
    {.op = "Concat",
     .dtypes = FER_UNPACKED_DTYPES,
     .prepared_size = sizeof(partition),
     .reshape = concat_reshape,
     .run = concat_run},
    {.op = "Split",
     .dtypes = FER_UNPACKED_DTYPES,
     .prepared_size = sizeof(split_plan),
     .reshape = split_reshape,
     .run = split_run},
    {0},
};
