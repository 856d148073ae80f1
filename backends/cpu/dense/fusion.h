/* The rewrite that serves this folder's convolutions. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_FUSION_H_
#define FERRULE_BACKENDS_CPU_DENSE_FUSION_H_

#include "core/passes/passes.h"

/* Makes the operator of separable.h, and has first layers read channels-first. It follows
 * fer_fuse_epilogues(). */
fer_status fer_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph);

#endif
