/* Keeps large weights as small in memory as they are in the file: the constant input of a
 * DequantizeLinear, or of a Cast from float16 to float32. */
#ifndef FERRULE_CORE_PASSES_COMPACT_WEIGHTS_H_
#define FERRULE_CORE_PASSES_COMPACT_WEIGHTS_H_

#include "core/passes/passes.h"

/* Whether `node` is such a one, and only gives the weights of MatMul, Gemm and Conv nodes or the
 * table of Gather nodes. It is then not folded, and waits for the two passes below. So do
 * small weights that may go to an integer product. */
bool fer_awaits_compact_readers(const fer_node* node);

/* Gathers rows first and expands those. It keeps to ONNX's operators. */
fer_status fer_gather_compact_rows(const fer_compiler* compiler, fer_graph* graph);

/* After fer_fuse_epilogues(): makes the compact operators of core/ops/compact.h, and has the
 * weights that they do not take folded after all. */
fer_status fer_fuse_compact_weights(const fer_compiler* compiler, fer_graph* graph);

#endif
