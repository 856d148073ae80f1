/* Operators that work along axes: reductions, the extremes' positions, running totals, Softmax. */
#include "backends/gpu/kernels/reduce.h"

#include <math.h>
#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/runtime/lanes.h"
#include "shaders/accumulate.h"
#include "shaders/extreme.h"
#include "shaders/reduce.h"
#include "shaders/softmax.h"

/* A few long lanes would leave a GPU idle, so they are folded in pieces first. */
enum { PIECE_LENGTH = 2048, FEW_LANES = 512 };

static void write_identity(fer_reduce_kind kind, fer_dtype dtype, uint32_t* out_words) {
  const bool is_max = kind == FER_REDUCE_MAX;
  const bool is_extreme = is_max || kind == FER_REDUCE_MIN;
  if (fer_dtype_in(dtype, FER_FLOATS)) {
    const float extreme = is_max ? -INFINITY : INFINITY;
    const float real = is_extreme ? extreme : (float)(kind == FER_REDUCE_PROD);
    memcpy(out_words, &real, sizeof real);
    return;
  }
  const bool is_signed = fer_dtype_in(dtype, FER_SIGNED_INTEGERS);
  const uint64_t largest =
      dtype == FER_BOOL ? 1 : UINT64_MAX >> (64 - fer_dtype_bits(dtype) + is_signed);
  const uint64_t smallest = is_signed ? ~largest : 0;
  const uint64_t extreme = is_max ? smallest : largest;
  const uint64_t whole = is_extreme ? extreme : kind == FER_REDUCE_PROD;
  memcpy(out_words, &whole, sizeof whole);
}

/* Folds the result of the job's last pass, which is in `y`. */
static fer_status add_pass(fer_call* call, const fer_lanes* lanes, int64_t pieces, bool is_last,
                           fer_reduce_job* job) {
  const int64_t count = lanes->outer * pieces * lanes->inner;
  job->is_first = job->y.kind == FER_BIND_INPUT;
  job->is_last = is_last;
  job->x = job->y;
  job->y = fer_bind_output(0);
  if (!is_last) {
    const fer_dtype input = call->inputs[0].dtype;
    const fer_dtype whole = fer_dtype_in(input, FER_SIGNED_INTEGERS) ? FER_INT64 : FER_UINT64;
    const fer_dtype dtype = fer_dtype_in(input, FER_FLOATS) ? FER_FLOAT32 : whole;
    FER_TRY(fer_gpu_reserve_scratch(call, fer_dtype_bytes(dtype, count), &job->y));
    job->y.dtype = dtype;
  }
  job->piece_length = (uint32_t)fer_divide_up(lanes->length, pieces);
  const fer_teams teams = fer_teams_for(call, count, job->piece_length, lanes->inner);
  job->grid = teams.grid;
  job->members = teams.members;
  job->lanes = (uint32_t)count;
  job->extent = (uint32_t)lanes->length;
  job->inner = (uint32_t)lanes->inner;
  job->pieces = (uint32_t)pieces;
  return fer_launch_reduce(call, job);
}

static fer_status fold(fer_call* call, fer_lanes lanes, bool is_last, fer_reduce_job* job) {
  if (lanes.outer * lanes.inner < FEW_LANES && lanes.length > (int64_t)4 * PIECE_LENGTH) {
    const int64_t pieces = fer_divide_up(lanes.length, PIECE_LENGTH);
    FER_TRY(add_pass(call, &lanes, pieces, false, job));
    lanes.length = pieces;
  }
  return add_pass(call, &lanes, 1, is_last, job);
}

/* Each run of neighbouring axes is folded by itself, the innermost first. */
fer_status fer_gpu_reduce(fer_call* call, fer_reduce_kind kind, uint32_t axes) {
  const fer_operand* input = &call->inputs[0];
  const int64_t results = call->outputs[0].count;
  fer_reduce_job job = {
      .y = fer_bind_input(0), .kind = kind, .terms = (uint32_t)(input->count / results)};
  write_identity(kind, input->dtype, job.identity);
  call->operations = (double)input->count;
  if (job.terms <= 1) {
    return fold(call, (fer_lanes){results, job.terms, 1}, true, &job);
  }
  fer_lanes lanes = {input->count, 1, 1};
  for (int axis = input->shape.rank - 1; axis >= 0; axis--) {
    const int64_t size = input->shape.dims[axis];
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (!is_reduced && size > 1 && lanes.length > 1) {
      FER_TRY(fold(call, lanes, false, &job));
      lanes.length = 1;
    }
    lanes.outer /= size;
    *(is_reduced ? &lanes.length : &lanes.inner) *= size;
    if (lanes.outer * lanes.inner == results && lanes.length > 1) {
      break;
    }
  }
  return fold(call, lanes, true, &job);
}

