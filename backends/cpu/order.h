/* One order for numbers of every type. */
#ifndef FERRULE_BACKENDS_CPU_ORDER_H_
#define FERRULE_BACKENDS_CPU_ORDER_H_

#include "backends/cpu/elements.h"

/* Writes keys that compare as the numbers or booleans at `first`, `first + stride` and so on do.
 * The two zeros are equal, and so are all NaNs, which come last. */
void fer_order_keys(fer_dtype dtype, const void* data, int64_t first, int64_t stride, int64_t count,
                    uint64_t* out_keys);

#endif
