/* How each operator is rewritten to work on channels-last twins. Axes must be constants. */
#include "core/graph/convert.h"
#include "core/ops/pooling.h"
#include "core/passes/layout.h"

enum { PAD_AXES_INPUT = 3, SLICE_AXES_INPUT = 3 };

static const fer_shape* output_shape(const fer_layout* layout) {
  return fer_edge_shape(layout->node->outputs[0]);
}

static bool has_one_element(const fer_edge* edge) {
  int64_t count = 0;
  return fer_shape_checked_count(fer_edge_shape(edge), &count) && count == 1;
}

/* ---- Operators with several operands ---- */

/* Whether the two layouts put the elements in different orders, once `edge` has `rank`. */
static bool transposing_moves(const fer_edge* edge, int rank) {
  const fer_shape* shape = fer_edge_shape(edge);
  const int channel_axis = shape->rank - rank + 1;
  if (edge->constant != NULL || channel_axis < 0 || shape->dims[channel_axis] == 1) {
    return false;
  }
  for (int axis = channel_axis + 1; axis < shape->rank; axis++) {
    if (shape->dims[axis] != 1) {
      return true;
    }
  }
  return false;
}

/* Whether some operand has a twin, and working channels-last adds no more copies than it saves. */
static bool gains_from_twins(const fer_layout* layout, int rank) {
  bool any = false;
  int saved = 0;
  for (int index = 0; index < layout->node->input_count; index++) {
    const fer_edge* input = fer_node_input(layout->node, index);
    if (input == NULL) {
      continue;
    }
    if (fer_edge_shape(input)->rank == FER_RANK_UNKNOWN || fer_edge_shape(input)->rank > rank) {
      return false;
    }
    const bool has_twin =
        fer_edge_shape(input)->rank == rank && fer_layout_twin(layout, input) != NULL;
    any = any || has_twin;
    if (transposing_moves(input, rank)) {
      saved += has_twin ? 1 : -1;
    }
  }
  return any && saved >= 0;
}

static bool sink_operands(fer_layout* layout) {
  const int rank = output_shape(layout)->rank;
  if (!gains_from_twins(layout, rank)) {
    return false;
  }
  for (int index = 0; index < layout->node->input_count; index++) {
    fer_edge* input = fer_node_input(layout->node, index);
    if (input != NULL && (!has_one_element(input) || fer_edge_shape(input)->rank == rank)) {
      fer_set_input(&layout->builder, layout->node, index,
                    fer_layout_channels_last(layout, input, rank));
    }
  }
  fer_layout_wrap_outputs(layout);
  return true;
}

static void move_axis_attribute(fer_layout* layout, int64_t fallback) {
  const int64_t axis = fer_node_integer(layout->node, "axis", fallback);
  fer_set_integer(&layout->builder, layout->node, "axis", fer_layout_axis(axis, layout->rank));
}

/* ---- Operators with one tensor operand, which has a twin ---- */

static void sink_split(fer_layout* layout) {
  for (int index = 0; index < layout->node->output_count; index++) {
    const fer_edge* output = layout->node->outputs[index];
    if (output != NULL && fer_edge_shape(output)->rank != layout->rank) {
      return;
    }
  }
  move_axis_attribute(layout, 0);
  fer_layout_move_to_twin(layout);
}

static void sink_gather(fer_layout* layout) {
  if (fer_edge_shape(fer_node_input(layout->node, 1))->rank == 1) {
    sink_split(layout);
  }
}

/* Along any other axis, a softmax would lose its adjacent elements. */
static void sink_softmax(fer_layout* layout) {
  const int64_t axis = fer_node_integer(layout->node, "axis", -1);
  if (fer_layout_axis(axis, layout->rank) == layout->rank - 1) {
    move_axis_attribute(layout, -1);
    fer_layout_move_to_twin(layout);
  }
}

static void move_axes(int64_t* axes, int count, int rank) {
  for (int i = 0; i < count; i++) {
    axes[i] = fer_layout_axis(axes[i], rank);
  }
}

static void set_moved_axes(fer_layout* layout, int index, int64_t* axes, int count, int rank) {
  move_axes(axes, count, rank);
  fer_set_input(&layout->builder, layout->node, index,
                fer_build_integers(&layout->builder, axes, (size_t)count));
}

