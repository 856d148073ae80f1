/* Lets a float32 kernel serve the operators of core/ops/compact.h, on shapes that their own kernels
 * leave. Each operand of another type has a float32 copy in the scratch stand in for it. */
#ifndef FERRULE_BACKENDS_CPU_STAND_INS_H_
#define FERRULE_BACKENDS_CPU_STAND_INS_H_

#include "core/runtime/kernel.h"

enum { FER_STAND_IN_INPUTS = 4 };

typedef struct fer_stand_ins {
  fer_operand operands[FER_STAND_IN_INPUTS + 1]; /* the last is the output */
  size_t offsets[FER_STAND_IN_INPUTS + 1];
} fer_stand_ins;

FER_MUST_CHECK fer_status fer_stand_ins_reshape(fer_call* call, fer_stand_ins* self,
                                                fer_status (*reshape)(fer_call* call));

FER_MUST_CHECK fer_status fer_stand_ins_run(const fer_call* call, fer_stand_ins* self,
                                            fer_status (*run)(fer_call* call));

#endif
