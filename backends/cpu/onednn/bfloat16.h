/* Lower precision on the CPU, which is oneDNN's bfloat16. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_BFLOAT16_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_BFLOAT16_H_

#include "core/passes/passes.h"

/* After fer_fuse_epilogues(): makes the bfloat16 operators of core/ops/compact.h. */
fer_status fer_narrow_to_bfloat16(const fer_compiler* compiler, fer_graph* graph);

#endif
