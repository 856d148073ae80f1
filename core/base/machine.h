/* What the machine is. */
#ifndef FERRULE_CORE_BASE_MACHINE_H_
#define FERRULE_CORE_BASE_MACHINE_H_

#include "core/base/text.h"

fer_text fer_processor_name(void);

/* In bytes; 0 if the system does not say. */
uint64_t fer_physical_memory(void);

/* The size of one core's second-level cache; a common one if the system does not say. */
int64_t fer_core_cache_bytes(void);

/* Whether it is an arm64 one with the SDOT instruction. */
bool fer_processor_has_arm_dot_product(void);

/* Whether it can add two vectors of floats in each cycle beside two fused multiply-adds: Zen 3 and
 * later. */
bool fer_processor_has_separate_adders(void);

/* The number of the CPU that the calling thread is on, or -1 if the system does not tell. */
int fer_current_cpu(void);

#endif
