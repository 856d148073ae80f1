#include "core/passes/quantised.h"

#include <math.h>

#include "core/graph/convert.h"
#include "core/ops/quantised/integer.h"

static bool has_one_value(const fer_tensor* constant) {
  return constant != NULL && constant->count == 1;
}

bool fer_scales_uniformly(const fer_node* node, const char* type,
                          fer_uniform_scaling* out_scaling) {
  if (!fer_node_is(node, type) || fer_node_output(node, 0) == NULL) {
    return false;
  }
  const bool quantises = fer_node_is(node, "QuantizeLinear");
  const fer_edge* input = fer_node_input(node, 0);
  const fer_dtype real = fer_edge_dtype(quantises ? input : node->outputs[0]);
  const fer_dtype dtype = fer_edge_dtype(quantises ? node->outputs[0] : input);
  const fer_tensor* scale = fer_node_constant(node, 1);
  const fer_tensor* zero = fer_node_constant(node, 2);
  const int64_t precision = fer_node_integer(node, "precision", FER_NO_DTYPE);
  if (real != FER_FLOAT32 || !fer_dtype_in(dtype, FER_BYTE_INTEGERS) || !has_one_value(scale) ||
      scale->dtype != FER_FLOAT32 || (fer_node_input(node, 2) != NULL && !has_one_value(zero)) ||
      (precision != FER_NO_DTYPE && precision != FER_FLOAT32)) {
    return false;
  }
  *out_scaling =
      (fer_uniform_scaling){dtype, (float)fer_load_double(FER_FLOAT32, scale->data, 0),
                            zero != NULL ? (float)fer_load_integer(dtype, zero->data, 0) : 0};
  return out_scaling->scale > 0 && isnormal(out_scaling->scale) &&
         isfinite(out_scaling->scale * UINT8_MAX);
}