/* Without input `index`, the axes are the first `fallback_count`. */
static void sink_with_axes(fer_layout* layout, int index, fer_dim fallback_count) {
  int64_t axes[FER_MAX_RANK];
  for (int axis = 0; axis < layout->rank; axis++) {
    axes[axis] = axis;
  }
  const int64_t count = fer_node_input(layout->node, index) != NULL
                            ? fer_constant_axes(layout->node, index, layout->rank, axes)
                            : fallback_count;
  if (count > 0 && count <= layout->rank) {
    set_moved_axes(layout, index, axes, (int)count, layout->rank);
    fer_layout_move_to_twin(layout);
  }
}

static void sink_pad(fer_layout* layout) { sink_with_axes(layout, PAD_AXES_INPUT, layout->rank); }

/* Its lists share one type, and new axes are int64. */
static void sink_slice(fer_layout* layout) {
  const fer_edge* starts = fer_node_input(layout->node, 1);
  if (fer_edge_dtype(starts) == FER_INT64 && fer_edge_shape(starts)->rank == 1) {
    sink_with_axes(layout, SLICE_AXES_INPUT, fer_edge_shape(starts)->dims[0]);
  }
}

static void sink_resize(fer_layout* layout) {
  const fer_integers given = fer_node_integers(layout->node, "axes");
  const int count = given.count > 0 ? (int)given.count : layout->rank;
  if (given.count > (size_t)layout->rank) {
    return;
  }
  int64_t axes[FER_MAX_RANK];
  for (int i = 0; i < count; i++) {
    axes[i] = fer_layout_axis(given.count > 0 ? given.items[i] : i, layout->rank);
  }
  fer_set_integers(&layout->builder, layout->node, "axes", axes, (size_t)count);
  fer_layout_move_to_twin(layout);
}

/* Without keepdims, the layouts agree on what is left once the channels, or all spatial axes, are
 * gone. */
static void finish_reduction(fer_layout* layout, const int64_t* moved_axes, int count) {
  int spatial = 0;
  bool channels = false;
  for (int i = 0; i < count; i++) {
    channels = channels || moved_axes[i] == layout->rank - 1;
    spatial += moved_axes[i] > 0 && moved_axes[i] < layout->rank - 1;
  }
  fer_set_input(&layout->builder, layout->node, 0, layout->twin);
  const bool keeps = fer_node_integer(layout->node, "keepdims", 1) != 0;
  if (keeps || (!channels && spatial < layout->rank - 2)) {
    fer_layout_wrap_outputs(layout);
  }
}

static void sink_reduction(fer_layout* layout) {
  int64_t axes[FER_MAX_RANK];
  const int count = fer_constant_axes(layout->node, 1, layout->rank, axes);
  for (int i = 0; i < count; i++) {
    if (axes[i] == 0) {
      return;
    }
  }
  if (count > 0) {
    set_moved_axes(layout, 1, axes, count, layout->rank);
    finish_reduction(layout, axes, count);
  }
}

static void sink_arg_reduction(fer_layout* layout) {
  const int64_t axis = fer_layout_axis(fer_node_integer(layout->node, "axis", 0), layout->rank);
  if (axis != 0) {
    move_axis_attribute(layout, 0);
    finish_reduction(layout, &axis, 1);
  }
}

/* Squeeze and Unsqueeze, of spatial axes only. */
static void sink_unit_axes(fer_layout* layout) {
  const int output_rank = output_shape(layout)->rank;
  const int rank = output_rank > layout->rank ? output_rank : layout->rank;
  int64_t axes[FER_MAX_RANK];
  const int count = fer_constant_axes(layout->node, 1, rank, axes);
  for (int i = 0; i < count; i++) {
    if (axes[i] < 2) {
      return;
    }
  }
  if (count > 0 && output_rank >= 3) {
    set_moved_axes(layout, 1, axes, count, rank);
    fer_layout_move_to_twin(layout);
  }
}

/* The target of a Reshape for the twin, or NULL. A zero in a target stands for the input's size at
 * its position, so it cannot move. */