static fer_status reshape_reduce(fer_call* call) {
  const fer_operand* given = fer_call_input(call, 1);
  uint32_t axes = 0;
  FER_TRY(fer_reduced_axes(call->node, given != NULL ? given->data : NULL,
                           given != NULL ? given->count : 0, call->inputs[0].shape.rank, &axes));
  return fer_gpu_reduce(call, fer_reduce_kind_of(call->node), axes);
}

static fer_status reshape_extreme(fer_call* call) {
  const fer_node* node = call->node;
  const bool marks = fer_node_is(node, "Hardmax");
  fer_lanes lanes;
  FER_TRY(fer_lanes_along(call, fer_node_integer(node, "axis", marks ? -1 : 0), &lanes));
  const fer_teams teams = fer_teams_for(call, lanes.outer * lanes.inner, lanes.length, lanes.inner);
  const fer_extreme_job job = {
      .grid = teams.grid,
      .x = fer_bind_input(0),
      .y = fer_bind_output(0),
      .lanes = (uint32_t)(lanes.outer * lanes.inner),
      .extent = (uint32_t)lanes.length,
      .inner = (uint32_t)lanes.inner,
      .members = teams.members,
      .smallest = fer_node_is(node, "ArgMin"),
      .prefers_last = !marks && fer_node_integer(node, "select_last_index", 0) != 0};
  return fer_launch_extreme(call, &job);
}

static fer_status reshape_cumulative(fer_call* call) {
  const fer_operand* axis = &call->inputs[1];
  fer_lanes lanes;
  FER_TRY(fer_lanes_along(call, fer_load_integer(axis->dtype, axis->data, 0), &lanes));
  const fer_accumulate_job job = {.grid = fer_grid_of_items(call, lanes.outer * lanes.inner),
                                  .x = fer_bind_input(0),
                                  .y = fer_bind_output(0),
                                  .lanes = (uint32_t)(lanes.outer * lanes.inner),
                                  .extent = (uint32_t)lanes.length,
                                  .inner = (uint32_t)lanes.inner,
                                  .multiplies = fer_node_is(call->node, "CumProd"),
                                  .exclusive = fer_node_integer(call->node, "exclusive", 0) != 0,
                                  .reverse = fer_node_integer(call->node, "reverse", 0) != 0};
  return fer_launch_accumulate(call, &job);
}

static fer_status reshape_softmax(fer_call* call) {
  fer_lanes lanes;
  FER_TRY(fer_lanes_along(call, fer_node_integer(call->node, "axis", -1), &lanes));
  const bool quads = lanes.inner == 1 && lanes.length % 4 == 0;
  const int64_t extent = lanes.length / (quads ? 4 : 1);
  const fer_teams teams = fer_teams_for(call, lanes.outer * lanes.inner, extent, lanes.inner);
  const fer_softmax_job job = {.grid = teams.grid,
                               .x = fer_bind_input(0),
                               .y = fer_bind_output(0),
                               .quads = quads,
                               .lanes = (uint32_t)(lanes.outer * lanes.inner),
                               .extent = (uint32_t)extent,
                               .inner = (uint32_t)lanes.inner,
                               .members = teams.members,
                               .logarithm = fer_node_is(call->node, "LogSoftmax")};
  return fer_launch_softmax(call, &job);
}

#define ALONG(type, types, function, in_place) \
  {.op = (type),                               \
   .dtypes = (types),                          \
   .accepts = fer_gpu_fits_bindings,           \
   .in_place_inputs = (in_place),              \
   .reshape = (function)}
#define REDUCE(type, types) ALONG(type, types, reshape_reduce, 0)

const fer_kernel fer_gpu_reduce_kernels[] = {
    REDUCE("ReduceL1", FER_GPU_NUMBERS),
    REDUCE("ReduceL2", FER_GPU_FLOATS),
    REDUCE("ReduceLogSum", FER_GPU_FLOATS),
    REDUCE("ReduceMax", FER_GPU_NUMBERS),
    REDUCE("ReduceMean", FER_GPU_NUMBERS),
    REDUCE("ReduceMin", FER_GPU_NUMBERS),
    REDUCE("ReduceProd", FER_GPU_NUMBERS),
    REDUCE("ReduceSum", FER_GPU_NUMBERS),
    REDUCE("ReduceSumSquare", FER_GPU_NUMBERS),
    ALONG("ArgMax", FER_GPU_NUMBERS, reshape_extreme, 0),
    ALONG("ArgMin", FER_GPU_NUMBERS, reshape_extreme, 0),
    ALONG("Hardmax", FER_GPU_FLOATS, reshape_extreme, 0),
    ALONG("CumSum", FER_GPU_NUMBERS, reshape_cumulative, FER_INPUT(0)),
    ALONG("CumProd", FER_GPU_NUMBERS, reshape_cumulative, FER_INPUT(0)),
    ALONG("Softmax", FER_GPU_FLOATS, reshape_softmax, FER_INPUT(0)),
    ALONG("LogSoftmax", FER_GPU_FLOATS, reshape_softmax, FER_INPUT(0)),
    {0},
};
