#include "backends/cpu/quantised/dynamic.h"

#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/quantise.h"
#include "core/base/checked.h"

enum { MAX_PARTS = 64, SMALLEST_PART = 4096 };

typedef struct job {
  const fer_quantise_routines* routines;
  uint8_t* to;
  const float* from;
  int64_t count;
  int64_t part_size;
  fer_range ranges[MAX_PARTS];
  float scale;
  float zero;
} job;

static void measure_parts(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  job* self = context;
  const int64_t first = begin * self->part_size;
  const int64_t count = fer_min(end * self->part_size, self->count) - first;
  self->routines->widen_range(&self->ranges[begin], self->from + first, count);
}

static void quantise_parts(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const int64_t first = begin * self->part_size;
  const int64_t count = fer_min(end * self->part_size, self->count) - first;
  const fer_byte_scaling scaling = {.scale = &self->scale, .zero = &self->zero};
  self->routines->quantise(&scaling, self->to + first, self->from + first, count);
}

fer_dynamic_scaling fer_quantise_dynamically(fer_threads* threads, uint8_t* to, const float* from,
                                             int64_t count) {
  job self = {.routines = FER_SIMD_SELECT(fer_quantise), .to = to, .from = from, .count = count};
  self.part_size = fer_max(fer_divide_up(count, MAX_PARTS * SMALLEST_PART), 1) * SMALLEST_PART;
  const int64_t parts = fer_divide_up(count, self.part_size);
  fer_threads_split(threads, parts, 2 * self.part_size, measure_parts, &self);
  fer_range range = {0};
  for (int64_t part = 0; part < parts; part++) {
    range.low = fminf(range.low, self.ranges[part].low);
    range.high = fmaxf(range.high, self.ranges[part].high);
  }
  self.scale = range.high == range.low ? 1 : (range.high - range.low) / UINT8_MAX;
  self.zero = nearbyintf(fminf(fmaxf(-range.low / self.scale, 0), UINT8_MAX));
  fer_threads_split(threads, parts, 2 * self.part_size, quantise_parts, &self);
  return (fer_dynamic_scaling){self.scale, (uint8_t)self.zero};
}

static fer_status run_dynamic(fer_call* call) {
  const fer_dynamic_scaling scaling = fer_quantise_dynamically(
      call->threads, call->outputs[0].data, call->inputs[0].data, call->inputs[0].count);
  *(float*)call->outputs[1].data = scaling.scale;
  *(uint8_t*)call->outputs[2].data = scaling.zero;
  return FER_OK;
}

const fer_kernel fer_cpu_dynamic_quantisation_kernels[] = {
    {.op = "DynamicQuantizeLinear", .run = run_dynamic},
    {0},
};
