/* Turns the indices in a call's input 1 into checked byte offsets in its input 0. The offsets go to
 * the start of the scratch, so that what is used is what was checked. */
#ifndef FERRULE_BACKENDS_CPU_INDICES_H_
#define FERRULE_BACKENDS_CPU_INDICES_H_

#include "core/runtime/kernel.h"

/* A gather or a scatter moves `count` units in each of `repeats` equal blocks of the data. */
typedef struct fer_addressing {
  int64_t repeats;
  int64_t count;
  size_t unit_size; /* in bytes */
  int axis;         /* the one that is indexed, or the first of them */
  fer_status (*locate)(const fer_call* call, const struct fer_addressing* addressing);
} fer_addressing;

/* Each is a reshape that fills a fer_addressing at the start of `call->prepared`. An index picks a
 * slice along an axis; or one element along it; or a tuple of them picks a slice. */
fer_status fer_cpu_address_slices(fer_call* call);
fer_status fer_cpu_address_elements(fer_call* call);
fer_status fer_cpu_address_tuples(fer_call* call);

#endif
