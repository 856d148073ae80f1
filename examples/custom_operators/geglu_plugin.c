/* A plug-in that supplies SliceTransGeluMul, taken to be GEGLU: the last axis is cut in two, and
 * the first half is multiplied by the GELU of the second. A vendor's signature may differ.
 *
 *   cc -O2 -shared -fPIC -I capi/include examples/custom_operators/geglu_plugin.c -lm -o geglu.so
 */
#include <math.h>
#include <stddef.h>

#include "ferrule.h"

enum { MAX_RANK = 16 };

typedef struct rows {
  const float* input;
  float* output;
  int64_t width; /* of the output */
} rows;

/* The operator's context, and so each step's state, is the table of Ferrule's functions. */
static fer_status geglu_shape(void* state, fer_op_call* call) {
  const fer_plugin_api* api = state;
  fer_operand_info x = {.struct_size = sizeof(x)};
  const fer_status status = api->op_call_get_input(call, 0, &x);
  if (status != FER_OK) {
    return status;
  }
  if (x.dtype != FER_DTYPE_FLOAT32) {
    return api->error_raise(FER_UNSUPPORTED, "its input must be float32");
  }
  if (x.shape == NULL) {
    return api->op_call_set_output(call, 0, x.dtype, NULL, 0);
  }
  const int64_t width = x.shape_count > 0 ? x.shape[x.shape_count - 1] : 1;
  if (width >= 0 && width % 2 != 0) {
    return api->error_raise(FER_INVALID_MODEL, "its input's last axis must have an even size");
  }
  int64_t shape[MAX_RANK];
  for (uint64_t axis = 0; axis < x.shape_count; axis++) {
    shape[axis] = x.shape[axis];
  }
  shape[x.shape_count - 1] = width < 0 ? -1 : width / 2;
  return api->op_call_set_output(call, 0, x.dtype, shape, x.shape_count);
}

static void geglu_rows(void* context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const rows* job = context;
  for (int64_t row = begin; row < end; row++) {
    const float* values = job->input + (row * 2 * job->width);
    const float* gates = values + job->width;
    for (int64_t i = 0; i < job->width; i++) {
      const float gelu = 0.5F * gates[i] * (1 + erff(gates[i] / sqrtf(2)));
      job->output[(row * job->width) + i] = values[i] * gelu;
    }
  }
}

static fer_status geglu_run(void* state, fer_op_call* call) {
  const fer_plugin_api* api = state;
  fer_operand_info x = {.struct_size = sizeof(x)};
  fer_operand_info y = {.struct_size = sizeof(y)};
  fer_status status = api->op_call_get_input(call, 0, &x);
  if (status == FER_OK) {
    status = api->op_call_get_output(call, 0, &y);
  }
  if (status != FER_OK || y.count == 0) {
    return status;
  }
  rows job = {x.data, y.data, y.shape[y.shape_count - 1]};
  return api->op_call_split(call, (int64_t)y.count / job.width, 20 * job.width, geglu_rows, &job);
}

fer_status ferrule_plugin_register(const fer_plugin_api* api, fer_registry* registry) {
  if (api->struct_size < sizeof(*api)) {
    return api->error_raise(FER_UNSUPPORTED, "it was built for a newer Ferrule");
  }
  return api->registry_add_operator(registry, "", "SliceTransGeluMul", /*dynamic=*/0, geglu_shape,
                                    /*create=*/NULL, /*reshape=*/NULL, geglu_run, /*destroy=*/NULL,
                                    /*release=*/NULL, (void*)api);
}
