/* Sequences and optionals. Sequences share their tensors, since values never change. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/slices.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/control.h"
#include "core/ops/rules.h"

static const fer_sequence* input_sequence(const fer_call* call) {
  return fer_as_sequence(call->inputs[0].value);
}

static fer_status new_sequence(const fer_call* call, int64_t count, fer_sequence** out_sequence) {
  if ((uint64_t)count > SIZE_MAX) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "%lld tensors are too many for a sequence",
                         (long long)count);
  }
  return fer_sequence_new(fer_call_pool(call), FER_KIND_SEQUENCE,
                          fer_edge_dtype(call->node->outputs[0]), (size_t)count, out_sequence);
}

static fer_status output_scalar(fer_call* call, int64_t value) {
  FER_TRY(fer_call_create_output(call, 0, &(fer_shape){0}));
  fer_store_integer(call->outputs[0].dtype, call->outputs[0].data, 0, value);
  return FER_OK;
}

/* Gives a position of at most `last`, which is also the default. */
static fer_status read_position(const fer_call* call, int index, int64_t last,
                                size_t* out_position) {
  const int64_t count = (int64_t)input_sequence(call)->count;
  const fer_operand* input = fer_call_input(call, index);
  if (input != NULL && input->count != 1) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "the position must have one element, not shape %s",
                         fer_shape_text(&input->shape).chars);
  }
  const int64_t position = input != NULL ? fer_load_integer(input->dtype, input->data, 0) : last;
  if (position < -count || position > last) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "position %lld is out of range for a sequence of %lld tensors",
                         (long long)position, (long long)count);
  }
  *out_position = (size_t)(position < 0 ? position + count : position);
  return FER_OK;
}

static fer_status construct_run(fer_call* call) {
  fer_sequence* result = NULL;
  FER_TRY(new_sequence(call, call->input_count, &result));
  for (int i = 0; i < call->input_count; i++) {
    result->items[i] = fer_retain(call->inputs[i].value);
  }
  return fer_call_give_output(call, 0, FER_OK, result);
}

static fer_status at_run(fer_call* call) {
  const fer_sequence* sequence = input_sequence(call);
  size_t position = 0;
  FER_TRY(read_position(call, 1, (int64_t)sequence->count - 1, &position));
  return fer_call_set_output(call, 0, sequence->items[position]);
}

static fer_status insert_run(fer_call* call) {
  const fer_sequence* sequence = input_sequence(call);
  size_t position = 0;
  FER_TRY(read_position(call, 2, (int64_t)sequence->count, &position));
  fer_sequence* result = NULL;
  FER_TRY(new_sequence(call, (int64_t)sequence->count + 1, &result));
  for (size_t i = 0; i < sequence->count; i++) {
    result->items[i + (i >= position)] = fer_retain(sequence->items[i]);
  }
  result->items[position] = fer_retain(call->inputs[1].value);
  return fer_call_give_output(call, 0, FER_OK, result);
}

static fer_status erase_run(fer_call* call) {
  const fer_sequence* sequence = input_sequence(call);
  size_t position = 0;
  FER_TRY(read_position(call, 1, (int64_t)sequence->count - 1, &position));
  fer_sequence* result = NULL;
  FER_TRY(new_sequence(call, (int64_t)sequence->count - 1, &result));
  for (size_t i = 0; i < result->count; i++) {
    result->items[i] = fer_retain(sequence->items[i + (i >= position)]);
  }
  return fer_call_give_output(call, 0, FER_OK, result);
}

static fer_status length_run(fer_call* call) {
  return output_scalar(call, (int64_t)input_sequence(call)->count);
}

/* ---- SplitToSequence ---- */

static int64_t part_length(const fer_operand* split, int64_t part) {
  if (split == NULL) {
    return 1;
  }
  return fer_load_integer(split->dtype, split->data, split->shape.rank == 0 ? 0 : part);
}

static fer_status count_parts(const fer_call* call, int64_t size, int64_t* out_count) {
  const fer_operand* split = fer_call_input(call, 1);
  if (split == NULL || split->shape.rank == 0) {
    const int64_t length = part_length(split, 0);
    if (length < 1) {
      return fer_node_fail(call->node, FER_INVALID_INPUT, "split must be positive, not %lld",
                           (long long)length);
    }
    *out_count = fer_divide_up(size, length);
    return FER_OK;
  }
  int64_t left = split->shape.rank == 1 ? size : -1;
  for (int64_t part = 0; part < split->count && left >= 0; part++) {
    const int64_t length = part_length(split, part);
    left = length < 0 ? -1 : left - length;
  }
  if (left != 0) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "split must be a scalar, or a list of sizes that add up to %lld",
                         (long long)size);
  }
  *out_count = split->count;
  return FER_OK;
}

