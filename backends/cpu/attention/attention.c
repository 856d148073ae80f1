/* ferrule.Attention, and Attention unless its scores are wanted or it rounds them. */
#include <math.h>
#include <string.h>

#include "backends/cpu/attention/blocks.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"

static const void* data_of(const fer_call* call, int index) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? input->data : NULL;
}

static fer_attention_job* bind(fer_call* call) {
  fer_attention_job* job = call->prepared;
  job->query = call->inputs[FER_ATTENTION_QUERY].data;
  job->key = call->inputs[FER_ATTENTION_KEY].data;
  job->value = call->inputs[FER_ATTENTION_VALUE].data;
  job->output = call->outputs[FER_ATTENTION_OUTPUT].data;
  return job;
}

static fer_status reshape_fused(fer_call* call) {
  const fer_node* node = call->node;
  const fer_shape* shapes[FER_FUSED_ATTENTION_CONDITION + 1];
  for (int index = 0; index <= FER_FUSED_ATTENTION_CONDITION; index++) {
    shapes[index] = fer_call_input(call, index) != NULL ? &call->inputs[index].shape : NULL;
  }
  const bool guarded = fer_node_integer(node, "guarded", 0) != 0;
  fer_attention_job* job = call->prepared;
  *job = (fer_attention_job){.geometry = fer_fused_attention_geometry(node, shapes),
                             .scale = fer_node_float(node, "scale", 1),
                             .fill = fer_node_float(node, "fill", 0),
                             .inverted = fer_node_integer(node, "inverted", 0) != 0,
                             .left_window = -1,
                             .right_window = -1,
                             .blind_rows = guarded ? FER_BLIND_ROWS_ZERO : FER_BLIND_ROWS_NAN};
  return fer_attention_plan(call, job);
}

static fer_status run_fused(fer_call* call) {
  fer_attention_job* job = bind(call);
  job->bias = data_of(call, FER_FUSED_ATTENTION_BIAS);
  job->condition = data_of(call, FER_FUSED_ATTENTION_CONDITION);
  fer_attention_run(call, job);
  return FER_OK;
}

/* A past is read from the presents, so it needs both. */
static bool accepts_standard(const fer_node* node) {
  const fer_edge* mask = fer_node_input(node, FER_ATTENTION_MASK);
  const bool has_present = fer_node_output(node, FER_ATTENTION_PRESENT_KEY) != NULL;
  return fer_edge_dtype(fer_node_input(node, FER_ATTENTION_VALUE)) == FER_FLOAT32 &&
         (mask == NULL ||
          fer_dtype_in(fer_edge_dtype(mask), FER_ONLY(FER_FLOAT32) | FER_ONLY(FER_BOOL))) &&
         fer_node_integer(node, "softmax_precision", FER_FLOAT32) == FER_FLOAT32 &&
         fer_node_output(node, FER_ATTENTION_OUTPUT) != NULL &&
         fer_node_output(node, FER_ATTENTION_SCORES) == NULL &&
         has_present == (fer_node_output(node, FER_ATTENTION_PRESENT_VALUE) != NULL) &&
         (has_present || fer_node_input(node, FER_ATTENTION_PAST_KEY) == NULL);
}

/* A tensor as [batch, heads, tokens, size]. One of rank 3 has its heads in the last axis. */
typedef struct by_head {
  int64_t heads;
  int64_t tokens;
  int64_t size;
  fer_head_strides strides;
} by_head;

static by_head by_head_of(const fer_operand* operand, int64_t heads) {
  const fer_dim* dims = operand->shape.dims;
  if (operand->shape.rank == 4) {
    return (by_head){dims[1], dims[2], dims[3], fer_head_strides_of(&operand->shape)};
  }
  const int64_t size = dims[2] / heads;
  return (by_head){heads, dims[1], size, {dims[1] * dims[2], size, dims[2], 1}};
}

static by_head tokens_first_of(const fer_operand* operand) {
  const fer_dim* dims = operand->shape.dims;
  const fer_head_strides dense = fer_head_strides_of(&operand->shape);
  return (by_head){dims[2], dims[0], dims[3], {dense.head, dense.token, dense.batch, 1}};
}

static by_head keys_or_values(const fer_call* call, const fer_attention* settings, int index) {
  const fer_operand* present = fer_call_output(call, index);
  const fer_operand* whole = present != NULL ? present : &call->inputs[index];
  return settings->tokens_first ? tokens_first_of(whole) : by_head_of(whole, settings->key_heads);
}

