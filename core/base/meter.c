#include "core/base/meter.h"

#include "core/base/checked.h"

static _Thread_local fer_meter* running;

void fer_meter_start(fer_meter* meter) {
  *meter = (fer_meter){.outer = running};
  running = meter;
}

void fer_meter_stop(fer_meter* meter) {
  running = meter->outer;
  meter->outer = NULL;
}

void fer_meter_count(fer_purpose purpose, int64_t change) {
  fer_meter* meter = running;
  if (meter != NULL) {
    meter->held += change;
    meter->held_for[purpose] += change;
    meter->peak = fer_max(meter->peak, meter->held);
  }
}

void fer_meter_count_mapped(int64_t change) {
  if (running != NULL) {
    running->mapped += change;
  }
}
