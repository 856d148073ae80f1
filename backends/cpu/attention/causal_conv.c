/* CausalConvWithState. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/activate.h"
#include "backends/cpu/simd/heads.h"

enum { DATA, WEIGHTS, BIAS, PAST_STATE };

typedef struct prepared {
  int64_t length;
  int64_t taps;
  int64_t dilation;
  int64_t history;
  bool activates;
} prepared;

static fer_status reshape(fer_call* call) {
  prepared* self = call->prepared;
  self->length = call->inputs[DATA].shape.dims[2];
  self->taps = call->inputs[WEIGHTS].shape.dims[2];
  self->dilation = fer_node_integer(call->node, "dilation", 1);
  self->history = (self->taps - 1) * self->dilation;
  self->activates = !fer_text_equal(fer_node_string(call->node, "activation", "none"), "none");
  size_t offset = 0;
  return fer_call_reserve_scratch(call,
                                  fer_threads_count(call->threads) * (self->history + self->length),
                                  sizeof(float), &offset);
}

static void convolve_rows(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const prepared* self = call->prepared;
  const fer_head_routines* routines = FER_SIMD_SELECT(fer_heads);
  const fer_operand* bias = fer_call_input(call, BIAS);
  const fer_operand* past = fer_call_input(call, PAST_STATE);
  const fer_operand* present = fer_call_output(call, 1);
  const size_t state_bytes = self->history * sizeof(float);
  float* samples = (float*)call->scratch + (worker * (self->history + self->length));
  float* outputs = call->outputs[0].data;
  memset(samples, 0, state_bytes);
  for (int64_t row = begin; row < end; row++) {
    if (past != NULL) {
      memcpy(samples, (const char*)past->data + (row * state_bytes), state_bytes);
    }
    memcpy(samples + self->history, (const float*)call->inputs[DATA].data + (row * self->length),
           self->length * sizeof(float));
    const int64_t channel = row % call->inputs[DATA].shape.dims[1];
    const float* weights = (const float*)call->inputs[WEIGHTS].data + (channel * self->taps);
    float* output = outputs + (row * self->length);
    for (int64_t index = 0; index < self->length; index++) {
      output[index] = bias != NULL ? ((const float*)bias->data)[channel] : 0;
    }
    for (int64_t tap = 0; tap < self->taps; tap++) {
      routines->blend(output, 1, samples + (tap * self->dilation), weights[tap], self->length);
    }
    if (present != NULL) {
      memcpy((char*)present->data + (row * state_bytes), samples + self->length, state_bytes);
    }
  }
  if (self->activates) {
    const fer_activation swish = {.kind = FER_ACTIVATION_SWISH, .alpha = 1};
    float* first = outputs + (begin * self->length);
    FER_SIMD_SELECT(fer_activate)->apply(&swish, first, first, (end - begin) * self->length);
  }
}

static fer_status run(fer_call* call) {
  const prepared* self = call->prepared;
  fer_threads_split(call->threads, fer_shape_product(&call->inputs[DATA].shape, 0, 2),
                    (self->length + 16) * self->taps, convolve_rows, call);
  return FER_OK;
}

const fer_kernel fer_cpu_causal_conv_kernels[] = {
    {.op = "CausalConvWithState",
     .dtypes = FER_ONLY(FER_FLOAT32),
     .prepared_size = sizeof(prepared),
     .reshape = reshape,
     .run = run},
    {0},
};
