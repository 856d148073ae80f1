/* The weights of core/ops/compact.h, for kernels that work on strips of floats. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_COMPACT_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_COMPACT_H_

#include "backends/cpu/strips.h"

/* Whether the CPU's kernels take a compact node. */
bool fer_accepts_compact(const fer_node* node);

/* Packs the weights of a compact node in their own size, and sets the strips' `expand`. For
 * fer_strips_update() they also need scratch, which fer_pack_weights() reserves. */
FER_MUST_CHECK fer_status fer_prepare_compact_strips(fer_call* call, const fer_strip_layout* layout,
                                                     fer_strips* out_strips);

#endif
