/* Quantisation to uint8 over the data's own range, as DynamicQuantizeLinear defines it. */
#ifndef FERRULE_BACKENDS_CPU_QUANTISED_DYNAMIC_H_
#define FERRULE_BACKENDS_CPU_QUANTISED_DYNAMIC_H_

#include "core/base/threads.h"

typedef struct fer_dynamic_scaling {
  float scale;
  uint8_t zero;
} fer_dynamic_scaling;

fer_dynamic_scaling fer_quantise_dynamically(fer_threads* threads, uint8_t* to, const float* from,
                                             int64_t count);

#endif
