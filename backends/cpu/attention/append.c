/* ferrule.Append. */
#include "core/ops/append.h"

#include <inttypes.h>
#include <string.h>

#include "backends/cpu/families.h"

static fer_status run(fer_call* call) {
  const fer_operand* past = &call->inputs[FER_APPEND_PAST];
  const fer_operand* fresh = &call->inputs[FER_APPEND_FRESH];
  const fer_operand* starts = fer_call_input(call, FER_APPEND_STARTS);
  const fer_operand* cache = &call->outputs[0];
  const fer_append_geometry geometry = fer_append_geometry_of(call->node, &fresh->shape);
  const int64_t bytes = (int64_t)fer_dtype_bytes(cache->dtype, geometry.width);
  if (starts != NULL) {
    memset((char*)cache->data + fer_operand_bytes(past), 0,
           fer_operand_bytes(cache) - fer_operand_bytes(past));
  }
  call->untouched_bytes = 2.0 * (double)fer_operand_bytes(past);
  const char* from = fresh->data;
  for (int64_t row = 0; row < geometry.rows; row++) {
    const int64_t start = starts != NULL
                              ? ((const int64_t*)starts->data)[row / geometry.rows_per_item]
                              : past->shape.dims[0];
    if (start < 0 || start > cache->shape.dims[0] - geometry.positions) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "%" PRId64 " positions from %" PRId64 " do not fit a cache of %" PRId64,
                           geometry.positions, start, cache->shape.dims[0]);
    }
    for (int64_t position = start; position < start + geometry.positions; position++) {
      memcpy((char*)cache->data + (((position * geometry.rows) + row) * bytes), from,
             (size_t)bytes);
      from += bytes;
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_append_kernels[] = {
    {"ferrule.Append", .run = run},
    {0},
};
