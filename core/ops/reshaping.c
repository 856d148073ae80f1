/* Operators that read a shape, or change one and leave the elements in their order. */
#include "core/ops/reshaping.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"

static fer_status identity_types(const fer_inference* inference) {
  inference->outputs[0] = fer_input(inference, 0)->type;
  return FER_OK;
}

static fer_status identity_expand(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  return fer_builder_replace(&builder, fer_node_input(node, 0));
}

static int clamp_axis(int64_t axis, int rank) {
  return (int)fer_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

void fer_shape_node_range(const fer_node* node, int rank, int* out_begin, int* out_end) {
  *out_begin = clamp_axis(fer_node_integer(node, "start", 0), rank);
  *out_end = (int)fer_max(*out_begin, clamp_axis(fer_node_integer(node, "end", rank), rank));
}

/* Some ranks are known even if the input's is not, and shape rules are not called then. */
static fer_status fixed_rank_types(const fer_inference* inference) {
  const int* rank = inference->node->op->detail;
  inference->outputs[0].shape = fer_shape_of_rank(*rank);
  return FER_OK;
}

static fer_status shape_shape(const fer_inference* inference) {
  int begin = 0;
  int end = 0;
  fer_shape_node_range(inference->node, fer_input_shape(inference, 0)->rank, &begin, &end);
  fer_set_output_shape(inference, 0, &FER_SHAPE(end - begin));
  return FER_OK;
}

static void shape_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_shape* shape = fer_input_shape(inference, 0);
  int begin = 0;
  int end = 0;
  fer_shape_node_range(inference->node, shape->rank, &begin, &end);
  for (int axis = begin; axis < end; axis++) {
    out_elements[axis - begin] = shape->dims[axis];
  }
}

static void size_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_shape* shape = fer_input_shape(inference, 0);
  if (shape->rank != FER_RANK_UNKNOWN) {
    out_elements[0] = fer_dims_product(inference, shape, 0, shape->rank);
  }
}

static void same_elements(const fer_inference* inference, fer_dim* out_elements) {
  const int64_t count = fer_input_count(inference, 0);
  if (count != fer_shape_count(&inference->outputs[0].shape)) {
    return;
  }
  for (int64_t index = 0; index < count; index++) {
    out_elements[index] = fer_input_element(inference, 0, index);
  }
}

static fer_status reshape_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 5) {
    fer_node_remove_attribute(node, "consumed_inputs");
    fer_move_attribute_to_input(&builder, "shape", 1);
  }
  return builder.status;
}

/* The size at `open_axis` that gives `output` as many elements as `input`. Symbols on both sides
 * cancel first, and so do the axes in `copied`: an empty batch then hides nothing. */
static fer_dim remaining_size(const fer_inference* inference, const fer_shape* input,
                              const fer_shape* output, int open_axis, uint32_t copied) {
  fer_shape have = *input;
  fer_shape taken = fer_shape_with(output, open_axis, 1);
  for (int axis = 0; axis < taken.rank; axis++) {
    if (((copied >> axis) & 1) != 0) {
      have.dims[axis] = 1;
      taken.dims[axis] = 1;
    }
  }
  for (int axis = 0; axis < taken.rank; axis++) {
    for (int other = 0; other < have.rank && !fer_dim_is_known(taken.dims[axis]); other++) {
      if (fer_dims_equal(taken.dims[axis], have.dims[other])) {
        have.dims[other] = 1;
        taken.dims[axis] = 1;
      }
    }
  }
  return fer_dim_divide(inference->symbols, fer_dims_product(inference, &have, 0, have.rank),
                        fer_dims_product(inference, &taken, 0, taken.rank));
}

static fer_status reject_target(const fer_inference* inference, const fer_list* target,
                                const char* reason) {
  fer_shape shown = {.rank = target->count};
  for (int axis = 0; axis < target->count; axis++) {
    shown.dims[axis] = target->items[axis];
  }
  return fer_reject(inference, "cannot reshape %s to %s: %s",
                    fer_shape_text(fer_input_shape(inference, 0)).chars,
                    fer_shape_text(&shown).chars, reason);
}

static fer_status check_same_count(const fer_inference* inference, const fer_list* target,
                                   const fer_shape* output) {
  int64_t count = 0;
  const int64_t input_count = fer_input_count(inference, 0);
  const bool decidable = input_count >= 0 && (target->known || fer_shape_is_known(output));
  if (decidable && (!fer_shape_checked_count(output, &count) || count != input_count)) {
    return reject_target(inference, target, "the numbers of elements differ");
  }
  return FER_OK;
}

/* A symbolic entry of the target is taken for the size that it names. Were it zero on some run, it
 * would stand for the input's size instead; that run's own shapes are still found exactly. */
static fer_status reshape_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_list target;
  FER_TRY(fer_input_list(inference, 1, &target));
  FER_TRY(fer_check_output_rank(inference, target.count));
  if (target.count < 0) {
    return FER_OK;
  }
  const bool zero_copies = fer_node_integer(inference->node, "allowzero", 0) == 0;
  const bool ranked = input->rank != FER_RANK_UNKNOWN;
  fer_shape output = fer_shape_of_rank(target.count);
  uint32_t copied = 0;
  int open_axis = -1;
  for (int axis = 0; axis < target.count; axis++) {
    const fer_dim entry = target.items[axis];
    if (entry == -1) {
      if (open_axis >= 0) {
        return reject_target(inference, &target, "only one size can be -1");
      }
      open_axis = axis;
    } else if (entry != 0 || !zero_copies) {
      FER_TRY(fer_size_from(inference, "the shape", entry, &output.dims[axis]));
    } else if (axis < input->rank) {
      output.dims[axis] = input->dims[axis];
      copied |= (uint32_t)1 << axis;
    } else if (ranked) {
      return reject_target(inference, &target, "a 0 copies a size that the input does not have");
    }
  }
  if (open_axis >= 0 && ranked) {
    output.dims[open_axis] = remaining_size(inference, input, &output, open_axis, copied);
  }
  FER_TRY(check_same_count(inference, &target, &output));
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

