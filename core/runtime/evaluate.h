/* Computes one node on its constant inputs, for constant folding. */
#ifndef FERRULE_CORE_RUNTIME_EVALUATE_H_
#define FERRULE_CORE_RUNTIME_EVALUATE_H_

#include "core/runtime/kernel.h"

/* The caller releases what is left in `out_tensors`, which starts as NULLs, after a failure too. */
fer_status fer_evaluate(const fer_node* node, const fer_kernel* kernel, fer_threads* threads,
                        fer_tensor** out_tensors);

/* Replaces each misaligned constant of the node that its kernel cannot read by an aligned copy. */
fer_status fer_align_constants(const fer_node* node, const fer_kernel* kernel);

/* The same for one edge, which may be NULL or no constant. */
fer_status fer_align_constant(fer_pool* pool, fer_edge* edge);

#endif
