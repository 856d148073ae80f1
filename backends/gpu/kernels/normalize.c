/* The norms. BatchNormalization, and a LayerNormalization that gives its statistics, are expanded.
 */
#include "core/ops/math/normalize.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/base/checked.h"
#include "core/ops/window.h"
#include "core/runtime/lanes.h"
#include "shaders/group_norm.h"
#include "shaders/layer_norm.h"
#include "shaders/response_norm.h"

/* Binds an input as whole rows that repeat after `*out_period` of them. One that broadcasts in any
 * other way is spelled out in the scratch first. */
static fer_status bind_rows(fer_call* call, int index, int64_t length, fer_binding* out_binding,
                            uint32_t* out_period) {
  const fer_operand* input = fer_call_input(call, index);
  const fer_operand* output = &call->outputs[0];
  if (input == NULL) {
    return FER_OK;
  }
  fer_walk walk = {.bindings[1] = fer_bind_input(index)};
  fer_walk_broadcast(&walk, (const fer_shape* [FER_WALK_OPERANDS]){&output->shape, &input->shape});
  const bool repeats = walk.rank <= 1 || (walk.rank == 2 && walk.axes[0].strides[1] == 0);
  if (repeats && input->count % length == 0) {
    *out_binding = fer_bind_input(index);
    *out_period = (uint32_t)(input->count / length);
    return FER_OK;
  }
  FER_TRY(fer_gpu_reserve_scratch(call, fer_dtype_bytes(input->dtype, output->count), out_binding));
  out_binding->dtype = input->dtype;
  *out_period = (uint32_t)(output->count / length);
  walk.bindings[0] = *out_binding;
  return fer_gpu_copy_walk(call, &walk);
}

static fer_status reshape_layer_norm(fer_call* call) {
  const fer_layer_norm norm = fer_layer_norm_of(call->node);
  const fer_operand* output = &call->outputs[0];
  int axis = 0;
  FER_TRY(fer_resolve_axis(call->node, norm.axis, output->shape.rank, &axis));
  const int64_t rows = fer_shape_product(&output->shape, 0, axis);
  const int64_t length = output->count / rows;
  const int64_t width = length % 4 == 0 ? 4 : 1;
  const fer_teams teams = fer_teams_for(call, rows, length / width, 1);
  fer_layer_norm_job job = {.grid = teams.grid,
                            .y = fer_bind_output(0),
                            .sum = fer_bind_output(1),
                            .quads = width == 4,
                            .lanes = (uint32_t)rows,
                            .extent = (uint32_t)(length / width),
                            .inner = 1,
                            .members = teams.members,
                            .periods = {1, 1, 1, 1},
                            .centred = norm.centred,
                            .epsilon = norm.epsilon};
  FER_TRY(bind_rows(call, 0, length, &job.x, &job.periods[0]));
  if (norm.has_skip) {
    FER_TRY(bind_rows(call, 1, length, &job.skip, &job.periods[1]));
  }
  FER_TRY(bind_rows(call, norm.scale_input, length, &job.scale, &job.periods[2]));
  FER_TRY(bind_rows(call, norm.scale_input + 1, length, &job.bias, &job.periods[3]));
  return fer_launch_layer_norm(call, &job);
}

static bool accepts_floats(const fer_node* node) {
  return fer_inputs_are_in(node, 0, FER_GPU_FLOATS) && fer_gpu_fits_bindings(node);
}

static bool accepts_layer_norm(const fer_node* node) {
  const bool gives_statistics =
      !fer_layer_norm_of(node).has_skip &&
      (fer_node_output(node, 1) != NULL || fer_node_output(node, 2) != NULL);
  return !gives_statistics && fer_node_output(node, 0) != NULL && accepts_floats(node);
}