static fer_status split_into(const fer_call* call, int axis, fer_sequence* result) {
  const fer_operand* input = &call->inputs[0];
  const fer_operand* split = fer_call_input(call, 1);
  const bool keep_axis = split != NULL || fer_node_integer(call->node, "keepdims", 1) != 0;
  int64_t begin = 0;
  for (size_t part = 0; part < result->count; part++) {
    const int64_t length =
        fer_min(part_length(split, (int64_t)part), input->shape.dims[axis] - begin);
    fer_shape shape = input->shape;
    shape.dims[axis] = length;
    if (!keep_axis) {
      shape = fer_shape_without_axis(&shape, axis);
    }
    FER_TRY(fer_slice_new(fer_call_pool(call), input, axis, begin, length, &shape,
                          &result->items[part]));
    begin += length;
  }
  return FER_OK;
}

static fer_status split_run(fer_call* call) {
  const fer_shape* shape = &call->inputs[0].shape;
  int axis = 0;
  FER_TRY(
      fer_resolve_axis(call->node, fer_node_integer(call->node, "axis", 0), shape->rank, &axis));
  int64_t count = 0;
  FER_TRY(count_parts(call, shape->dims[axis], &count));
  fer_sequence* result = NULL;
  FER_TRY(new_sequence(call, count, &result));
  return fer_call_give_output(call, 0, split_into(call, axis, result), result);
}

/* ---- ConcatFromSequence ---- */

static fer_status joined_shape(const fer_call* call, bool new_axis, fer_shape* out_shape,
                               int* out_axis) {
  const fer_sequence* sequence = input_sequence(call);
  if (sequence->count == 0) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "the sequence is empty");
  }
  const fer_shape* first = &fer_as_tensor(sequence->items[0])->shape;
  FER_TRY(fer_resolve_axis(call->node, fer_node_integer(call->node, "axis", 0),
                           first->rank + new_axis, out_axis));
  int64_t total = 0;
  for (size_t i = 0; i < sequence->count; i++) {
    const fer_shape* shape = &fer_as_tensor(sequence->items[i])->shape;
    fer_shape wanted = *first;
    if (!new_axis && shape->rank == first->rank) {
      wanted.dims[*out_axis] = shape->dims[*out_axis];
      total = fer_min(total + shape->dims[*out_axis], FER_MAX_ELEMENTS + 1);
    }
    if (!fer_shapes_equal(shape, &wanted)) {
      return fer_node_fail(call->node, FER_INVALID_INPUT, "cannot join %s and %s on axis %d",
                           fer_shape_text(first).chars, fer_shape_text(shape).chars, *out_axis);
    }
  }
  *out_shape = *first;
  if (new_axis) {
    return fer_shape_insert_axis(call->node, out_shape, *out_axis, (int64_t)sequence->count);
  }
  out_shape->dims[*out_axis] = total;
  return FER_OK;
}

static fer_status concat_run(fer_call* call) {
  fer_shape shape;
  int axis = 0;
  FER_TRY(joined_shape(call, fer_node_integer(call->node, "new_axis", 0) != 0, &shape, &axis));
  FER_TRY(fer_call_create_output(call, 0, &shape));
  const fer_operand* output = &call->outputs[0];
  if (fer_dtype_in(output->dtype, FER_PACKED_DTYPES)) {
    memset(output->data, 0, fer_operand_bytes(output));
  }
  const fer_sequence* sequence = input_sequence(call);
  const int64_t rows = fer_shape_product(&shape, 0, axis);
  int64_t offset = 0;
  for (size_t i = 0; i < sequence->count && output->count > 0; i++) {
    const fer_tensor* part = fer_as_tensor(sequence->items[i]);
    fer_slice_scatter(output->dtype, output->data, offset, output->count / rows, part->data, 0,
                      rows, part->count / rows);
    offset += part->count / rows;
  }
  return FER_OK;
}

/* ---- Optionals ---- */

static bool has_element(const fer_call* call) {
  return fer_node_input(call->node, 0) != NULL && call->inputs[0].value->kind != FER_KIND_NOTHING;
}

static fer_status optional_run(fer_call* call) {
  if (has_element(call)) {
    return fer_call_set_output(call, 0, call->inputs[0].value);
  }
  fer_value* nothing = NULL;
  FER_TRY(fer_nothing_new(fer_call_pool(call), &nothing));
  return fer_call_give_output(call, 0, FER_OK, nothing);
}

static fer_status get_element_run(fer_call* call) {
  if (!has_element(call)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "the optional \"%s\" is empty",
                         fer_node_input(call->node, 0)->name);
  }
  return fer_call_set_output(call, 0, call->inputs[0].value);
}

static fer_status has_element_run(fer_call* call) { return output_scalar(call, has_element(call)); }

const fer_kernel fer_cpu_sequence_kernels[] = {
    {.op = "SequenceEmpty", .run = construct_run},
    {.op = "SequenceConstruct", .run = construct_run},
    {.op = "SequenceAt", .run = at_run},
    {.op = "SequenceInsert", .run = insert_run},
    {.op = "SequenceErase", .run = erase_run},
    {.op = "SequenceLength", .run = length_run},
    {.op = "SplitToSequence", .run = split_run},
    {.op = "ConcatFromSequence", .run = concat_run},
    {.op = "Optional", .run = optional_run},
    {.op = "OptionalGetElement", .run = get_element_run},
    {.op = "OptionalHasElement", .run = has_element_run},
    {0},
};
