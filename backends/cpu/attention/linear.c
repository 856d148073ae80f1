/* LinearAttention. Each head of the state walks through the tokens on its own. */
#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/heads.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };

typedef struct prepared {
  int64_t length;
  int64_t query_heads;
  int64_t key_heads;
  int64_t value_heads;
  int64_t key_width;
  int64_t value_width;
  float scale;
  int64_t worker_floats; /* a state, and a row of it for the update */
} prepared;

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  const fer_node* node = call->node;
  self->length = call->inputs[QUERY].shape.dims[1];
  self->query_heads = fer_node_integer(node, "q_num_heads", 1);
  self->key_heads = fer_node_integer(node, "kv_num_heads", 1);
  const int64_t value_heads = fer_node_integer(node, "v_num_heads", 0);
  self->value_heads = value_heads != 0 ? value_heads : self->key_heads;
  self->key_width = call->inputs[QUERY].shape.dims[2] / self->query_heads;
  self->value_width = call->inputs[VALUE].shape.dims[2] / self->value_heads;
  const float scale = fer_node_float(node, "scale", 0);
  self->scale = scale != 0 ? scale : 1 / sqrtf((float)self->key_width);
  const fer_shape scratch =
      FER_SHAPE(fer_threads_count(call->threads), self->key_width + 1, self->value_width);
  int64_t floats = 0;
  if (!fer_shape_checked_count(&scratch, &floats)) {
    return fer_node_fail(node, FER_INVALID_INPUT, "states of shape %s are too large",
                         fer_shape_text(&scratch).chars);
  }
  self->worker_floats = floats / scratch.dims[0];
  size_t offset = 0;
  return fer_call_reserve_scratch(call, floats, sizeof(float), &offset);
}

/* The last axis of an input at `token`, which counts through the whole batch. */
static const float* row_of(const fer_call* call, int index, int64_t token) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? (const float*)input->data + (token * input->shape.dims[2]) : NULL;
}

static float kept_share(const fer_call* call, int64_t token, int64_t head, int64_t row) {
  const prepared* self = call->prepared;
  const float* decay = row_of(call, DECAY, token);
  if (decay == NULL) {
    return 1;
  }
  const bool by_head = call->inputs[DECAY].shape.dims[2] == self->value_heads;
  return expf(decay[by_head ? head : (head * self->key_width) + row]);
}

static void update_state(const fer_call* call, int64_t token, int64_t head, float* state) {
  const prepared* self = call->prepared;
  const fer_head_routines* routines = FER_SIMD_SELECT(fer_heads);
  const int64_t width = self->value_width;
  const int64_t key_head = head / (self->value_heads / self->key_heads);
  const float* key = row_of(call, KEY, token) + (key_head * self->key_width);
  const float* beta = row_of(call, BETA, token);
  float* update = state + (self->key_width * width);
  memcpy(update, row_of(call, VALUE, token) + (head * width), width * sizeof(float));
  for (int64_t row = 0; beta != NULL && row < self->key_width; row++) {
    const float factor = -key[row] * kept_share(call, token, head, row);
    routines->blend(update, 1, state + (row * width), factor, width);
  }
  const float rate = beta != NULL ? beta[head % call->inputs[BETA].shape.dims[2]] : 1;
  for (int64_t row = 0; row < self->key_width; row++) {
    routines->blend(state + (row * width), kept_share(call, token, head, row), update,
                    key[row] * rate, width);
  }
}

static void read_state(const fer_call* call, int64_t token, int64_t head, const float* state) {
  const prepared* self = call->prepared;
  const fer_head_routines* routines = FER_SIMD_SELECT(fer_heads);
  const int64_t width = self->value_width;
  const int64_t readers = self->query_heads / self->key_heads;
  const int64_t output_heads = self->value_heads * readers;
  for (int64_t reader = head * readers; reader < (head + 1) * readers; reader++) {
    const int64_t query_head = reader / (self->value_heads / self->key_heads);
    const float* query = row_of(call, QUERY, token) + (query_head * self->key_width);
    float* output = (float*)call->outputs[0].data + (((token * output_heads) + reader) * width);
    memset(output, 0, width * sizeof(float));
    for (int64_t row = 0; row < self->key_width; row++) {
      routines->blend(output, 1, state + (row * width), query[row] * self->scale, width);
    }
  }
}

static void run_heads(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const prepared* self = call->prepared;
  const size_t bytes = self->key_width * self->value_width * sizeof(float);
  const fer_operand* past = fer_call_input(call, PAST_STATE);
  const fer_operand* present = fer_call_output(call, 1);
  const fer_operand* history = fer_call_output(call, 2);
  float* state = (float*)call->scratch + (worker * self->worker_floats);
  for (int64_t index = begin; index < end; index++) {
    const int64_t head = index % self->value_heads;
    const int64_t first = index / self->value_heads * self->length;
    if (past != NULL) {
      memcpy(state, (const char*)past->data + (index * bytes), bytes);
    } else {
      memset(state, 0, bytes);
    }
    for (int64_t token = first; token < first + self->length; token++) {
      update_state(call, token, head, state);
      read_state(call, token, head, state);
      if (history != NULL) {
        memcpy((char*)history->data + (((token * self->value_heads) + head) * bytes), state, bytes);
      }
    }
    if (present != NULL) {
      memcpy((char*)present->data + (index * bytes), state, bytes);
    }
  }
}

static fer_status run(fer_call* call) {
  const prepared* self = call->prepared;
  fer_threads_split(call->threads, call->inputs[QUERY].shape.dims[0] * self->value_heads,
                    3 * (self->length + 1) * self->worker_floats, run_heads, call);
  return FER_OK;
}

static bool has_float_state(const fer_node* node) {
  const fer_edge* past = fer_node_input(node, PAST_STATE);
  return past == NULL || fer_edge_dtype(past) == FER_FLOAT32;
}

const fer_kernel fer_cpu_linear_attention_kernels[] = {
    {.op = "LinearAttention",
     .dtypes = FER_ONLY(FER_FLOAT32),
     .accepts = has_float_state,
     .prepared_size = sizeof(prepared),
     .reshape = reshape,
     .run = run},
    {0},
};
