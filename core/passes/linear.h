/* The rewrites around convolutions and matrix products, and what they share. */
#ifndef FERRULE_CORE_PASSES_LINEAR_H_
#define FERRULE_CORE_PASSES_LINEAR_H_

#include "core/passes/passes.h"

/* These two keep to ONNX's operators. */
fer_status fer_fold_padding(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fold_channel_affine(const fer_compiler* compiler, fer_graph* graph);

/* These make the fused operators of convolution.h, pooling.h and matmul.h. In this order. */
fer_status fer_lay_out_channels_last(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_matmul_operands(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_epilogues(const fer_compiler* compiler, fer_graph* graph);

/* Makes ferrule.Regroup. It follows the layout. */
fer_status fer_fuse_shuffles(const fer_compiler* compiler, fer_graph* graph);

/* Makes ferrule.Attention. */
fer_status fer_fuse_attention(const fer_compiler* compiler, fer_graph* graph);

/* The producer of `edge` if that is a `type`, in the same place as `reader`. */
fer_node* fer_joinable_producer(const fer_node* reader, const fer_edge* edge, const char* type);

/* The only reader of the first output of `node`, if it is in the same place. */
fer_node* fer_joinable_reader(const fer_node* node);

/* Whether `transpose` has just this order of axes. */
bool fer_transposes_as(const fer_node* transpose, const int64_t* order, int rank);

/* Reads a constant list of distinct axes of a tensor of `rank`, each in [0, rank). Returns their
 * count, or -1 if the input is omitted or is no such list. */
int fer_constant_axes(const fer_node* node, int index, int rank, int64_t* out_axes);

/* x * scale + shift. */
typedef struct fer_affine {
  double scale;
  double shift;
} fer_affine;

/* Whether `node` is a BatchNormalization for inference, with constants for `channels` channels. */
bool fer_is_constant_batch_norm(const fer_node* node, fer_dim channels);
fer_affine fer_batch_norm_affine(const fer_node* node, int64_t channel);

#endif
