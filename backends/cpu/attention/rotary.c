/* RotaryEmbedding. */
#include <inttypes.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/heads.h"

enum { DATA, COSINES, SINES, POSITIONS };

typedef struct prepared {
  int64_t heads;
  int64_t length;
  int64_t width;
  int64_t half;
  bool by_head;
  bool interleaved;
  bool shares_positions; /* whether one list of them serves the whole batch */
} prepared;

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  const fer_shape* data = &call->inputs[DATA].shape;
  const fer_shape* cosines = &call->inputs[COSINES].shape;
  const fer_operand* positions = fer_call_input(call, POSITIONS);
  self->by_head = data->rank == 4;
  self->heads = self->by_head ? data->dims[1] : fer_node_integer(call->node, "num_heads", 1);
  self->length = data->dims[data->rank - 2];
  self->width = self->by_head ? data->dims[3] : data->dims[2] / self->heads;
  self->half = cosines->dims[cosines->rank - 1];
  self->interleaved = fer_node_integer(call->node, "interleaved", 0) != 0;
  self->shares_positions = (positions != NULL ? &positions->shape : cosines)->dims[0] == 1;
  return FER_OK;
}

static void rotate_heads(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const prepared* self = call->prepared;
  const fer_head_routines* routines = FER_SIMD_SELECT(fer_heads);
  const fer_operand* positions = fer_call_input(call, POSITIONS);
  const int64_t rotated = 2 * self->half;
  for (int64_t head = begin; head < end; head++) {
    const int64_t item = self->shares_positions ? 0 : head / (self->heads * self->length);
    const int64_t token =
        (item * self->length) + ((self->by_head ? head : head / self->heads) % self->length);
    const int64_t row = positions != NULL ? ((const int64_t*)positions->data)[token] : token;
    const float* from = (const float*)call->inputs[DATA].data + (head * self->width);
    float* to = (float*)call->outputs[0].data + (head * self->width);
    routines->rotate(to, from, (const float*)call->inputs[COSINES].data + (row * self->half),
                     (const float*)call->inputs[SINES].data + (row * self->half), self->half,
                     self->interleaved);
    memcpy(to + rotated, from + rotated, (self->width - rotated) * sizeof(float));
  }
}

static fer_status run(fer_call* call) {
  const prepared* self = call->prepared;
  const fer_operand* positions = fer_call_input(call, POSITIONS);
  const int64_t rows = call->inputs[COSINES].shape.dims[0];
  for (int64_t index = 0; positions != NULL && index < positions->count; index++) {
    const int64_t position = ((const int64_t*)positions->data)[index];
    if (position < 0 || position >= rows) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "position %" PRId64 " is outside the caches, which hold %" PRId64,
                           position, rows);
    }
  }
  fer_threads_split(call->threads, call->outputs[0].count / self->width, 4 * self->width,
                    rotate_heads, call);
  return FER_OK;
}

const fer_kernel fer_cpu_rotary_kernels[] = {
    {.op = "RotaryEmbedding",
     .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(prepared),
     .reshape = reshape,
     .run = run},
    {0},
};
