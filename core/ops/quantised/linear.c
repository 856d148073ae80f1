/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "core/ops/quantised/linear.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/families.h"
#include "core/ops/rules.h"

#define SINGLE_OR_HALF (FER_ONLY(FER_FLOAT32) | FER_HALVES)
#define SCALE_DTYPES (SINGLE_OR_HALF | FER_ONLY(FER_FLOAT8_E8M0))
#define QUANTISED_DTYPES                                                                   \
  (FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8) | FER_ONLY(FER_INT16) | FER_ONLY(FER_UINT16) | \
   FER_ONLY(FER_INT32) | FER_TINY_INTEGERS | (FER_TINY_FLOATS & ~FER_ONLY(FER_FLOAT8_E8M0)))

fer_granularity fer_granularity_of(const fer_node* node, const fer_shape* data,
                                   const fer_shape* scale) {
  if (fer_shape_count(scale) == 1) {
    return (fer_granularity){.outer = 1, .length = 1, .inner = fer_shape_count(data), .block = 1};
  }
  const int64_t signed_axis = fer_node_integer(node, "axis", 1);
  const int axis = (int)(signed_axis < 0 ? signed_axis + data->rank : signed_axis);
  fer_granularity result = {
      .outer = fer_shape_product(data, 0, axis),
      .length = data->dims[axis],
      .inner = fer_shape_product(data, axis + 1, data->rank),
      .block = 1,
      .block_stride = 1,
  };
  const int64_t block = fer_node_integer(node, "block_size", 0);
  if (block > 0) {
    result.block = block;
    result.outer_stride = scale->dims[axis] * result.inner;
    result.block_stride = result.inner;
    result.inner_stride = 1;
  }
  return result;
}

static fer_status require_dtype(const fer_inference* inference, const char* what, fer_dtype dtype,
                                fer_dtype_set allowed) {
  if (!fer_dtype_in(dtype, allowed)) {
    return fer_reject(inference, "%s cannot be %s", what, fer_dtype_name(dtype));
  }
  return FER_OK;
}

/* An attribute of 0 means the same as none. */
static fer_status optional_dtype(const fer_node* node, const char* name, fer_dtype fallback,
                                 fer_dtype* out_dtype) {
  *out_dtype = fallback;
  if (fer_node_integer(node, name, 0) == 0) {
    return FER_OK;
  }
  return fer_node_dtype(node, name, fallback, out_dtype);
}

static fer_status quantize_types(const fer_inference* inference) {
  FER_TRY(require_dtype(inference, "the scale", fer_input_dtype(inference, 1),
                        SCALE_DTYPES | FER_ONLY(FER_INT32)));
  fer_dtype precision = FER_NO_DTYPE;
  FER_TRY(optional_dtype(inference->node, "precision", FER_FLOAT32, &precision));
  FER_TRY(require_dtype(inference, "precision", precision, FER_FLOATS));
  const bool has_zero = fer_input(inference, 2) != NULL;
  const fer_dtype implied = has_zero ? fer_input_dtype(inference, 2) : FER_UINT8;
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(optional_dtype(inference->node, "output_dtype", implied, &dtype));
  if (has_zero && dtype != implied) {
    return fer_reject(inference, "output_dtype is %s, but the zero point is %s",
                      fer_dtype_name(dtype), fer_dtype_name(implied));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return require_dtype(inference, "the output", dtype, QUANTISED_DTYPES);
}

static fer_status dequantize_types(const fer_inference* inference) {
  const fer_dtype scale = fer_input_dtype(inference, 1);
  FER_TRY(require_dtype(inference, "the scale", scale, SCALE_DTYPES));
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(optional_dtype(inference->node, "output_dtype", scale, &dtype));
  fer_set_output_dtype(inference, 0, dtype);
  return require_dtype(inference, "the output", dtype, SINGLE_OR_HALF);
}

static fer_status linear_shape(const fer_inference* inference) {
  const fer_shape* data = fer_input_shape(inference, 0);
  fer_set_output_shape(inference, 0, data);
  const int64_t block = fer_node_integer(inference->node, "block_size", 0);
  if (block < 0) {
    return fer_reject(inference, "block_size must not be negative, but is %" PRId64, block);
  }
  const int64_t scales = fer_input_count(inference, 1);
  if (scales < 0) {
    return FER_OK;
  }
  if (scales == 1) {
    if (fer_input(inference, 2) != NULL && fer_input_count(inference, 2) >= 0 &&
        fer_input_count(inference, 2) != 1) {
      return fer_reject(inference, "there is one scale, but the zero point has shape %s",
                        fer_shape_text(fer_input_shape(inference, 2)).chars);
    }
    return FER_OK;
  }
  int axis = 0;
  const fer_node* node = inference->node;
  FER_TRY(fer_resolve_axis(node, fer_node_integer(node, "axis", 1), data->rank, &axis));
  fer_shape expected = FER_SHAPE(data->dims[axis]);
  if (block > 0) {
    expected = *data;
    const fer_dim length = data->dims[axis];
    expected.dims[axis] = fer_dim_is_known(length) ? fer_divide_up(length, block) : FER_DIM_UNKNOWN;
  }
  FER_TRY(fer_require_shape(inference, 1, "the scale", &expected));
  return fer_require_shape(inference, 2, "the zero point", &expected);
}

static fer_status dynamic_shape(const fer_inference* inference) {
  const fer_shape scalar = {0};
  fer_set_output_shape(inference, 1, &scalar);
  fer_set_output_shape(inference, 2, &scalar);
  return fer_shape_like_input(inference);
}

const fer_op fer_linear_quantisation_ops[] = {
    {.type = "QuantizeLinear",
     .inputs = "T tensor tensor?",
     .outputs = "tensor",
     .dtypes = SINGLE_OR_HALF | FER_ONLY(FER_INT32),
     .attributes = "axis:int block_size:int output_dtype:int precision:int saturate:int",
     .types = quantize_types,
     .shape = linear_shape},
    {.type = "DequantizeLinear",
     .inputs = "T tensor T?",
     .outputs = "tensor",
     .dtypes = QUANTISED_DTYPES,
     .attributes = "axis:int block_size:int output_dtype:int",
     .types = dequantize_types,
     .shape = linear_shape},
    {.type = "DynamicQuantizeLinear",
     .inputs = "float32",
     .outputs = "uint8 float32 uint8",
     .shape = dynamic_shape},
    {0},
};
