/* Kernels that fill a tensor with a pattern. */
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/indexing.h"

static fer_status constant_of_shape_run(fer_call* call) {
  const fer_tensor* value = fer_node_tensor(call->node, "value");
  const fer_operand* output = &call->outputs[0];
  if (!fer_dtype_in(output->dtype, FER_PACKED_DTYPES)) {
    fer_cpu_fill(call->threads, output->data, output->count, fer_dtype_size(output->dtype),
                 value != NULL ? value->data : NULL);
    return FER_OK;
  }
  const double number = fer_load_double(value->dtype, value->data, 0);
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t index = 0; index < output->count; index++) {
    fer_store_double(output->dtype, output->data, index, number);
  }
  return FER_OK;
}

static fer_status integer_range_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  /* Unsigned, since the step past the last element may overflow. */
  uint64_t value = (uint64_t)fer_load_integer(output->dtype, call->inputs[0].data, 0);
  const uint64_t delta = (uint64_t)fer_load_integer(output->dtype, call->inputs[2].data, 0);
  for (int64_t index = 0; index < output->count; index++) {
    if (output->dtype == FER_INT64) {
      ((uint64_t*)output->data)[index] = value;
    } else {
      fer_store_integer(output->dtype, output->data, index, (int64_t)value);
    }
    value += delta;
  }
  return FER_OK;
}

static fer_status real_range_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const double start = fer_load_double(output->dtype, call->inputs[0].data, 0);
  const double delta = fer_load_double(output->dtype, call->inputs[2].data, 0);
  for (int64_t index = 0; index < output->count; index++) {
    const double value = index == 0 ? start : start + ((double)index * delta);
    fer_set_element(output, index, value);
  }
  return FER_OK;
}

static int64_t clamp_diagonal(int64_t diagonal) {
  return fer_clamp(diagonal, -FER_MAX_ELEMENTS, FER_MAX_ELEMENTS);
}

static fer_status eye_like_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const int64_t columns = output->shape.dims[1];
  const int64_t diagonal = clamp_diagonal(fer_node_integer(call->node, "k", 0));
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t row = 0; row < output->shape.dims[0]; row++) {
    const int64_t column = row + diagonal;
    if (column >= 0 && column < columns) {
      fer_store_integer(output->dtype, output->data, (row * columns) + column, 1);
    }
  }
  return FER_OK;
}

static fer_status one_hot_run(fer_call* call) {
  const fer_operand* indices = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  const char* values = call->inputs[2].data;
  const size_t size = fer_dtype_size(output->dtype);
  const int axis = fer_checked_axis(call->node, -1, output->shape.rank);
  const int64_t depth = output->shape.dims[axis];
  const int64_t inner = fer_shape_product(&output->shape, axis + 1, output->shape.rank);
  const int64_t lowest = fer_dtype_in(indices->dtype, FER_UNSIGNED_INTEGERS) ? 0 : -depth;
  fer_cpu_fill(call->threads, output->data, output->count, size, values);
  for (int64_t position = 0; position < indices->count; position++) {
    const int64_t index = fer_load_integer(indices->dtype, indices->data, position);
    if (index >= lowest && index < depth) {
      const int64_t row = (position / inner * depth) + (index < 0 ? index + depth : index);
      memcpy((char*)output->data + (((row * inner) + (position % inner)) * size), values + size,
             size);
    }
  }
  return FER_OK;
}

static void trilu_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_operand* output = &call->outputs[0];
  const fer_operand* k = fer_call_input(call, 1);
  const int64_t diagonal = k != NULL ? clamp_diagonal(*(const int64_t*)k->data) : 0;
  const bool upper = fer_node_integer(call->node, "upper", 1) != 0;
  const int64_t rows = output->shape.dims[output->shape.rank - 2];
  const int64_t columns = output->shape.dims[output->shape.rank - 1];
  const size_t size = fer_dtype_size(output->dtype);
  const size_t row_size = (size_t)columns * size;
  for (int64_t row = begin; row < end; row++) {
    char* to = (char*)output->data + (row * row_size);
    const char* from = (const char*)call->inputs[0].data + (row * row_size);
    const int64_t cut = (row % rows) + diagonal + (upper ? 0 : 1);
    const size_t left = (size_t)fer_clamp(cut, 0, columns) * size;
    if (upper) {
      memset(to, 0, left);
      memmove(to + left, from + left, row_size - left);
    } else {
      memmove(to, from, left);
      memset(to + left, 0, row_size - left);
    }
  }
}

static fer_status trilu_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const int64_t columns = output->shape.dims[output->shape.rank - 1];
  fer_threads_split(call->threads, output->count / columns, columns, trilu_task, call);
  return FER_OK;
}

const fer_kernel fer_cpu_filling_kernels[] = {
    {.op = "ConstantOfShape", .run = constant_of_shape_run},
    {.op = "Range", .dtypes = FER_SIGNED_INTEGERS, .run = integer_range_run},
    {.op = "Range", .dtypes = FER_FLOATS, .run = real_range_run},
    {.op = "EyeLike", .run = eye_like_run},
    {.op = "OneHot", .run = one_hot_run},
    {.op = "Trilu",
     .dtypes = FER_UNPACKED_DTYPES,
     .in_place_inputs = FER_INPUT(0),
     .run = trilu_run},
    {0},
};
