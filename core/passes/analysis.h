/* The steps that fer_analyse() takes a node through. */
#ifndef FERRULE_CORE_PASSES_ANALYSIS_H_
#define FERRULE_CORE_PASSES_ANALYSIS_H_

#include "core/passes/passes.h"

/* Gives an edge a new fact. If that differs from the old one, its readers are analysed again. */
void fer_edge_learn(fer_edge* edge, const fer_fact* fact);

/* Makes a node of the file one that analysis leaves as it is, with the types that its outputs have
 * now, and that no rewrite matches. It cannot run; this is for graphs that will be written. */
fer_status fer_make_opaque(fer_node* node);

/* Replaces an If whose condition is known by that branch. */
fer_status fer_inline_known_branch(fer_node* node);

/* Turns a node's outputs into constants and removes it, if they are known or cheap to hold. */
fer_status fer_fold(const fer_compiler* compiler, fer_node* node);

/* If a kernel would accept the node with wider types, puts Casts around it to that end. */
fer_status fer_widen(const fer_compiler* compiler, fer_node* node, bool* out_widened);

/* Has a node compute on float32 in place of halves, so that nothing is rounded to those on its way
 * to the next such node. */
fer_status fer_upcast(const fer_compiler* compiler, fer_node* node, bool* out_widened);

/* Removes a node together with the nodes of its subgraphs. */
void fer_discard_node(fer_node* node);

/* Frees the tensor of a constant that nothing reads. `edge` may be NULL, or no constant. */
void fer_drop_if_unread(fer_edge* edge);

#endif
