/* Rewrites of elementwise arithmetic and of the normalisations. Each is a fer_pass. */
#ifndef FERRULE_CORE_PASSES_ARITHMETIC_H_
#define FERRULE_CORE_PASSES_ARITHMETIC_H_

#include "core/passes/passes.h"

/* These keep to ONNX's operators. The fusions expect the first two to have run. */
fer_status fer_merge_casts(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_simplify_arithmetic(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_gated_activations(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_layer_norms(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_group_norms(const fer_compiler* compiler, fer_graph* graph);

/* These make the fused operators of core/ops/math/normalize.h. */
fer_status fer_fuse_norm_activations(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_norm_skips(const fer_compiler* compiler, fer_graph* graph);

#endif
