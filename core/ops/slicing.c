/* Operators that cut tensors apart along axes, or join them. */
#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"
#include "core/ops/strided.h"

static fer_status slice_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 10) {
    fer_move_attribute_to_input(&builder, "starts", 1);
    fer_move_attribute_to_input(&builder, "ends", 2);
    fer_move_attribute_to_input(&builder, "axes", 3);
  }
  return builder.status;
}

/* What a Slice takes of each axis. Anything that cannot be known yet is FER_DIM_UNKNOWN. */
typedef struct slice {
  fer_shape shape;
  fer_dim starts[FER_MAX_RANK];
  fer_dim steps[FER_MAX_RANK];
} slice;

/* A start or an end as a position in [0, size]. Exporters write the largest int32 for "the end". */
static fer_dim forward_position(fer_symbols* symbols, fer_dim position, fer_dim size) {
  if (position == 0 || position == size) {
    return position;
  }
  if (position == INT32_MAX || position >= FER_MAX_ELEMENTS) {
    return size;
  }
  if (fer_dim_is_size(symbols, position)) {
    return fer_dim_min(symbols, position, size);
  }
  if (!fer_dim_is_known(position)) {
    return FER_DIM_UNKNOWN;
  }
  return fer_dim_max(symbols, fer_dim_add(symbols, size, fer_max(position, -FER_MAX_ELEMENTS)), 0);
}

/* Gives the number of elements, and changes `*start` into the position of the first. */
static fer_dim slice_backward(fer_dim* start, fer_dim end, int64_t step, fer_dim size) {
  if (!fer_dim_is_known(*start) || !fer_dim_is_known(end)) {
    return FER_DIM_UNKNOWN;
  }
  if (!fer_dim_is_known(size)) {
    const bool reverses = *start == -1 && end < -FER_MAX_ELEMENTS && step == -1;
    return reverses ? size : FER_DIM_UNKNOWN;
  }
  *start = fer_clamp(*start < 0 ? *start + size : *start, 0, size - 1);
  end = fer_clamp(end < 0 ? end + size : end, -1, size - 1);
  return fer_dim_steps(NULL, *start - end, -step);
}

static fer_status slice_axis(const fer_inference* inference, int axis, fer_dim start, fer_dim end,
                             fer_dim step, slice* result) {
  fer_symbols* symbols = inference->symbols;
  const fer_dim size = result->shape.dims[axis];
  if (step == 0) {
    return fer_reject(inference, "the step for axis %d is 0", axis);
  }
  fer_dim count = FER_DIM_UNKNOWN;
  if (fer_dim_is_known(step)) {
    step = fer_clamp(step, -FER_MAX_ELEMENTS, FER_MAX_ELEMENTS);
    if (step < 0) {
      count = slice_backward(&start, end, step, size);
    } else {
      start = forward_position(symbols, start, size);
      end = forward_position(symbols, end, size);
      count = fer_dim_steps(symbols, fer_dim_subtract(symbols, end, start), step);
    }
  }
  result->shape.dims[axis] = count;
  result->starts[axis] = start;
  /* A step that is never taken may be large enough to overflow a stride. */
  result->steps[axis] = count == 1 ? 1 : step;
  return FER_OK;
}

static fer_status read_slice(const fer_inference* inference, slice* out_slice) {
  enum { STARTS, ENDS, AXES, STEPS, LIST_COUNT };
  const fer_shape* input = fer_input_shape(inference, 0);
  *out_slice = (slice){.shape = *input};
  for (int axis = 0; axis < input->rank; axis++) {
    out_slice->steps[axis] = 1;
  }
  fer_list lists[LIST_COUNT];
  bool counted = true;
  for (int index = 0; index < LIST_COUNT; index++) {
    FER_TRY(fer_input_list(inference, index + 1, &lists[index]));
    counted = counted && lists[index].count >= 0;
    if (counted && fer_input(inference, index + 1) != NULL &&
        lists[index].count != lists[STARTS].count) {
      return fer_reject(inference, "starts, ends, axes and steps must be as long, not %d and %d",
                        lists[STARTS].count, lists[index].count);
    }
  }
  if (!counted || (lists[AXES].count != 0 && !lists[AXES].known)) {
    out_slice->shape = fer_shape_of_rank(input->rank);
    return FER_OK;
  }
  fer_axis_list axes;
  FER_TRY(fer_resolve_axis_list(inference->node, lists[AXES].count != 0 ? lists[AXES].items : NULL,
                                lists[STARTS].count, input->rank, &axes));
  for (int index = 0; index < axes.count; index++) {
    const fer_dim step = lists[STEPS].count != 0 ? lists[STEPS].items[index] : 1;
    FER_TRY(slice_axis(inference, axes.items[index], lists[STARTS].items[index],
                       lists[ENDS].items[index], step, out_slice));
  }
  return FER_OK;
}

