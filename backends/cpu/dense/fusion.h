/* The rewrites that serve this folder's kernels. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_FUSION_H_
#define FERRULE_BACKENDS_CPU_DENSE_FUSION_H_

#include "core/passes/passes.h"

/* Makes the operator of core/ops/chain.h, and has first layers read channels-first. It follows
 * fer_fuse_epilogues(). */
fer_status fer_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph);

#endif
