/* Finds GroupNormalization as PyTorch exports it:
 *
 *   Reshape to [batch, groups, -1], InstanceNormalization, Reshape back [* scale] [+ bias]
 *
 * The first Reshape must keep the batch, and the groups must divide the channels. The second must
 * give the input's shape on every run. All parameters must be constants, and the last two are taken
 * in only if they vary along the channels alone. No value between may have another reader. */
#include "core/graph/convert.h"
#include "core/ops/math/normalize.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/targets.h"

/* A larger count is not that of a real model, and its parameters would take much memory. */
enum { MAX_CHANNELS = 1 << 20 };

typedef struct group_norm {
  fer_edge* x;
  int64_t groups;
  int64_t channels;
  const fer_tensor* scale; /* these two are NULL if absent */
  const fer_tensor* bias;
  fer_node* last;
} group_norm;

static bool match(const fer_node* instance_norm, group_norm* found) {
  const fer_edge* grouped = fer_node_input(instance_norm, 0);
  const fer_node* split = fer_joinable_producer(instance_norm, grouped, "Reshape");
  fer_node* join = fer_joinable_reader(instance_norm);
  const fer_tensor* scale = fer_node_constant(instance_norm, 1);
  if (split == NULL || !fer_node_is(join, "Reshape") || scale == NULL ||
      fer_node_constant(instance_norm, 2) == NULL || fer_edge_shape(grouped)->rank < 3) {
    return false;
  }
  fer_edge* x = fer_node_input(split, 0);
  const fer_shape* shape = fer_edge_shape(x);
  if (shape->rank < 2 || !fer_shapes_equal(shape, fer_edge_shape(join->outputs[0])) ||
      !fer_dims_equal(shape->dims[0], fer_edge_shape(grouped)->dims[0])) {
    return false;
  }
  *found = (group_norm){.x = x, .groups = scale->count, .channels = shape->dims[1], .last = join};
  return found->groups > 0 && found->groups == fer_edge_shape(grouped)->dims[1] &&
         found->channels > 0 && found->channels <= MAX_CHANNELS &&
         found->channels % found->groups == 0;
}

static const fer_tensor* take_parameter(group_norm* found, const char* type) {
  fer_edge* edge = NULL;
  fer_node* next = fer_reader_with_constant(found->last, type, &edge);
  if (next == NULL || !fer_never_enlarges(edge, found->x)) {
    return NULL;
  }
  const fer_tensor* constant = edge->constant;
  const int channel_axis = constant->shape.rank - fer_edge_shape(found->x)->rank + 1;
  if (constant->count != (channel_axis >= 0 ? constant->shape.dims[channel_axis] : 1)) {
    return NULL;
  }
  found->last = next;
  return constant;
}

static double value_at(const fer_tensor* tensor, int64_t index, double absent) {
  if (tensor == NULL) {
    return absent;
  }
  return fer_load_double(tensor->dtype, tensor->data, tensor->count == 1 ? 0 : index);
}

static fer_status replace(const fer_node* instance_norm, const group_norm* found) {
  fer_builder builder = fer_builder_before(found->last);
  const fer_dtype dtype = fer_edge_dtype(found->x);
  fer_edge* scales = fer_build_blank(&builder, dtype, &FER_SHAPE(found->channels));
  fer_edge* biases = fer_build_blank(&builder, dtype, &FER_SHAPE(found->channels));
  FER_TRY(builder.status);
  for (int64_t channel = 0; channel < found->channels; channel++) {
    const int64_t group = channel / (found->channels / found->groups);
    const double scale = value_at(found->scale, channel, 1);
    const double group_scale = value_at(fer_node_constant(instance_norm, 1), group, 1);
    const double group_bias = value_at(fer_node_constant(instance_norm, 2), group, 0);
    fer_store_double(dtype, scales->constant->data, channel, group_scale * scale);
    fer_store_double(dtype, biases->constant->data, channel,
                     (group_bias * scale) + value_at(found->bias, channel, 0));
  }
  fer_edge* result = fer_build(&builder, "GroupNormalization", found->x, scales, biases);
  fer_set_integer(&builder, fer_built(result), "num_groups", found->groups);
  fer_set_float(&builder, fer_built(result), "epsilon", fer_norm_epsilon(instance_norm));
  return fer_builder_replace_typed(&builder, result);
}

fer_status fer_fuse_group_norms(const fer_compiler* compiler, fer_graph* graph) {
  if (!fer_may_build(compiler, "GroupNormalization")) {
    return FER_OK;
  }
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    group_norm found;
    if (fer_node_is(node, "InstanceNormalization") && match(node, &found)) {
      found.scale = take_parameter(&found, "Mul");
      found.bias = take_parameter(&found, "Add");
      FER_TRY(replace(node, &found));
    }
  }
  return FER_OK;
}
