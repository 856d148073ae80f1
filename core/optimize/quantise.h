/* Stores a tensor in fewer bits. */
#ifndef FERRULE_CORE_OPTIMIZE_QUANTISE_H
#define FERRULE_CORE_OPTIMIZE_QUANTISE_H

#include "core/optimize/job.h"

/* Which values share a scale. */
typedef struct fer_scaling {
  int axis;
  int64_t block; /* positions along `axis` that share one; 0 if each has one for all its values */
} fer_scaling;

/* Each gives references, also after a failure. It leaves them NULL if the format cannot hold the
 * values: they are not finite, or beyond the range of halves. */

FER_MUST_CHECK fer_status fer_halve(fer_job* job, const fer_tensor* tensor,
                                    fer_tensor** out_halves);

/* Gives the operands of a DequantizeLinear without a zero point. `dtype` is int8 or int4, and the
 * scales have the tensor's own type. */
FER_MUST_CHECK fer_status fer_quantise(fer_job* job, const fer_tensor* tensor, fer_dtype dtype,
                                       fer_scaling scaling, fer_tensor** out_integers,
                                       fer_tensor** out_scales);

#endif