static fer_edge* moved_target(fer_layout* layout) {
  const fer_shape* output = output_shape(layout);
  fer_edge* target = fer_node_input(layout->node, 1);
  int64_t order[FER_MAX_RANK];
  fer_layout_order(output->rank, order);
  int64_t sizes[FER_MAX_RANK] = {0};
  bool known = fer_node_integer(layout->node, "allowzero", 0) == 0;
  bool movable = target->constant != NULL || target->fact.elements != NULL;
  for (int axis = 1; axis < output->rank; axis++) {
    sizes[axis] = output->dims[order[axis]];
    known = known && sizes[axis] > 0;
    movable = movable && (target->constant != NULL
                              ? fer_load_integer(FER_INT64, target->constant->data, axis) != 0
                              : target->fact.elements[axis] != 0 &&
                                    target->fact.elements[axis] != FER_DIM_UNKNOWN);
  }
  fer_edge* list = known || movable ? fer_build_integers(&layout->builder, known ? sizes : order,
                                                         (size_t)output->rank)
                                    : NULL;
  return known || !movable ? list : fer_build(&layout->builder, "Gather", target, list);
}

/* Only a Reshape that keeps the batch and the channels. */
static void sink_reshape(fer_layout* layout) {
  const fer_shape* input = fer_edge_shape(fer_node_input(layout->node, 0));
  const fer_shape* output = output_shape(layout);
  if (output->rank < 3 || !fer_dims_equal(input->dims[0], output->dims[0]) ||
      !fer_dims_equal(input->dims[1], output->dims[1])) {
    return;
  }
  fer_edge* target = moved_target(layout);
  if (target != NULL) {
    fer_set_input(&layout->builder, layout->node, 1, target);
    fer_layout_move_to_twin(layout);
  }
}

static void sink_transpose(fer_layout* layout) {
  const fer_integers perm = fer_node_integers(layout->node, "perm");
  int64_t order[FER_MAX_RANK];
  bool moves = false;
  for (int axis = 0; axis < layout->rank; axis++) {
    const int64_t from = perm.count > 0 ? perm.items[axis] : layout->rank - 1 - axis;
    order[axis] = fer_layout_axis(from, layout->rank);
    moves = moves || order[axis] != axis;
  }
  if (moves) {
    fer_set_integers(&layout->builder, layout->node, "perm", order, (size_t)layout->rank);
    fer_set_input(&layout->builder, layout->node, 0, layout->twin);
  } else {
    layout->builder.status = fer_builder_replace(&layout->builder, layout->twin);
  }
}

static int64_t clamped_axis(int64_t axis, int rank) {
  const int64_t position = axis < 0 ? axis + rank : axis;
  return position < 0 ? 0 : (position > rank ? rank : position);
}

/* Reading the shape must not keep a Transpose alive. */
static void sink_shape(fer_layout* layout) {
  const int rank = layout->rank;
  const int64_t end = clamped_axis(fer_node_integer(layout->node, "end", rank), rank);
  int64_t axes[FER_MAX_RANK];
  size_t count = 0;
  for (int64_t axis = clamped_axis(fer_node_integer(layout->node, "start", 0), rank); axis < end;
       axis++) {
    axes[count++] = fer_layout_axis(axis, rank);
  }
  fer_builder* builder = &layout->builder;
  fer_edge* shape = fer_build(builder, "Shape", layout->twin);
  fer_layout_replace(layout,
                     fer_build(builder, "Gather", shape, fer_build_integers(builder, axes, count)));
}

static void sink_size(fer_layout* layout) {
  fer_set_input(&layout->builder, layout->node, 0, layout->twin);
}

/* Only with one scale for the whole tensor. */
static void sink_quantisation(fer_layout* layout) {
  if (has_one_element(fer_node_input(layout->node, 1)) &&
      fer_node_integer(layout->node, "block_size", 0) == 0) {
    fer_layout_move_to_twin(layout);
  }
}

