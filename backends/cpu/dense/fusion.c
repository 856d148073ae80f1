/* Two rewrites for the CPU's own convolution kernels, after the epilogues have been fused.
 *
 * A convolution of an image with a few channels reads that channels-first, in place of a Transpose
 * that it alone reads. And depthwise convolutions and maximum pools form a chain with their
 * neighbours, as far as nothing else reads what passes between them and no residual is added. */
#include "backends/cpu/dense/fusion.h"

#include "core/ops/chain.h"
#include "core/passes/layout.h"
#include "core/runtime/backend.h"

enum { WEIGHTS = 1, RESIDUAL = 3, MOST_DENSE_CHANNELS = 16, MOST_REACH = 16 };

static bool is_built_in(const fer_node* node) {
  return fer_kernel_choice_of(node) != FER_CHOOSE_ONEDNN &&
         fer_edge_dtype(node->outputs[0]) == FER_FLOAT32;
}

/* The shape of the constant weights of a convolution that these kernels take; else NULL. */
static const fer_shape* filters_of(const fer_node* node) {
  const fer_tensor* weights =
      fer_node_is(node, "ferrule.Convolution") ? fer_node_constant(node, WEIGHTS) : NULL;
  return weights != NULL && is_built_in(node) && weights->shape.rank <= 4 && weights->count > 0
             ? &weights->shape
             : NULL;
}

/* One with many channels has better methods. A modest window keeps its padding in proportion. */
static bool suits_as_first(const fer_convolution* geometry) {
  bool suits = geometry->input_channels <= MOST_DENSE_CHANNELS;
  for (int i = 0; i < geometry->window.rank; i++) {
    const fer_window_axis* axis = &geometry->window.axes[i];
    suits = suits && axis->dilation == 1 && axis->kernel <= MOST_REACH &&
            axis->stride <= axis->kernel && axis->pad_begin < axis->kernel &&
            axis->pad_end < axis->kernel;
  }
  return suits;
}

/* Whether `node`, which may be NULL, can be a stage. */
static bool find_kind(const fer_node* node, fer_stage_kind* out_kind) {
  const fer_shape* filters = filters_of(node);
  const bool pools = fer_node_is(node, "ferrule.Pooling") && is_built_in(node);
  fer_stage stage;
  if ((filters == NULL && !pools) ||
      fer_stage_of(node, &node->graph->module->symbols, fer_edge_shape(fer_node_input(node, 0)),
                   filters, &stage) != FER_OK) {
    return false;
  }
  *out_kind = stage.kind;
  return stage.kind != FER_STAGE_DENSE || suits_as_first(&stage.geometry);
}

/* The node that could continue where `node` ends, without a tensor between them. */
static fer_node* next_stage(const fer_node* node) {
  fer_node* reader = fer_joinable_reader(node);
  return reader != NULL && fer_node_input(node, RESIDUAL) == NULL &&
                 fer_node_input(reader, 0) == node->outputs[0]
             ? reader
             : NULL;
}

/* Gives the length of the chain from `first` on, or 0 if it would only multiply matrices. */
static int find_chain(fer_node* first, fer_node** out_nodes) {
  int count = 0;
  bool gains = false;
  fer_stage_kind kind = FER_STAGE_DENSE;
  for (fer_node* node = first;
       count < FER_MAX_STAGES && find_kind(node, &kind) && (count == 0 || kind != FER_STAGE_DENSE);
       node = next_stage(node)) {
    gains = gains || kind == FER_STAGE_DEPTHWISE || kind == FER_STAGE_MAXIMUM;
    out_nodes[count++] = node;
  }
  return gains ? count : 0;
}

static fer_status build_chain(fer_node* const* nodes, int count) {
  fer_node* last = nodes[count - 1];
  fer_builder builder = fer_builder_before(last);
  fer_edge* result = fer_build(&builder, "ferrule.ConvolutionChain", fer_node_input(nodes[0], 0),
                               NULL, NULL, fer_node_input(last, RESIDUAL));
  for (int index = 0; index < count; index++) {
    fer_append_stage(&builder, fer_built(result), nodes[index]);
  }
  FER_TRY(builder.status);
  result->fact.type = last->outputs[0]->fact.type;
  FER_TRY(fer_builder_replace(&builder, result));
  for (int index = count - 2; index >= 0; index--) {
    fer_node_remove(nodes[index]);
  }
  return FER_OK;
}

fer_status fer_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  /* A removed node still leads on to the graph. */
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (node->graph != NULL) {
      FER_TRY(filters_of(node) != NULL ? fer_read_planes(node) : FER_OK);
      fer_node* nodes[FER_MAX_STAGES];
      const int count = find_chain(node, nodes);
      FER_TRY(count > 1 ? build_chain(nodes, count) : FER_OK);
    }
  }
  return FER_OK;
}