static fer_status reshape_standard(fer_call* call) {
  fer_attention settings;
  FER_TRY(fer_attention_read(call->node, call->inputs[0].shape.rank, &settings));
  const by_head query = by_head_of(&call->inputs[FER_ATTENTION_QUERY], settings.query_heads);
  const by_head key = keys_or_values(call, &settings, FER_ATTENTION_KEY);
  const by_head value = keys_or_values(call, &settings, FER_ATTENTION_VALUE);
  const fer_operand* past = fer_call_input(call, FER_ATTENTION_PAST_KEY);
  fer_attention_job* job = call->prepared;
  *job = (fer_attention_job){
      .geometry = {.batch = call->inputs[0].shape.dims[0],
                   .heads = query.heads,
                   .group = query.heads / key.heads,
                   .queries = query.tokens,
                   .keys = key.tokens,
                   .size = key.size,
                   .value_size = value.size,
                   .query = query.strides,
                   .key = key.strides,
                   .value = value.strides,
                   .output = by_head_of(&call->outputs[0], settings.query_heads).strides},
      .scale = fer_node_float(call->node, "scale", 1 / sqrtf((float)fer_max(key.size, 1))),
      .softcap = settings.softcap,
      .fill = -INFINITY,
      .left_window = settings.left_window,
      .right_window = settings.right_window,
      .first_position = past != NULL ? past->shape.dims[2] : 0,
      .blind_rows = FER_BLIND_ROWS_ZERO_IF_HIDDEN};
  const fer_operand* mask = fer_call_input(call, FER_ATTENTION_MASK);
  if (mask != NULL) {
    job->geometry.bias = job->geometry.condition = fer_head_strides_of(&mask->shape);
  }
  if (mask != NULL && mask->shape.rank > 0) {
    job->geometry.keys = fer_min(key.tokens, mask->shape.dims[mask->shape.rank - 1]);
  }
  return fer_attention_plan(call, job);
}

/* Fills the present key or value with the past and then the new tokens. */
static const float* fill_present(const fer_call* call, int index) {
  const fer_operand* present = &call->outputs[index];
  const fer_dim* dims = present->shape.dims;
  const by_head fresh = by_head_of(&call->inputs[index], dims[1]);
  const float* past = data_of(call, FER_ATTENTION_PAST_KEY + index - FER_ATTENTION_KEY);
  const int64_t past_count = (dims[2] - fresh.tokens) * dims[3];
  float* to = present->data;
  for (int64_t matrix = 0; present->count > 0 && matrix < dims[0] * dims[1]; matrix++) {
    if (past_count > 0) {
      memcpy(to, past + (matrix * past_count), (size_t)past_count * sizeof *to);
      to += past_count;
    }
    const int64_t first =
        (matrix / dims[1] * fresh.strides.batch) + (matrix % dims[1] * fresh.strides.head);
    for (int64_t token = 0; token < fresh.tokens; token++, to += dims[3]) {
      memcpy(to, (const float*)call->inputs[index].data + first + (token * fresh.strides.token),
             (size_t)dims[3] * sizeof *to);
    }
  }
  return present->data;
}

static fer_status run_standard(fer_call* call) {
  fer_attention_job* job = bind(call);
  if (fer_call_output(call, FER_ATTENTION_PRESENT_KEY) != NULL) {
    job->key = fill_present(call, FER_ATTENTION_KEY);
    job->value = fill_present(call, FER_ATTENTION_VALUE);
  }
  const fer_operand* mask = fer_call_input(call, FER_ATTENTION_MASK);
  job->bias = mask != NULL && mask->dtype != FER_BOOL ? mask->data : NULL;
  job->condition = mask != NULL && mask->dtype == FER_BOOL ? mask->data : NULL;
  job->key_lengths = data_of(call, FER_ATTENTION_KEY_LENGTHS);
  fer_attention_run(call, job);
  return FER_OK;
}

const fer_kernel fer_cpu_attention_kernels[] = {
    {"ferrule.Attention", .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(fer_attention_job), .reshape = reshape_fused, .run = run_fused},
    {"Attention", .dtypes = FER_ONLY(FER_FLOAT32), .accepts = accepts_standard,
     .prepared_size = sizeof(fer_attention_job), .reshape = reshape_standard, .run = run_standard},
    {0},
};
