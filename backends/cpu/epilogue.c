#include "backends/cpu/epilogue.h"

#include <string.h>

#include "backends/cpu/simd/activate.h"
#include "core/graph/convert.h"

static const void* data_of(const fer_operand* operand) {
  return operand != NULL ? operand->data : NULL;
}

fer_epilogue fer_epilogue_of_call(const fer_call* call, const fer_activation* activation) {
  return (fer_epilogue){.dtype = call->outputs[0].dtype,
                        .alpha = 1,
                        .beta = 1,
                        .activation = *activation,
                        .bias = data_of(fer_call_input(call, FER_BIAS_INPUT)),
                        .residual = data_of(fer_call_input(call, FER_RESIDUAL_INPUT)),
                        .output = call->outputs[0].data};
}

static void add_floats(float* sums, int64_t count, const float* terms, fer_line line, float scale) {
  for (int64_t i = 0; i < count; i++) {
    sums[i] += scale * terms[line.first + (i * line.step)];
  }
}

static void store_floats(const fer_epilogue* epilogue, float* sums, int64_t count, fer_line bias,
                         fer_line output) {
  for (int64_t i = 0; i < count && epilogue->alpha != 1; i++) {
    sums[i] *= epilogue->alpha;
  }
  if (epilogue->bias != NULL) {
    add_floats(sums, count, epilogue->bias, bias, epilogue->beta);
  }
  if (epilogue->residual != NULL) {
    add_floats(sums, count, epilogue->residual, output, 1);
  }
  if (epilogue->activation.kind != FER_ACTIVATION_NONE) {
    FER_SIMD_SELECT(fer_activate)->apply(&epilogue->activation, sums, sums, count);
  }
  float* results = (float*)epilogue->output + output.first;
  if (output.step == 1) {
    memcpy(results, sums, (size_t)count * sizeof(float));
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    results[i * output.step] = sums[i];
  }
}

/* Integers stay exact, unless a factor takes them through floating point. */
static void store_element(const fer_epilogue* epilogue, const void* sums, int64_t index,
                          int64_t bias_index, int64_t output_index) {
  const fer_dtype dtype = epilogue->dtype;
  if (fer_dtype_in(dtype, FER_INTEGERS) && epilogue->alpha == 1 &&
      (epilogue->beta == 1 || epilogue->bias == NULL)) {
    uint64_t sum = (uint64_t)fer_load_integer(dtype, sums, index);
    if (epilogue->bias != NULL) {
      sum += (uint64_t)fer_load_integer(dtype, epilogue->bias, bias_index);
    }
    fer_store_integer(dtype, epilogue->output, output_index, (int64_t)sum);
    return;
  }
  double sum = epilogue->alpha * fer_load_double(dtype, sums, index);
  if (epilogue->bias != NULL) {
    sum += epilogue->beta * fer_load_double(dtype, epilogue->bias, bias_index);
  }
  if (epilogue->residual != NULL) {
    sum += fer_load_double(dtype, epilogue->residual, output_index);
  }
  fer_store_double(dtype, epilogue->output, output_index,
                   fer_activation_apply(&epilogue->activation, sum));
}

void fer_epilogue_store(const fer_epilogue* epilogue, void* sums, int64_t count, fer_line bias,
                        fer_line output) {
  if (epilogue->dtype == FER_FLOAT32) {
    store_floats(epilogue, sums, count, bias, output);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    store_element(epilogue, sums, i, bias.first + (i * bias.step),
                  output.first + (i * output.step));
  }
}
