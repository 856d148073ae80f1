/* Access to numeric elements as doubles, for kernels whose cost lies elsewhere. float32 is inline,
 * and other types take a call. */
#ifndef FERRULE_BACKENDS_CPU_ELEMENTS_H_
#define FERRULE_BACKENDS_CPU_ELEMENTS_H_

#include "core/graph/convert.h"
#include "core/runtime/kernel.h"

static inline double fer_element(const fer_operand* operand, int64_t index) {
  if (operand->dtype == FER_FLOAT32) {
    return ((const float*)operand->data)[index];
  }
  return fer_load_double(operand->dtype, operand->data, index);
}

static inline void fer_set_element(const fer_operand* operand, int64_t index, double value) {
  if (operand->dtype == FER_FLOAT32) {
    ((float*)operand->data)[index] = (float)value;
  } else {
    fer_store_double(operand->dtype, operand->data, index, value);
  }
}

/* The first element of an input; `fallback` if it is omitted or empty. */
static inline double fer_scalar_input(const fer_call* call, int index, double fallback) {
  const fer_operand* input = fer_call_input(call, index);
  if (input == NULL || input->count == 0) {
    return fallback;
  }
  return fer_load_double(input->dtype, input->data, 0);
}

/* A part of a call's scratch for each worker. */
typedef struct fer_worker_scratch {
  size_t offset;
  size_t stride;
} fer_worker_scratch;

FER_MUST_CHECK fer_status fer_reserve_for_workers(fer_call* call, int64_t count, size_t item_size,
                                                  fer_worker_scratch* out_scratch);

static inline void* fer_scratch_of_worker(const fer_call* call, fer_worker_scratch scratch,
                                          int worker) {
  return (char*)call->scratch + scratch.offset + (scratch.stride * (size_t)worker);
}

#endif