static fer_status slice_shape(const fer_inference* inference) {
  slice taken;
  FER_TRY(read_slice(inference, &taken));
  fer_set_output_shape(inference, 0, &taken.shape);
  return FER_OK;
}

static bool describe_slice(const fer_inference* inference, fer_copy* out_copy) {
  slice taken;
  if (read_slice(inference, &taken) != FER_OK || !fer_shape_is_known(&taken.shape)) {
    return false;
  }
  int64_t strides[FER_MAX_RANK];
  int64_t offset = 0;
  fer_shape_strides(fer_input_shape(inference, 0), strides);
  for (int axis = 0; axis < taken.shape.rank; axis++) {
    if (!fer_dim_is_known(taken.starts[axis])) {
      return false;
    }
    offset += taken.starts[axis] * strides[axis];
    strides[axis] *= taken.steps[axis];
  }
  fer_copy_to_dense(out_copy, taken.shape.rank, taken.shape.dims, strides);
  out_copy->from_offset = offset;
  return true;
}

static fer_status split_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* sizes = fer_node_input(node, 1);
  if (node->opset < 2 && sizes != NULL) {
    fer_set_input(&builder, node, 1, fer_build_cast(&builder, sizes, FER_INT64));
  } else if (node->opset < 13) {
    fer_move_attribute_to_input(&builder, "split", 1);
  }
  return builder.status;
}

static void set_part_size(const fer_inference* inference, int output, int axis, fer_dim size) {
  inference->outputs[output].shape = fer_shape_with(fer_input_shape(inference, 0), axis, size);
}

static fer_status split_by_sizes(const fer_inference* inference, int axis) {
  const fer_shape* input = fer_input_shape(inference, 0);
  const int parts = inference->node->output_count;
  const int64_t count = fer_input_count(inference, 1);
  if (count >= 0 && count != parts) {
    return fer_reject(inference, "split has %" PRId64 " sizes for %d outputs", count, parts);
  }
  fer_dim total = 0;
  for (int part = 0; part < parts; part++) {
    fer_dim size = FER_DIM_UNKNOWN;
    if (count >= 0) {
      FER_TRY(fer_size_from(inference, "split", fer_input_element(inference, 1, part), &size));
    }
    set_part_size(inference, part, axis, size);
    total = fer_dim_add(inference->symbols, total, size);
  }
  if (fer_dims_conflict(total, input->dims[axis])) {
    return fer_reject(inference, "the sizes in split add up to %" PRId64 ", unlike axis %d of %s",
                      total, axis, fer_shape_text(input).chars);
  }
  return FER_OK;
}

