/* Measures what the processor can do at best, for a profile to be compared with. */
#ifndef FERRULE_BACKENDS_CPU_PEAK_H_
#define FERRULE_BACKENDS_CPU_PEAK_H_

#include "core/base/threads.h"

/* Gives float32 operations, and bytes read from main memory, in a second. */
FER_MUST_CHECK fer_status fer_cpu_measure_peak(fer_pool* pool, fer_threads* threads,
                                               double* out_operations, double* out_bytes);

#endif
