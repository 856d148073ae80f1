#include "backends/cpu/slices.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/ops/control.h"
#include "core/ops/rules.h"

/* Packed elements are merged into `to`, whose bytes must be defined. */
static void copy_run(fer_dtype dtype, uint8_t* to, int64_t to_index, const uint8_t* from,
                     int64_t from_index, int64_t count) {
  const int64_t bits = fer_dtype_bits(dtype);
  if (bits % 8 == 0) {
    memcpy(to + (to_index * bits / 8), from + (from_index * bits / 8), (size_t)(count * bits / 8));
    return;
  }
  for (int64_t bit = 0; bit < count * bits; bit++) {
    const int64_t source = (from_index * bits) + bit;
    const int64_t target = (to_index * bits) + bit;
    const unsigned value = (from[source / 8] >> (source % 8)) & 1U;
    to[target / 8] = (uint8_t)((to[target / 8] & ~(1U << (target % 8))) | (value << (target % 8)));
  }
}

fer_status fer_slice_new(fer_pool* pool, const fer_operand* source, int axis, int64_t begin,
                         int64_t length, const fer_shape* shape, fer_value** out_slice) {
  fer_tensor* slice = NULL;
  FER_TRY(fer_tensor_new(pool, FER_FOR_ACTIVATIONS, source->dtype, shape, &slice));
  if (fer_dtype_in(source->dtype, FER_PACKED_DTYPES)) {
    memset(slice->data, 0, fer_tensor_bytes(slice));
  }
  const int64_t inner = fer_shape_product(&source->shape, axis + 1, source->shape.rank);
  const int64_t run = length * inner;
  for (int64_t row = 0; row * run < slice->count; row++) {
    copy_run(source->dtype, slice->data, row * run, source->data,
             ((row * source->shape.dims[axis]) + begin) * inner, run);
  }
  *out_slice = &slice->value;
  return FER_OK;
}

void fer_slice_scatter(fer_dtype dtype, void* to, int64_t to_index, int64_t stride,
                       const void* from, int64_t from_index, int64_t rows, int64_t run) {
  for (int64_t row = 0; row < rows && run > 0; row++) {
    copy_run(dtype, to, to_index + (row * stride), from, from_index + (row * run), run);
  }
}

static fer_status grow_stack(fer_call* call, fer_stack* stack, int64_t capacity,
                             const fer_tensor* tensor) {
  int64_t count = 0;
  if (!fer_checked_multiply(capacity, tensor->count, &count) || count > FER_MAX_ELEMENTS) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "%lld results of shape %s are too many",
                         (long long)capacity, fer_shape_text(&tensor->shape).chars);
  }
  void* data = NULL;
  FER_TRY(fer_allocate(fer_call_pool(call), fer_dtype_bytes(tensor->dtype, count),
                       FER_FOR_ACTIVATIONS, &data));
  if (stack->data != NULL) {
    memcpy(data, stack->data, fer_dtype_bytes(tensor->dtype, stack->capacity * tensor->count));
  }
  fer_free(stack->data);
  *stack = (fer_stack){.data = data, .capacity = capacity, .shape = tensor->shape};
  return FER_OK;
}

fer_status fer_stack_put(fer_call* call, fer_stack* stack, int64_t position, int64_t expected,
                         const fer_tensor* tensor) {
  if (stack->capacity > 0 && !fer_shapes_equal(&stack->shape, &tensor->shape)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "a scan output must keep its shape, but went from %s to %s",
                         fer_shape_text(&stack->shape).chars, fer_shape_text(&tensor->shape).chars);
  }
  if (position >= stack->capacity) {
    const int64_t capacity = position < expected ? expected : position + (position / 2) + 1;
    FER_TRY(grow_stack(call, stack, capacity, tensor));
  }
  copy_run(tensor->dtype, stack->data, position * tensor->count, tensor->data, 0, tensor->count);
  return FER_OK;
}

static fer_shape shape_of_no_results(const fer_shape* expected, int64_t axis) {
  fer_shape shape = *expected;
  if (shape.rank == FER_RANK_UNKNOWN) {
    shape = fer_shape_of_rank((int)fer_min(axis < 0 ? -(axis + 1) : axis, FER_MAX_RANK));
  }
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = fer_dim_is_known(shape.dims[i]) ? shape.dims[i] : 0;
  }
  return shape;
}

fer_status fer_stack_output(fer_call* call, const fer_stack* stack, int index,
                            const fer_shape* expected, const fer_shape* counts, int64_t axis) {
  if (fer_node_output(call->node, index) == NULL) {
    return FER_OK;
  }
  const fer_shape slice = stack->capacity > 0 ? stack->shape : shape_of_no_results(expected, axis);
  int first = 0;
  FER_TRY(fer_resolve_axis(call->node, axis, slice.rank + 1, &first));
  fer_shape shape = slice;
  for (int i = 0; i < counts->rank; i++) {
    FER_TRY(fer_shape_insert_axis(call->node, &shape, first + i, counts->dims[i]));
  }
  FER_TRY(fer_call_create_output(call, index, &shape));
  const fer_operand* output = &call->outputs[index];
  if (stack->capacity == 0 || fer_dtype_in(output->dtype, FER_PACKED_DTYPES)) {
    memset(output->data, 0, fer_operand_bytes(output));
  }
  if (stack->capacity == 0 || output->count == 0) {
    return FER_OK;
  }
  const int64_t count = fer_shape_count(counts);
  const int64_t rows = fer_shape_product(&slice, 0, first);
  const int64_t run = fer_shape_product(&slice, first, slice.rank);
  for (int64_t i = 0; i < count; i++) {
    fer_slice_scatter(output->dtype, output->data, i * run, count * run, stack->data,
                      i * rows * run, rows, run);
  }
  return FER_OK;
}

fer_status fer_call_give_output(fer_call* call, int index, fer_status status, void* value) {
  if (status == FER_OK) {
    status = fer_call_set_output(call, index, value);
  }
  fer_release(value);
  return status;
}