/* The target gives the rank even if the input's is unknown. */
static fer_status reshape_types(const fer_inference* inference) {
  const bool only_target_is_ranked = fer_input_shape(inference, 0)->rank == FER_RANK_UNKNOWN &&
                                     fer_input_shape(inference, 1)->rank != FER_RANK_UNKNOWN;
  return only_target_is_ranked ? reshape_shape(inference) : FER_OK;
}

static fer_status flatten_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  int axis = input->rank;
  if (fer_node_integer(inference->node, "axis", 1) != input->rank) {
    FER_TRY(fer_input_axis(inference, 1, &axis));
  }
  fer_set_output_shape(inference, 0,
                       &FER_SHAPE(fer_dims_product(inference, input, 0, axis),
                                  fer_dims_product(inference, input, axis, input->rank)));
  return FER_OK;
}

static fer_status axes_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 13) {
    fer_move_attribute_to_input(&builder, "axes", 1);
  }
  return builder.status;
}

static void squeeze_every_axis(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  if (!fer_shape_is_known(input)) {
    return;
  }
  fer_shape output = {0};
  for (int axis = 0; axis < input->rank; axis++) {
    if (input->dims[axis] != 1) {
      output.dims[output.rank++] = input->dims[axis];
    }
  }
  fer_set_output_shape(inference, 0, &output);
}

static fer_status squeeze_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  if (fer_input(inference, 1) == NULL) {
    squeeze_every_axis(inference);
    return FER_OK;
  }
  fer_list list;
  FER_TRY(fer_input_list(inference, 1, &list));
  if (!list.known) {
    if (list.count >= 0 && list.count <= input->rank) {
      inference->outputs[0].shape = fer_shape_of_rank(input->rank - list.count);
    }
    return FER_OK;
  }
  fer_axis_list axes;
  FER_TRY(fer_resolve_axis_list(inference->node, list.items, list.count, input->rank, &axes));
  fer_shape output = {0};
  for (int axis = 0; axis < input->rank; axis++) {
    if (!fer_axis_list_has(&axes, axis)) {
      output.dims[output.rank++] = input->dims[axis];
    } else if (fer_dims_conflict(input->dims[axis], 1)) {
      return fer_reject(inference, "cannot squeeze axis %d of %s, since its size is not 1", axis,
                        fer_shape_text(input).chars);
    }
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status unsqueeze_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_list list;
  FER_TRY(fer_input_list(inference, 1, &list));
  if (list.count < 0) {
    return FER_OK;
  }
  FER_TRY(fer_check_output_rank(inference, input->rank + list.count));
  fer_shape output = fer_shape_of_rank(input->rank + list.count);
  if (list.known) {
    fer_axis_list axes;
    FER_TRY(fer_resolve_axis_list(inference->node, list.items, list.count, output.rank, &axes));
    const fer_dim* next = input->dims;
    for (int axis = 0; axis < output.rank; axis++) {
      output.dims[axis] = fer_axis_list_has(&axes, axis) ? 1 : *next++;
    }
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status size_shape(const fer_inference* inference) {
  fer_set_output_shape(inference, 0, &(fer_shape){.rank = 0});
  return FER_OK;
}

const fer_op fer_reshaping_ops[] = {
    {.type = "Identity",
     .inputs = "value",
     .outputs = "value",
     .types = identity_types,
     .expand = identity_expand},
    {.type = "Shape",
     .inputs = "T",
     .outputs = "int64",
     .attributes = "start:int end:int",
     .flags = FER_OP_SHAPE_ONLY,
     .types = fixed_rank_types,
     .shape = shape_shape,
     .elements = shape_elements,
     .detail = &(const int){1}},
    {.type = "Size",
     .inputs = "T",
     .outputs = "int64",
     .flags = FER_OP_SHAPE_ONLY,
     .types = fixed_rank_types,
     .shape = size_shape,
     .elements = size_elements,
     .detail = &(const int){0}},
    {.type = "Reshape",
     .inputs = "T int64",
     .outputs = "T",
     .attributes = "allowzero:int",
     .shape_inputs = FER_INPUT(1),
     .upgrade = reshape_upgrade,
     .types = reshape_types,
     .shape = reshape_shape,
     .elements = same_elements},
    {.type = "Flatten",
     .inputs = "T",
     .outputs = "T",
     .attributes = "axis:int",
     .types = fixed_rank_types,
     .shape = flatten_shape,
     .elements = same_elements,
     .detail = &(const int){2}},
    {.type = "Squeeze",
     .inputs = "T int64?",
     .outputs = "T",
     .shape_inputs = FER_INPUT(1),
     .upgrade = axes_upgrade,
     .shape = squeeze_shape,
     .elements = same_elements},
    {.type = "Unsqueeze",
     .inputs = "T int64",
     .outputs = "T",
     .shape_inputs = FER_INPUT(1),
     .upgrade = axes_upgrade,
     .shape = unsqueeze_shape,
     .elements = same_elements},
    {0},
};
