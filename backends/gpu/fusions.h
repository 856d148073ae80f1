/* Rewrites that save a GPU dispatches. They leave the nodes of the host alone, and follow
 * fer_fuse_epilogues(). Each is a fer_pass. */
#ifndef FERRULE_BACKENDS_GPU_FUSIONS_H_
#define FERRULE_BACKENDS_GPU_FUSIONS_H_

#include "core/runtime/backend.h"

/* Makes ferrule.ConvolutionChain, and has first layers read channels-first. */
fer_status fer_gpu_fuse_convolutions(const fer_compiler* compiler, fer_graph* graph);

/* Makes ferrule.Formula. */
fer_status fer_gpu_fuse_formulas(const fer_compiler* compiler, fer_graph* graph);

static inline bool fer_is_on_gpu(const fer_node* node) { return node->place->site != 0; }

#endif
