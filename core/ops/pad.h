/* What kernels and rewrites share with the rule of Pad. */
#ifndef FERRULE_CORE_OPS_PAD_H_
#define FERRULE_CORE_OPS_PAD_H_

#include "core/ops/op.h"

typedef enum fer_pad_mode {
  FER_PAD_CONSTANT,
  FER_PAD_REFLECT,
  FER_PAD_EDGE,
  FER_PAD_WRAP,
} fer_pad_mode;

/* The amounts for every axis of the input. A negative one crops, before any padding is added. */
typedef struct fer_padding {
  fer_pad_mode mode;
  fer_dim before[FER_MAX_RANK];
  fer_dim after[FER_MAX_RANK];
} fer_padding;

/* Amounts that cannot be known yet are FER_DIM_UNKNOWN. */
fer_status fer_read_padding(const fer_inference* inference, fer_padding* out_padding);

#endif
