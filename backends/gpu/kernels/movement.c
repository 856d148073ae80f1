/* Operators that move elements in a regular pattern, or fill a tensor with one. */
#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/graph/convert.h"
#include "core/ops/indexing.h"
#include "core/runtime/call_facts.h"
#include "shaders/one_hot.h"
#include "shaders/range.h"
#include "shaders/reverse.h"
#include "shaders/triangle.h"

static fer_binding offered_output(int index, int64_t rows, int64_t shift) {
  fer_binding binding = fer_bind_output(index);
  binding.offered = rows == 1;
  binding.shift = shift;
  return binding;
}

static fer_status reshape_strided(fer_call* call) {
  fer_copy copy;
  FER_TRY(fer_call_describe_copy(call, &copy));
  if (fer_copy_is_contiguous(&copy)) {
    fer_call_offer_view(call, 0, fer_dtype_bytes(call->inputs[0].dtype, copy.from_offset));
  }
  return fer_gpu_copy(call, fer_bind_output(0), fer_bind_input(0), &copy);
}

static fer_status reshape_concat(fer_call* call) {
  const fer_operand* whole = &call->outputs[0];
  const int axis = fer_checked_axis(call->node, 0, whole->shape.rank);
  const int64_t rows = fer_shape_product(&whole->shape, 0, axis);
  int64_t offset = 0;
  for (int index = 0; index < call->input_count; index++) {
    const int64_t width = call->inputs[index].count / rows;
    const size_t bytes = fer_dtype_bytes(whole->dtype, offset);
    if (rows == 1) {
      fer_call_offer_part(call, index, bytes);
    }
    fer_copy copy;
    fer_copy_of_rows(&copy, rows, width, width, whole->count / rows);
    copy.to_offset = offset;
    FER_TRY(
        fer_gpu_copy(call, offered_output(0, rows, -(int64_t)bytes), fer_bind_input(index), &copy));
    offset += width;
  }
  return FER_OK;
}

static fer_status reshape_split(fer_call* call) {
  const fer_operand* whole = &call->inputs[0];
  const int axis = fer_checked_axis(call->node, 0, whole->shape.rank);
  const int64_t rows = fer_shape_product(&whole->shape, 0, axis);
  const int64_t inner = fer_shape_product(&whole->shape, axis + 1, whole->shape.rank);
  int64_t offset = 0;
  for (int index = 0; index < call->output_count; index++) {
    const int64_t width = fer_call_split_length(call, index, whole->shape.dims[axis]) * inner;
    if (fer_call_output(call, index) != NULL) {
      const size_t bytes = fer_dtype_bytes(whole->dtype, offset);
      if (rows == 1) {
        fer_call_offer_view(call, index, bytes);
      }
      fer_copy copy;
      fer_copy_of_rows(&copy, rows, width, whole->count / rows, width);
      copy.from_offset = offset;
      FER_TRY(fer_gpu_copy(call, offered_output(index, rows, (int64_t)bytes), fer_bind_input(0),
                           &copy));
    }
    offset += width;
  }
  return FER_OK;
}

static fer_status reshape_constant_of_shape(fer_call* call) {
  const fer_tensor* value = fer_node_tensor(call->node, "value");
  const fer_dtype dtype = fer_edge_dtype(fer_node_output(call->node, 0));
  uint64_t bits = 0;
  if (value != NULL) {
    memcpy(&bits, value->data, fer_dtype_size(dtype));
  }
  fer_binding filler;
  FER_TRY(fer_gpu_share_table(call, &bits, sizeof bits, &filler));
  filler.dtype = dtype;
  fer_copy copy = {0};
  fer_copy_add_axis(&copy, call->outputs[0].count, 0, 1);
  return fer_gpu_copy(call, fer_bind_output(0), filler, &copy);
}

static bool gives_movable(const fer_node* node) {
  const fer_edge* output = fer_node_output(node, 0);
  return output != NULL && fer_dtype_in(fer_edge_dtype(output), FER_GPU_MOVABLE) &&
         fer_gpu_fits_buffers(node);
}

/* The bits of a float, or of a 64-bit integer. */
static void read_scalar(const fer_operand* scalar, uint32_t* out_words) {
  const fer_dtype dtype = fer_dtype_in(scalar->dtype, FER_FLOATS) ? FER_FLOAT32 : FER_INT64;
  fer_convert(dtype, out_words, scalar->dtype, scalar->data, 1);
}

