/* ferrule.Append. */
#include "core/ops/append.h"

#include "backends/gpu/families.h"
#include "shaders/grow_cache.h"

static fer_status clear_growth(fer_call* call) {
  const int64_t count = call->outputs[0].count - call->inputs[FER_APPEND_PAST].count;
  const fer_grow_cache_job job = {.grid = fer_grid_of_items(call, count),
                                  .y = fer_bind_output(0),
                                  .count = (uint32_t)count,
                                  .first = (uint32_t)call->inputs[FER_APPEND_PAST].count};
  return fer_launch_grow_cache(call, &job);
}

static fer_status reshape(fer_call* call) {
  const fer_operand* fresh = &call->inputs[FER_APPEND_FRESH];
  const fer_append_geometry geometry = fer_append_geometry_of(call->node, &fresh->shape);
  const int64_t last_start = call->outputs[0].shape.dims[0] - geometry.positions;
  const bool has_starts = fer_call_input(call, FER_APPEND_STARTS) != NULL;
  if (last_start < 0) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "the new positions do not fit the cache");
  }
  if (has_starts) {
    FER_TRY(clear_growth(call));
  }
  const fer_grow_cache_job job = {.grid = fer_grid_of_items(call, fresh->count),
                                  .fault.kind = has_starts ? FER_BIND_FAULT : FER_BIND_NOTHING,
                                  .x = fer_bind_input(FER_APPEND_FRESH),
                                  .starts = fer_bind_input(FER_APPEND_STARTS),
                                  .y = fer_bind_output(0),
                                  .reporter = (uint32_t)call->node->step_index + 1,
                                  .count = (uint32_t)fresh->count,
                                  .rows = (uint32_t)geometry.rows,
                                  .rows_per_item = (uint32_t)geometry.rows_per_item,
                                  .positions = (uint32_t)geometry.positions,
                                  .width = (uint32_t)geometry.width,
                                  .last_start = (uint32_t)last_start};
  return fer_launch_grow_cache(call, &job);
}

const fer_kernel fer_gpu_append_kernels[] = {
    {"ferrule.Append", .dtypes = FER_ONLY(FER_FLOAT32) | FER_ONLY(FER_FLOAT16), .reshape = reshape},
    {0},
};