static void sink_batch_norm(fer_layout* layout) {
  const fer_dim channels = output_shape(layout)->dims[1];
  const fer_dtype dtype = fer_edge_dtype(layout->node->outputs[0]);
  if (!fer_is_constant_batch_norm(layout->node, channels) || dtype != FER_FLOAT32) {
    return;
  }
  fer_builder* builder = &layout->builder;
  fer_edge* scales = fer_build_blank(builder, dtype, &FER_SHAPE(channels));
  fer_edge* shifts = fer_build_blank(builder, dtype, &FER_SHAPE(channels));
  for (int64_t channel = 0; shifts != NULL && channel < channels; channel++) {
    const fer_affine affine = fer_batch_norm_affine(layout->node, channel);
    fer_store_double(dtype, scales->constant->data, channel, affine.scale);
    fer_store_double(dtype, shifts->constant->data, channel, affine.shift);
  }
  fer_edge* scaled = fer_build(builder, "Mul", layout->twin, scales);
  fer_layout_replace(layout, fer_build(builder, "Add", scaled, shifts));
  fer_layout_wrap_outputs(layout);
}

static void sink_group_norm(fer_layout* layout) {
  if (fer_node_integer(layout->node, "channels_last", 0) == 0) {
    fer_set_integer(&layout->builder, layout->node, "channels_last", 1);
    fer_layout_move_to_twin(layout);
  }
}

static void sink_instance_norm(fer_layout* layout) {
  const fer_dim channels = output_shape(layout)->dims[1];
  if (channels > 0) {
    fer_layout_retype(layout, "ferrule.GroupNorm");
    fer_set_integer(&layout->builder, layout->node, "num_groups", channels);
    sink_group_norm(layout);
  }
}

static void sink_pooling(fer_layout* layout) {
  fer_node* node = layout->node;
  const fer_edge* input = fer_node_input(node, 0);
  const fer_edge* indices = fer_node_output(node, 1);
  fer_pooling pooling;
  if ((indices == NULL || indices->use_count == 0) &&
      fer_pooling_of(node, &node->graph->module->symbols, fer_edge_shape(input), &pooling) ==
          FER_OK) {
    fer_layout_retype(layout, "ferrule.Pooling");
    fer_set_string(&layout->builder, layout->node, "mode", fer_pooling_mode_names[pooling.mode]);
    fer_layout_move_to_twin(layout);
  }
}

static const struct {
  const char* pattern;
  void (*sink)(fer_layout* layout);
} rules[] = {
    {"ArgM??", sink_arg_reduction},
    {"BatchNormalization", sink_batch_norm},
    {"DequantizeLinear", sink_quantisation},
    {"DynamicQuantizeLinear", fer_layout_move_to_twin},
    {"Gather", sink_gather},
    {"InstanceNormalization", sink_instance_norm},
    {"LogSoftmax", sink_softmax},
    {"Pad", sink_pad},
    {"QuantizeLinear", sink_quantisation},
    {"Reduce*", sink_reduction},
    {"Reshape", sink_reshape},
    {"Resize", sink_resize},
    {"Shape", sink_shape},
    {"Size", sink_size},
    {"Slice", sink_slice},
    {"Softmax", sink_softmax},
    {"Split", sink_split},
    {"Squeeze", sink_unit_axes},
    {"Transpose", sink_transpose},
    {"Unsqueeze", sink_unit_axes},
    {"ferrule.GroupNorm", sink_group_norm},
};

void fer_layout_sink(fer_layout* layout) {
  const fer_node* node = layout->node;
  /* An output of unknown rank means that the node's attributes have not been checked. */
  if (node->op == NULL || output_shape(layout)->rank == FER_RANK_UNKNOWN) {
    return;
  }
  if ((node->op->flags & FER_OP_ELEMENTWISE) != 0 && node->output_count == 1) {
    sink_operands(layout);
  } else if (fer_node_is(node, "Concat")) {
    if (sink_operands(layout)) {
      move_axis_attribute(layout, 0);
    }
  } else if (layout->twin != NULL && fer_node_is_onnx_pooling(node)) {
    sink_pooling(layout);
  } else if (layout->twin != NULL) {
    for (size_t i = 0; i < FER_COUNT_OF(rules); i++) {
      if (fer_text_matches(rules[i].pattern, node->type)) {
        rules[i].sink(layout);
      }
    }
  }
}
