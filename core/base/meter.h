/* Measures the memory that one piece of work takes, whatever else shares its pool: a meter sees all
 * that the calling thread acquires and releases while it is running. */
#ifndef FERRULE_CORE_BASE_METER_H_
#define FERRULE_CORE_BASE_METER_H_

#include "core/base/pool.h"

typedef struct fer_meter {
  int64_t held;
  int64_t peak;
  int64_t held_for[FER_PURPOSE_COUNT];
  int64_t mapped;
  struct fer_meter* outer;
} fer_meter;

/* Meters nest, and only the innermost counts. */
void fer_meter_start(fer_meter* meter);
void fer_meter_stop(fer_meter* meter);

/* Counts a change on the running meter, if there is one. Pools call it; so do estimates, for what
 * they only pretend to allocate. */
void fer_meter_count(fer_purpose purpose, int64_t change);

void fer_meter_count_mapped(int64_t change);

#endif