/* With num_outputs the last part may be smaller. Without it the parts must be equal. */
static fer_status split_evenly(const fer_inference* inference, int axis) {
  fer_symbols* symbols = inference->symbols;
  const fer_shape* input = fer_input_shape(inference, 0);
  const fer_dim whole = input->dims[axis];
  const int parts = inference->node->output_count;
  const int64_t stated = fer_node_integer(inference->node, "num_outputs", parts);
  if (stated != parts) {
    return fer_reject(inference, "num_outputs is %" PRId64 " for %d outputs", stated, parts);
  }
  fer_dim size = fer_dim_divide(symbols, whole, parts);
  fer_dim last = size;
  const fer_dim covered = fer_dim_multiply(symbols, size, parts);
  const bool may_be_uneven = fer_node_attribute(inference->node, "num_outputs") != NULL;
  if (may_be_uneven && !fer_dims_equal(covered, whole)) {
    size = fer_dim_steps(symbols, whole, parts);
    last = fer_dim_subtract(symbols, whole, fer_dim_multiply(symbols, size, parts - 1));
  }
  if (may_be_uneven ? fer_dim_is_known(last) && last < 0 : fer_dims_conflict(covered, whole)) {
    return fer_reject(inference, "cannot split axis %d of %s into %d equal parts", axis,
                      fer_shape_text(input).chars, parts);
  }
  for (int part = 0; part < parts; part++) {
    set_part_size(inference, part, axis, part == parts - 1 ? last : size);
  }
  return FER_OK;
}

static fer_status split_shape(const fer_inference* inference) {
  int axis = 0;
  FER_TRY(fer_input_axis(inference, 0, &axis));
  const bool has_sizes = fer_input(inference, 1) != NULL && fer_input_count(inference, 1) != 0;
  return has_sizes ? split_by_sizes(inference, axis) : split_evenly(inference, axis);
}

static fer_status concat_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 4 && fer_node_attribute(node, "axis") == NULL) {
    fer_set_integer(&builder, node, "axis", 1);
  }
  return builder.status;
}

static fer_status concat_shape(const fer_inference* inference) {
  int axis = 0;
  FER_TRY(fer_input_axis(inference, 0, &axis));
  fer_shape output = *fer_input_shape(inference, 0);
  for (int index = 1; index < inference->node->input_count; index++) {
    if (fer_input(inference, index) == NULL) {
      return fer_reject(inference, "input %d is missing", index);
    }
    const fer_shape* part = fer_input_shape(inference, index);
    bool fits = part->rank == output.rank;
    for (int other = 0; fits && other < output.rank; other++) {
      if (other != axis) {
        fits = !fer_dims_conflict(output.dims[other], part->dims[other]);
        output.dims[other] = fer_dims_merge(output.dims[other], part->dims[other]);
      }
    }
    if (!fits) {
      return fer_reject(inference, "cannot join %s and %s along axis %d",
                        fer_shape_text(fer_input_shape(inference, 0)).chars,
                        fer_shape_text(part).chars, axis);
    }
    output.dims[axis] = fer_dim_add(inference->symbols, output.dims[axis], part->dims[axis]);
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static void concat_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_shape* output = &inference->outputs[0].shape;
  int axis = 0;
  if (fer_shape_count(output) == 0 || fer_input_axis(inference, 0, &axis) != FER_OK) {
    return;
  }
  for (int index = 0; index < inference->node->input_count; index++) {
    if (fer_input_count(inference, index) < 0) {
      return;
    }
  }
  const int64_t rows = fer_shape_product(output, 0, axis);
  for (int64_t row = 0; row < rows; row++) {
    for (int index = 0; index < inference->node->input_count; index++) {
      const int64_t width = fer_input_count(inference, index) / rows;
      for (int64_t column = 0; column < width; column++) {
        *out_elements++ = fer_input_element(inference, index, (row * width) + column);
      }
    }
  }
}

const fer_op fer_slicing_ops[] = {
    {.type = "Slice",
     .inputs = "T index index index? index?",
     .outputs = "T",
     .shape_inputs = FER_INPUT(1) | FER_INPUT(2) | FER_INPUT(3) | FER_INPUT(4),
     .upgrade = slice_upgrade,
     .shape = slice_shape,
     .elements = fer_elements_of_copy,
     .detail = &(const fer_copy_rule){describe_slice}},
    {.type = "Split",
     .inputs = "T int64?",
     .outputs = "T T...",
     .attributes = "axis:int num_outputs:int",
     .shape_inputs = FER_INPUT(1),
     .upgrade = split_upgrade,
     .shape = split_shape},
    {.type = "Concat",
     .inputs = "T T...",
     .outputs = "T",
     .attributes = "axis:int!",
     .upgrade = concat_upgrade,
     .shape = concat_shape,
     .elements = concat_elements},
    {0},
};
