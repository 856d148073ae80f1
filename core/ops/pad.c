#include "core/ops/pad.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"

static fer_status pad_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_edge* input = fer_node_input(node, 0);
  if (node->opset >= 11 || input == NULL) {
    return FER_OK;
  }
  fer_move_attribute_to_input(&builder, node->opset < 2 ? "paddings" : "pads", 1);
  const float value = fer_node_float(node, "value", 0);
  if (value != 0 && fer_dtype_in(fer_edge_dtype(input), FER_NUMBERS)) {
    fer_set_input(&builder, node, 2, fer_build_scalar(&builder, fer_edge_dtype(input), value));
  }
  fer_node_remove_attribute(node, "value");
  return builder.status;
}

fer_status fer_read_padding(const fer_inference* inference, fer_padding* out_padding) {
  static const char* const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
  const int rank = fer_input_shape(inference, 0)->rank;
  int mode = 0;
  fer_list pads;
  fer_list listed;
  FER_TRY(fer_node_choice(inference->node, "mode", modes, &mode));
  FER_TRY(fer_input_list(inference, 1, &pads));
  FER_TRY(fer_input_list(inference, 3, &listed));
  *out_padding = (fer_padding){.mode = (fer_pad_mode)mode};

  const bool chosen = fer_input(inference, 3) != NULL && listed.known;
  const bool placed = chosen || fer_input(inference, 3) == NULL;
  fer_axis_list axes;
  FER_TRY(fer_resolve_axis_list(inference->node, chosen ? listed.items : NULL,
                                chosen ? listed.count : rank, rank, &axes));
  const bool usable = placed && pads.count >= 0;
  if (usable && pads.count != 2 * axes.count) {
    return fer_reject(inference, "pads has %d entries, and needs two for each of %d axes",
                      pads.count, axes.count);
  }
  for (int index = 0; index < axes.count; index++) {
    const int axis = axes.items[index];
    out_padding->before[axis] = usable ? pads.items[index] : FER_DIM_UNKNOWN;
    out_padding->after[axis] = usable ? pads.items[axes.count + index] : FER_DIM_UNKNOWN;
  }
  return FER_OK;
}

/* Why these known amounts cannot apply to an axis of `size`; NULL if they can. */
static const char* padding_fault(fer_pad_mode mode, int64_t size, int64_t before, int64_t after) {
  if (fer_max(before, after) > FER_MAX_ELEMENTS || fer_min(before, after) < -FER_MAX_ELEMENTS) {
    return "that is beyond any size";
  }
  const int64_t kept = size + fer_min(before, 0) + fer_min(after, 0);
  const int64_t widest = fer_max(before, after);
  if (size + before + after < 0 || (kept < 0 && mode != FER_PAD_CONSTANT)) {
    return "that crops more than there is";
  }
  if (mode != FER_PAD_CONSTANT && widest > 0 && kept == 0) {
    return "only a constant can pad an empty axis";
  }
  if (mode == FER_PAD_REFLECT && widest > 0 && widest >= kept) {
    return "a reflection must be narrower than the axis";
  }
  return NULL;
}

static fer_status pad_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_padding padding;
  FER_TRY(fer_read_padding(inference, &padding));
  if (fer_input(inference, 2) != NULL && fer_input_count(inference, 2) > 1) {
    return fer_require_scalar(inference, 2, "constant_value");
  }
  fer_shape output = *input;
  for (int axis = 0; axis < input->rank; axis++) {
    const fer_dim size = input->dims[axis];
    const fer_dim before = padding.before[axis];
    const fer_dim after = padding.after[axis];
    const bool known =
        fer_dim_is_known(size) && fer_dim_is_known(before) && fer_dim_is_known(after);
    const char* fault = known ? padding_fault(padding.mode, size, before, after) : NULL;
    if (fault != NULL) {
      return fer_reject(inference, "cannot pad axis %d of %s by %" PRId64 " and %" PRId64 ": %s",
                        axis, fer_shape_text(input).chars, before, after, fault);
    }
    output.dims[axis] =
        fer_dim_add(inference->symbols, size, fer_dim_add(inference->symbols, before, after));
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

/* A negative pad crops, and halving towards zero leaves the odd element at the end both ways. */
static fer_status center_crop_pad_expand(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* input = fer_node_input(node, 0);
  fer_edge* sizes = fer_build(&builder, "Shape", input);
  fer_edge* axes = NULL;
  const fer_integers listed = fer_node_integers(node, "axes");
  if (listed.count != 0) {
    axes = fer_build_integers(&builder, listed.items, listed.count);
    sizes = fer_build(&builder, "Gather", sizes, axes);
  }
  fer_edge* target = fer_build_cast(&builder, fer_node_input(node, 1), FER_INT64);
  target = fer_build(&builder, "Reshape", target, fer_build(&builder, "Shape", sizes));
  fer_edge* change = fer_build(&builder, "Sub", target, sizes);
  fer_edge* before = fer_build(&builder, "Div", change, fer_build_list(&builder, 2));
  fer_edge* after = fer_build(&builder, "Sub", change, before);
  fer_edge* pads = fer_build(&builder, "Concat", before, after);
  fer_set_integer(&builder, fer_built(pads), "axis", 0);
  return fer_builder_replace(&builder, fer_build(&builder, "Pad", input, pads, NULL, axes));
}

const fer_op fer_pad_ops[] = {
    {.type = "Pad",
     .inputs = "T int64 T? index?",
     .outputs = "T",
     .attributes = "mode:string",
     .shape_inputs = FER_INPUT(1) | FER_INPUT(3),
     .upgrade = pad_upgrade,
     .shape = pad_shape},
    {.type = "CenterCropPad",
     .inputs = "T index",
     .outputs = "T",
     .attributes = "axes:ints",
     .expand = center_crop_pad_expand},
    {0},
};