static fer_status reshape_range(fer_call* call) {
  const int64_t count = call->outputs[0].count;
  fer_range_job job = {
      .grid = fer_grid_of_items(call, count), .y = fer_bind_output(0), .count = (uint32_t)count};
  read_scalar(&call->inputs[0], job.start);
  read_scalar(&call->inputs[2], job.delta);
  return fer_launch_range(call, &job);
}

static fer_status reshape_trilu(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  fer_triangle_job job = {.grid = fer_grid_of_items(call, output->count),
                          .x = fer_bind_input(0),
                          .diagonal = fer_bind_input(1),
                          .y = fer_bind_output(0),
                          .count = (uint32_t)output->count,
                          .rows = (uint32_t)output->shape.dims[output->shape.rank - 2],
                          .columns = (uint32_t)output->shape.dims[output->shape.rank - 1],
                          .upper = fer_node_integer(call->node, "upper", 1) != 0};
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_triangle(call, &job);
}

static fer_status reshape_reverse_sequence(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const int batch_axis = (int)fer_node_integer(call->node, "batch_axis", 1);
  const int time_axis = 1 - batch_axis;
  const fer_shape* shape = &output->shape;
  fer_reverse_job job = {
      .grid = fer_grid_of_items(call, output->count),
      .fault.kind = FER_BIND_FAULT,
      .x = fer_bind_input(0),
      .lengths = fer_bind_input(1),
      .y = fer_bind_output(0),
      .reporter = (uint32_t)call->node->step_index + 1,
      .count = (uint32_t)output->count,
      .batches = (uint32_t)shape->dims[batch_axis],
      .batch_stride = (uint32_t)fer_shape_product(shape, batch_axis + 1, shape->rank),
      .steps = (uint32_t)shape->dims[time_axis],
      .step_stride = (uint32_t)fer_shape_product(shape, time_axis + 1, shape->rank)};
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_reverse(call, &job);
}

static fer_status reshape_one_hot(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const int axis = fer_checked_axis(call->node, -1, output->shape.rank);
  fer_one_hot_job job = {
      .grid = fer_grid_of_items(call, output->count),
      .x = fer_bind_input(2),
      .indices = fer_bind_input(0),
      .y = fer_bind_output(0),
      .count = (uint32_t)output->count,
      .depth = (uint32_t)output->shape.dims[axis],
      .inner = (uint32_t)fer_shape_product(&output->shape, axis + 1, output->shape.rank)};
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_one_hot(call, &job);
}

static bool accepts_one_hot(const fer_node* node) {
  return gives_movable(node) && fer_gpu_fits_bindings(node);
}

#define MOVE(type, function) \
  {.op = (type), .dtypes = FER_GPU_MOVABLE, .accepts = fer_gpu_fits_buffers, .reshape = (function)}

const fer_kernel fer_gpu_movement_kernels[] = {
    MOVE("Reshape", fer_gpu_view),
    MOVE("Flatten", fer_gpu_view),
    MOVE("Squeeze", fer_gpu_view),
    MOVE("Unsqueeze", fer_gpu_view),
    MOVE("Transpose", reshape_strided),
    MOVE("Slice", reshape_strided),
    MOVE("Expand", reshape_strided),
    MOVE("Tile", reshape_strided),
    MOVE("DepthToSpace", reshape_strided),
    MOVE("SpaceToDepth", reshape_strided),
    MOVE("Concat", reshape_concat),
    MOVE("Split", reshape_split),
    {.op = "ConstantOfShape", .accepts = gives_movable, .reshape = reshape_constant_of_shape},
    {.op = "OneHot",
     .dtypes = FER_GPU_NUMBERS,
     .accepts = accepts_one_hot,
     .reshape = reshape_one_hot},
    {.op = "ReverseSequence",
     .dtypes = FER_GPU_MOVABLE,
     .accepts = fer_gpu_fits_bindings,
     .reshape = reshape_reverse_sequence},
    {.op = "Range",
     .dtypes = FER_GPU_NUMBERS,
     .accepts = fer_gpu_fits_bindings,
     .reshape = reshape_range},
    {.op = "Trilu",
     .dtypes = FER_GPU_MOVABLE,
     .accepts = fer_gpu_fits_bindings,
     .in_place_inputs = FER_INPUT(0),
     .reshape = reshape_trilu},
    {0},
};
