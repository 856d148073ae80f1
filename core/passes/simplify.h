/* Rewrites that remove needless movement and repeated work. Each is a fer_pass. */
#ifndef FERRULE_CORE_PASSES_SIMPLIFY_H_
#define FERRULE_CORE_PASSES_SIMPLIFY_H_

#include "core/passes/passes.h"

fer_status fer_merge_duplicates(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_drop_no_ops(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_merge_transposes(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_merge_reshapes(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fix_reshape_targets(const fer_compiler* compiler, fer_graph* graph);

/* Makes a Reshape read `input` with a constant target, if one provably gives the shape that its
 * output has now. Otherwise it leaves the node as it is. */
fer_status fer_retarget_reshape(fer_node* reshape, fer_edge* input);

#endif