/* Cuts the job's groups into pieces, if they are few and long. */
static fer_status launch_group_norm(fer_call* call, int64_t all_groups, fer_group_norm_job* job) {
  enum { SHORTEST_PIECE = 512, ENOUGH_TEAMS = 2048 };
  const int64_t wanted = fer_min(job->extent / SHORTEST_PIECE, ENOUGH_TEAMS / all_groups);
  job->piece_length = (uint32_t)fer_divide_up(job->extent, wanted > 2 ? wanted : 1);
  job->pieces = (uint32_t)fer_divide_up(job->extent, job->piece_length);
  job->lanes = (uint32_t)all_groups * job->pieces;
  const fer_teams teams = fer_teams_for(call, job->lanes, job->piece_length, 1);
  job->grid = teams.grid;
  job->members = teams.members;
  job->measures = true;
  if (job->pieces > 1) {
    FER_TRY(fer_gpu_reserve_scratch(call, job->lanes * sizeof(float[2]), &job->moments));
    FER_TRY(fer_launch_group_norm(call, job));
    job->measures = false;
  }
  job->applies = true;
  return fer_launch_group_norm(call, job);
}

static fer_status reshape_group_norm(fer_call* call) {
  fer_group_norm norm;
  FER_TRY(fer_group_norm_of(call->node, &norm));
  const fer_operand* x = &call->inputs[0];
  const int64_t batch = x->shape.dims[0];
  const int64_t channels = fer_shape_channels(&x->shape, norm.channels_last);
  const int64_t groups = norm.groups != 0 ? norm.groups : channels;
  const int64_t run = norm.channels_last ? channels / groups : x->count / batch / channels;
  const int64_t width = run % 4 == 0 ? 4 : 1;
  fer_group_norm_job job = {.x = fer_bind_input(0),
                            .scale = fer_bind_input(1),
                            .bias = fer_bind_input(2),
                            .y = fer_bind_output(0),
                            .quads = width == 4,
                            .activation = norm.activation.kind,
                            .extent = (uint32_t)(x->count / batch / groups / width),
                            .inner = 1,
                            .groups = (uint32_t)groups,
                            .group_channels = (uint32_t)(channels / groups),
                            .channels_last = norm.channels_last,
                            .run_length = (uint32_t)(run / width),
                            .epsilon = norm.epsilon,
                            .alpha = norm.activation.alpha,
                            .beta = norm.activation.beta};
  FER_TRY(fer_gpu_check_counts(call));
  return launch_group_norm(call, batch * groups, &job);
}

static fer_status reshape_response_norm(fer_call* call) {
  const fer_node* node = call->node;
  fer_lanes lanes;
  FER_TRY(fer_lanes_along(call, 1, &lanes));
  const int64_t size = fer_node_integer(node, "size", 1);
  const fer_response_norm_job job = {.grid = fer_grid_of_items(call, call->inputs[0].count),
                                     .x = fer_bind_input(0),
                                     .y = fer_bind_output(0),
                                     .count = (uint32_t)call->inputs[0].count,
                                     .channels = (uint32_t)lanes.length,
                                     .inner = (uint32_t)lanes.inner,
                                     .before = (uint32_t)fer_min((size - 1) / 2, lanes.length),
                                     .after = (uint32_t)fer_min(size / 2, lanes.length),
                                     .alpha = fer_node_float(node, "alpha", 1e-4f) / (float)size,
                                     .beta = fer_node_float(node, "beta", 0.75f),
                                     .bias = fer_node_float(node, "bias", 1)};
  return fer_launch_response_norm(call, &job);
}

#define NORM(type, predicate, function) \
  {.op = (type),                        \
   .dtypes = FER_GPU_FLOATS,            \
   .accepts = (predicate),              \
   .in_place_inputs = FER_INPUT(0),     \
   .reshape = (function)}

const fer_kernel fer_gpu_normalize_kernels[] = {
    NORM("LayerNormalization", accepts_layer_norm, reshape_layer_norm),
    NORM("RMSNormalization", accepts_layer_norm, reshape_layer_norm),
    NORM("ferrule.AddLayerNorm", accepts_layer_norm, reshape_layer_norm),
    NORM("InstanceNormalization", accepts_floats, reshape_group_norm),
    NORM("GroupNormalization", accepts_floats, reshape_group_norm),
    NORM("ferrule.GroupNorm", accepts_floats, reshape_group_norm),
    {.op = "LRN",
     .dtypes = FER_GPU_FLOATS,
     .accepts = accepts_floats,
     .reshape = reshape_response_norm},
    {0},
};
