/* Two rewrites for the CPU's own convolution kernels, after the epilogues have been fused.
 *
 * A depthwise convolution takes in a pointwise one on either side, if nothing else reads what
 * passes between them and no residual is added there. And a convolution of an image with a few
 * channels reads that channels-first, in place of a Transpose that it alone reads. */
#include "backends/cpu/dense/fusion.h"

#include "core/ops/separable.h"
#include "core/passes/layout.h"
#include "core/runtime/backend.h"

enum { WEIGHTS = 1, BIAS, RESIDUAL, MOST_PLANES = 4 };

/* The shape of the constant weights of a convolution that these kernels take; else NULL. */
static const fer_shape* filters_of(const fer_node* node) {
  if (!fer_node_is(node, "ferrule.Convolution") ||
      fer_kernel_choice_of(node) == FER_CHOOSE_ONEDNN ||
      fer_node_integer(node, "planar_input", 0) != 0) {
    return NULL;
  }
  const fer_tensor* weights = fer_node_constant(node, WEIGHTS);
  return weights != NULL && weights->dtype != FER_FLOAT64 && weights->shape.rank <= 4 &&
                 fer_shape_count(&weights->shape) > 0
             ? &weights->shape
             : NULL;
}

static bool is_depthwise(const fer_node* node) {
  const fer_shape* filters = filters_of(node);
  return filters != NULL && filters->dims[0] > 1 && filters->dims[1] == 1 &&
         fer_node_integer(node, "group", 1) == filters->dims[0];
}

static bool is_pointwise(const fer_node* node) {
  static const fer_dim ones[] = {1, 1};
  const fer_shape* filters = filters_of(node);
  fer_window window;
  if (filters == NULL || fer_node_integer(node, "group", 1) != 1 ||
      fer_shape_count(filters) != filters->dims[0] * filters->dims[1] ||
      fer_window_of(node, NULL, filters->rank - 2, ones, ones, &window) != FER_OK) {
    return false;
  }
  return window.axes[0].stride == 1 && window.axes[window.rank - 1].stride == 1 &&
         fer_window_output_count(&window) == 1;
}

/* The node that could continue where `node` ends, without a tensor between them. */
static fer_node* next_stage(const fer_node* node) {
  fer_node* reader = fer_joinable_reader(node);
  return reader != NULL && fer_node_input(node, RESIDUAL) == NULL &&
                 fer_node_input(reader, 0) == node->outputs[0]
             ? reader
             : NULL;
}

static fer_node* expansion_of(const fer_node* depthwise) {
  fer_node* node = fer_node_input(depthwise, 0)->producer;
  return is_pointwise(node) && next_stage(node) == depthwise ? node : NULL;
}

/* One that widens is left to a depthwise convolution after it, which spares the larger tensor. */
static fer_node* projection_of(const fer_node* depthwise) {
  fer_node* node = next_stage(depthwise);
  if (!is_pointwise(node)) {
    return NULL;
  }
  const fer_shape* filters = filters_of(node);
  return filters->dims[0] > filters->dims[1] && is_depthwise(next_stage(node)) ? NULL : node;
}

static fer_status take_stage(fer_builder* builder, fer_node* fused, const fer_node* stage,
                             int input, const fer_activation_names* names) {
  if (stage == NULL) {
    return FER_OK;
  }
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(stage, &activation));
  fer_set_input(builder, fused, input, fer_node_input(stage, WEIGHTS));
  fer_set_input(builder, fused, input + 1, fer_node_input(stage, BIAS));
  fer_set_named_activation(builder, fused, names, &activation);
  return builder->status;
}

/* Gives the node at which the search goes on. */
static fer_status fuse_separable(fer_node* depthwise, fer_node** out_next) {
  fer_node* expansion = expansion_of(depthwise);
  fer_node* projection = projection_of(depthwise);
  if (expansion == NULL && projection == NULL) {
    return FER_OK;
  }
  fer_node* last = projection != NULL ? projection : depthwise;
  fer_edge* inputs[FER_SEPARABLE_INPUT_COUNT] = {
      fer_node_input(expansion != NULL ? expansion : depthwise, 0),
      fer_node_input(depthwise, WEIGHTS), fer_node_input(depthwise, BIAS),
      fer_node_input(last, RESIDUAL)};
  fer_builder builder = fer_builder_before(last);
  fer_edge* result =
      fer_build_single(&builder, "ferrule.SeparableConvolution", inputs, FER_SEPARABLE_INPUT_COUNT);
  fer_node* fused = fer_built(result);
  fer_copy_attributes(&builder, fused, depthwise);
  FER_TRY(
      take_stage(&builder, fused, expansion, FER_EXPANSION_INPUT, &fer_expansion_activation_names));
  FER_TRY(take_stage(&builder, fused, projection, FER_PROJECTION_INPUT,
                     &fer_projection_activation_names));
  *out_next = depthwise->next == projection ? fused : depthwise->next;
  FER_TRY(fer_builder_replace(&builder, result));
  if (projection != NULL) {
    fer_node_remove(depthwise);
  }
  if (expansion != NULL) {
    fer_node_remove(expansion);
  }
  return FER_OK;
}

static fer_status read_planes(fer_node* node) {
  const fer_shape* filters = filters_of(node);
  if (filters == NULL || filters->dims[1] > MOST_PLANES ||
      fer_node_integer(node, "group", 1) != 1) {
    return FER_OK;
  }
  const fer_node* transpose = fer_joinable_producer(node, fer_node_input(node, 0), "Transpose");
  int64_t order[FER_MAX_RANK];
  fer_layout_order(filters->rank, order);
  if (transpose == NULL || fer_joinable_reader(transpose) != node ||
      !fer_transposes_as(transpose, order, filters->rank)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_set_input(&builder, node, 0, fer_node_input(transpose, 0));
  fer_set_integer(&builder, node, "planar_input", 1);
  return builder.status;
}

fer_status fer_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node *node = graph->first, *next = NULL; node != NULL; node = next) {
    next = node->next;
    FER_TRY(is_depthwise(node) ? fuse_separable(node, &next) : read_planes(node));
  }
  return FER_OK;
}
