/* Finds the kernel for each placed node, and deals with the nodes that their device has none for.
 */
#ifndef FERRULE_CORE_RUNTIME_KERNEL_CHOICE_H_
#define FERRULE_CORE_RUNTIME_KERNEL_CHOICE_H_

#include "core/runtime/config.h"

/* A rewrite that expands each composite operator which its device has no kernel for. */
fer_status fer_expand_unclaimed(const fer_compiler* compiler, fer_graph* graph);

/* Once the module is final, moves to the host the shape arithmetic, the control flow, and each node
 * that its device cannot run. Unless `may_fall_back`, the last kind goes to the report instead. */
fer_status fer_settle_places(const fer_graph* graph, bool may_fall_back, fer_report* report);

/* The kernel for an analysed node in its place, or on the host; NULL if there is none. */
const fer_kernel* fer_kernel_for(const fer_node* node);
const fer_kernel* fer_host_kernel_for(const fer_node* node);

#endif
